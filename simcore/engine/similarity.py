"""Rows of every measure of a score spec, from whichever engine is in use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec, Selection
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.attachment import PreferentialAttachment
from simcore.engine.backends import uses_numba
from simcore.engine.ease import Ease
from simcore.engine.ease_solution import RidgeParameters, check_ease_memory
from simcore.engine.score_spec import PairScores, ScoreSpec
from simcore.errors import InputError
from simcore.log import log
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import UPDATES_PER_ROW


def make_score_spec(networks: Sequence[Network], selection: Selection, controls: Controls) -> ScoreSpec:
    """The measures asked for that these networks allow, in float64."""
    weighting = controls.weighting
    specs = selection.available(weighting != "none" or all(each.ratings is not None for each in networks))
    for most in sorted({RidgeParameters.of(spec).objects for spec in specs if spec.measure.is_ease}):
        if (linked := max(int(np.count_nonzero(each.object_degrees)) for each in networks)) > most:
            log.warning(f"ease covers the {most:,} most popular objects, and leaves out {linked - most:,}.")
    if weighting != "none" and not any(spec.needs_ratings for spec in specs):
        log.warning("--weighting changes only measures that use ratings, such as cos and dot; none is here.")
    for ratings in (each.ratings for each in networks if weighting != "none"):
        if ratings is not None and np.any(ratings < 0):
            raise InputError(
                f"--weighting={weighting} needs ratings of 0 or more, and the input has "
                f"{np.nanmin(ratings):g}. Leave the weighting out, or use --rating=none."
            )
    return ScoreSpec(specs, controls)


def score_range_error(spec: MeasureSpec, dtype: str) -> InputError:
    if spec.function:
        return InputError(
            f"Your function {spec.key!r} raised an error for some pair, or gave a value that {dtype} "
            "cannot hold. It must work for every c from 1 to min(k_a, k_b)."
        )
    return InputError(f"Some values of {spec.key} are too large or too small for {dtype}. Use --dtype=float64.")


class DirectRows(Protocol):
    """The rows of a measure that walks no user's list: `pa` and `ease`."""

    def dense(self, rows: Positions) -> NDArray[Any]: ...

    def sparse(self, rows: Positions, k: int | None) -> Csr: ...

    def score_pairs(self, rows: Positions, pattern: Csr, k: int) -> PairScores: ...


class GatheredRows(Protocol):
    """The rows of the other measures: `NumbaRows` or `NumpyRows`."""

    updates_per_second: float
    degrees: Positions
    work: Positions

    def top(self, rows: Positions, k: int, most: Positions, overlaps: bool) -> dict[str, Csr]: ...

    def full(self, rows: Positions) -> dict[str, Csr]: ...

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], k: int, with_totals: bool
    ) -> dict[str, PairScores]: ...


class Engine:
    """Every method is a pure function of the network, the score spec and its arguments. Threads may share one."""

    def __init__(
        self, network: Network, score_spec: ScoreSpec, resources: Resources, *, top_only: bool = False
    ) -> None:
        """`top_only` promises that only top-k rows will be asked for, which spares some counting."""
        self.score_spec = score_spec
        self._gathered = replace(score_spec, specs=tuple(filter(score_spec.needs_shared_user, score_spec.specs)))
        solved = [spec for spec in score_spec.specs if spec.measure.is_ease]
        eases = {spec.key: Ease(network, spec, score_spec, resources, Engine) for spec in solved}
        check_ease_memory([each.solution for each in eases.values()], resources)
        self._solved_entries = sum(len(each.objects) for each in eases.values())
        self._rows: GatheredRows
        if uses_numba(resources):
            from simcore.engine.numba_rows import NumbaRows

            self._rows = NumbaRows(network, self._gathered, resources, top_only)
        else:
            from simcore.engine.numpy_rows import NumpyRows

            self._rows = NumpyRows(network, self._gathered, resources.budget)
        self.degrees: Positions = self._rows.degrees
        self.work: Positions = self._rows.work
        self.max_row_lengths: Positions = np.minimum(self.work - self.degrees, len(network.objects) - 1)
        """A bound on the length of each row, for the measures that need a shared user."""
        self.direct: dict[str, DirectRows] = {
            spec.key: eases.get(spec.key) or PreferentialAttachment(self.degrees, score_spec)
            for spec in score_spec.specs
            if not score_spec.needs_shared_user(spec)
        }

    def estimate_seconds(self, rows: Positions) -> NDArray[np.float64]:
        """Roughly how long each row takes one thread."""
        sums = len({each for spec in self.score_spec.specs for each in spec.sums})
        scored = (2 * self.max_row_lengths[rows] + UPDATES_PER_ROW) * len(self.score_spec.specs)
        scored += 10 * self._solved_entries
        return (self.work[rows] * (1 + sums) + scored) / self._rows.updates_per_second

    def sparse_rows(self, rows: Positions, top_k: int | None = None, *, overlaps: bool = False) -> dict[str, Csr]:
        """The rows of the measures that need a shared user. With `overlaps`, top-k rows have `<key>@overlap` too."""
        if not self._gathered.specs:
            return {}
        if top_k is None:
            blocks = self._rows.full(rows)
        else:
            k = min(int(top_k), len(self.degrees))
            blocks = self._rows.top(rows, k, np.minimum(self.max_row_lengths[rows], k), overlaps)
        self._check_range({key: block.data for key, block in blocks.items()})
        return blocks

    def top_rows(self, rows: Positions, top_k: int | None = None, *, overlaps: bool = False) -> dict[str, Csr]:
        blocks = self.sparse_rows(rows, top_k, overlaps=overlaps)
        return blocks | {key: each.sparse(rows, top_k) for key, each in self.direct.items()}

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], top_k: int = 0, *, with_totals: bool = False
    ) -> dict[str, PairScores]:
        """Scores given pairs. `inside` and `totals` need `with_totals`; `overlaps` are 0 if `is_everywhere`."""
        k = min(int(top_k), len(self.degrees))
        probes = self._rows.score_pairs(rows, patterns, k, with_totals) if self._gathered.specs else {}
        self._check_range({key: probe.values for key, probe in probes.items()})
        self._check_range({key: probe.totals for key, probe in probes.items()})
        return probes | {key: each.score_pairs(rows, patterns[key], k) for key, each in self.direct.items()}

    def _check_range(self, values: Mapping[str, NDArray[Any]]) -> None:
        for spec in self._gathered.specs:
            if spec.measure.wide_range and np.isinf(values[spec.key]).any():
                raise score_range_error(spec, self.score_spec.dtype)
