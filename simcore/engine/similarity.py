"""The engine's entry point: rows of the similarity matrices of several measures on one network.

Measures that need a shared user are computed together by the backend, as a sparse matrix product. `pa` and `ease`
also score pairs without one, and each has its own class. `Engine` hides that difference from its callers.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec, Selection, parse_spec
from simcore.data.csr import Block, Csr, Positions, to_dense
from simcore.data.network import Network
from simcore.engine.attachment import PreferentialAttachment
from simcore.engine.backends import get_backend
from simcore.engine.ease import Ease
from simcore.engine.ease_solution import check_ease_memory
from simcore.engine.score_spec import PairScores, ScoreSpec
from simcore.errors import InputError
from simcore.log import log
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import UPDATES_PER_ROW

if TYPE_CHECKING:
    from simcore.engine.numba_rows import NumbaRows
    from simcore.engine.numpy_backend import NumpyRows

# Scoring a pair, and reading one entry of an `ease` solution, take as long as this many updates.
_UPDATES_PER_SCORE = 2
_UPDATES_PER_EASE_ENTRY = 10


class Engine:
    """Computes rows for every measure of a score spec. Its methods return their results by the measure's key.

    Every method is a pure function of the network, the score spec and its arguments, and threads may share an engine.
    `top_only` promises that only top-k rows without overlaps will be asked for, which spares some counting.
    """

    def __init__(
        self, network: Network, score_spec: ScoreSpec, resources: Resources, *, top_only: bool = False
    ) -> None:
        self.score_spec = score_spec
        self._network = network
        self._resources = resources
        specs = score_spec.specs
        eases = {spec.key: Ease(network, spec, score_spec, resources) for spec in specs if spec.measure.is_ease}
        check_ease_memory([ease.solution for ease in eases.values()], resources)
        self._ease_entries = sum(len(ease.objects) for ease in eases.values())

        self._sparse_specs = tuple(filter(score_spec.needs_shared_user, specs))
        sparse_spec = replace(score_spec, specs=self._sparse_specs)
        self._rows: NumbaRows | NumpyRows = get_backend(resources).make_rows(network, sparse_spec, resources, top_only)
        self.workers: int = self._rows.workers
        """How many threads share the rows. The memory budget may allow fewer than were asked for."""
        self.degrees: Positions = self._rows.degrees
        self.row_updates: Positions = self._rows.row_updates
        """For each object, Σ k_u over its users: the number of terms that its row adds up."""
        self.max_row_lengths: Positions = np.minimum(self.row_updates - self.degrees, len(network.objects) - 1)
        """A bound on the length of each row, for the measures that need a shared user."""
        self._dense_measures = {
            spec.key: eases.get(spec.key) or PreferentialAttachment(self.degrees, score_spec)
            for spec in specs
            if not score_spec.needs_shared_user(spec)
        }

    def sparse_rows(self, rows: Positions, top_k: int | None = None, *, overlaps: bool = False) -> dict[str, Csr]:
        """Return these rows, or their top k, for the measures that need a shared user.

        With `overlaps`, top-k rows come with their c, under `<key>@overlap`.
        """
        if not self._sparse_specs:
            return {}
        if top_k is None:
            blocks = self._rows.full_rows(rows)
        else:
            k = min(int(top_k), len(self.degrees))
            blocks = self._rows.top_rows(rows, k, np.minimum(self.max_row_lengths[rows], k), overlaps)
        self._check_range({key: block.data for key, block in blocks.items()})
        return blocks

    def compute_rows(self, rows: Positions, top_k: int | None = None, *, overlaps: bool = False) -> dict[str, Csr]:
        """Return the same as `sparse_rows`, for all measures."""
        blocks = self.sparse_rows(rows, top_k, overlaps=overlaps)
        for key, measure in self._dense_measures.items():
            blocks[key] = measure.sparse(rows, top_k)
            if overlaps:
                blocks[f"{key}@overlap"] = blocks[key]._replace(data=self.count_overlaps(rows, blocks[key]))
        return blocks

    def compute_blocks(self, rows: Positions, top_k: int | None, dense_keys: Collection[str]) -> dict[str, Block]:
        """Return the rows of all measures in their order: as dense arrays for `dense_keys`, and otherwise sparse."""
        sparse_blocks = self.sparse_rows(rows, top_k)
        blocks: dict[str, Block] = {}
        for key in self.score_spec.keys:
            measure = self._dense_measures.get(key)
            if measure and key in dense_keys and top_k is None:
                blocks[key] = measure.dense(rows)
                continue
            block = measure.sparse(rows, top_k) if measure else sparse_blocks[key]
            blocks[key] = to_dense(block, len(self.degrees)) if key in dense_keys else block
        return blocks

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], top_k: int = 0, *, with_totals: bool = False
    ) -> dict[str, PairScores]:
        """Return the scores of given pairs. Each measure's pattern has the columns for each of `rows`.

        `in_top_k` and `totals` need `with_totals`. `overlaps` are 0 for a measure that needs no shared user.
        """
        k = min(int(top_k), len(self.degrees))
        results = self._rows.score_pairs(rows, patterns, k, with_totals) if self._sparse_specs else {}
        self._check_range({key: pairs.values for key, pairs in results.items()})
        self._check_range({key: pairs.totals for key, pairs in results.items()})
        for key, measure in self._dense_measures.items():
            results[key] = measure.score_pairs(rows, patterns[key], k)
        return results

    def count_overlaps(self, rows: Positions, pattern: Csr) -> NDArray[np.int32]:
        """Return c for each pair of the pattern, whatever the measures are."""
        return self._counter.score_pairs(rows, {"cn": pattern})["cn"].overlaps

    def estimate_seconds(self, rows: Positions) -> NDArray[np.float64]:
        """Return roughly how long each row takes one thread."""
        specs = self.score_spec.specs
        sum_count = len({pair_sum for spec in specs for pair_sum in spec.sums})
        scoring = (_UPDATES_PER_SCORE * self.max_row_lengths[rows] + UPDATES_PER_ROW) * len(specs)
        scoring += _UPDATES_PER_EASE_ENTRY * self._ease_entries
        return (self.row_updates[rows] * (1 + sum_count) + scoring) / self._rows.updates_per_second

    @cached_property
    def _counter(self) -> "Engine":
        return Engine(self._network, ScoreSpec((parse_spec("cn"),)), self._resources)

    def _check_range(self, values: Mapping[str, NDArray[Any]]) -> None:
        """Raise InputError for an infinity, by which a backend marks a score that it could not give."""
        for spec in self._sparse_specs:
            if spec.measure.wide_range and np.isinf(values[spec.key]).any():
                raise score_range_error(spec, self.score_spec.dtype)


def make_score_spec(networks: Sequence[Network], selection: Selection, controls: Controls) -> ScoreSpec:
    """Return the spec, in float64, of the selected measures that these networks allow. Warn of what will not apply."""
    weighting = controls.weighting
    ratings = [network.ratings for network in networks if network.ratings is not None]
    score_spec = ScoreSpec(selection.available(weighting != "none" or len(ratings) == len(networks)), controls)
    for covered in sorted({int(spec.parameters[1]) for spec in score_spec.specs if spec.measure.is_ease}):
        linked = max(int(np.count_nonzero(network.object_degrees)) for network in networks)
        if linked > covered:
            log.warning(f"ease covers the {covered:,} most popular objects, and leaves out {linked - covered:,}.")
    if weighting == "none":
        return score_spec
    if not score_spec.needs_ratings:
        log.warning("--weighting changes only measures that use ratings, such as cos and dot; none is here.")
    for values in ratings:
        if np.any(values < 0):
            raise InputError(
                f"--weighting={weighting} needs ratings of 0 or more, and the input has "
                f"{np.nanmin(values):g}. Leave the weighting out, or use --rating=none."
            )
    return score_spec


def score_range_error(spec: MeasureSpec, dtype: str) -> InputError:
    """Return the error for a measure whose scores `dtype` cannot hold, or for a user's function that failed."""
    if spec.function:
        return InputError(
            f"Your function {spec.key!r} raised an error for some pair, or gave a value that {dtype} "
            "cannot hold. It must work for every c from 1 to min(k_a, k_b)."
        )
    return InputError(f"Some values of {spec.key} are too large or too small for {dtype}. Use --dtype=float64.")
