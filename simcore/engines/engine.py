"""Rows of every measure of a recipe, from whichever engine is in use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import Choice, Selection
from simcore.data.csr import Pattern, SparseRows
from simcore.data.network import Network
from simcore.engines.attachment import Attachment
from simcore.engines.backends import uses_numba
from simcore.engines.score_spec import Probe, Recipe
from simcore.errors import InputError
from simcore.log import log
from simcore.options.records import Controls, Resources
from simcore.runtime.plan import UPDATES_PER_ROW

Rows = NDArray[np.int64]


def recipe_for(networks: Sequence[Network], selection: Selection, controls: Controls) -> Recipe:
    """The measures asked for that these networks allow, in float64."""
    weighting = controls.weighting
    choices = selection.available(weighting != "none" or all(each.ratings is not None for each in networks))
    if weighting != "none" and not any(choice.needs_ratings for choice in choices):
        log.warning("--weighting changes only measures that use ratings, such as cos and dot; none is here.")
    for ratings in (each.ratings for each in networks if weighting != "none"):
        if ratings is not None and np.any(ratings < 0):
            raise InputError(
                f"--weighting={weighting} needs ratings of 0 or more, and the input has "
                f"{np.nanmin(ratings):g}. Leave the weighting out, or use --rating=none."
            )
    return Recipe(choices, controls)


def out_of_range(choice: Choice, dtype: str) -> InputError:
    if choice.function:
        return InputError(
            f"Your function {choice.key!r} raised an error for some pair, or gave a value that {dtype} "
            "cannot hold. It must work for every c from 1 to min(k_a, k_b)."
        )
    return InputError(f"Some values of {choice.key} are too large or too small for {dtype}. Use --dtype=float64.")


class Engine:
    """Every method is a pure function of the network, the recipe and its own arguments."""

    def __init__(self, network: Network, recipe: Recipe, resources: Resources, *, top_only: bool = False) -> None:
        """`top_only` promises that only top-k rows will be asked for, which spares some counting."""
        self.recipe = recipe
        self._everywhere = [choice for choice in recipe.choices if recipe.is_everywhere(choice)]
        self._gathered = replace(recipe, choices=tuple(c for c in recipe.choices if c not in self._everywhere))
        self._rows: Any
        if uses_numba(resources):
            from simcore.engines.numba_rows import CompiledRows

            self._rows = CompiledRows(network, self._gathered, resources, top_only)
        else:
            from simcore.engines.numpy_backend import PlainRows

            self._rows = PlainRows(network, self._gathered, resources.budget)
        self.degrees: Rows = self._rows.degrees
        self.work: Rows = self._rows.work
        self.most_entries: Rows = np.minimum(self.work - self.degrees, len(network.objects) - 1)
        """A bound on the length of each row, for the measures that need a shared user."""
        if self._everywhere:
            self.attachment = Attachment(self.degrees, recipe)

    def seconds(self, rows: Rows) -> NDArray[np.float64]:
        """Roughly how long each row takes one thread."""
        sums = len({each for choice in self.recipe.choices for each in choice.sums})
        scored = (2 * self.most_entries[rows] + UPDATES_PER_ROW) * len(self.recipe.choices)
        return (self.work[rows] * (1 + sums) + scored) / self._rows.updates_per_second

    def gathered(self, rows: Rows, top_k: int | None = None) -> dict[str, SparseRows]:
        """The rows of the measures that need a shared user."""
        if not self._gathered.choices:
            return {}
        if top_k is None:
            blocks = self._rows.full(rows)
        else:
            k = min(int(top_k), len(self.degrees))
            blocks = self._rows.top(rows, k, np.minimum(self.most_entries[rows], k))
        self._check_range({key: block.values for key, block in blocks.items()})
        return blocks

    def sparse(self, rows: Rows, top_k: int | None = None) -> dict[str, SparseRows]:
        blocks = self.gathered(rows, top_k)
        return blocks | {choice.key: self.attachment.sparse(rows, top_k) for choice in self._everywhere}

    def probe(
        self, rows: Rows, patterns: Mapping[str, Pattern], top_k: int = 0, *, with_totals: bool = False
    ) -> dict[str, Probe]:
        """Scores given pairs. `inside` and `totals` are filled only `with_totals`; `overlaps` never for `pa`."""
        k = min(int(top_k), len(self.degrees))
        probes = self._rows.probe(rows, patterns, k, with_totals) if self._gathered.choices else {}
        self._check_range({key: probe.values for key, probe in probes.items()})
        self._check_range({key: probe.totals for key, probe in probes.items()})
        return probes | {c.key: self.attachment.probe(rows, patterns[c.key], k) for c in self._everywhere}

    def _check_range(self, values: Mapping[str, NDArray[Any]]) -> None:
        for choice in self._gathered.choices:
            if choice.measure.wide_range and np.isinf(values[choice.key]).any():
                raise out_of_range(choice, self.recipe.dtype)
