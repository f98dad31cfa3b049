"""Objects' ten nearest neighbors in a sample, and what two samples' lists have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import select
from simcore.data.csr import CsrPattern, CsrRows, Positions, entry_keys, entry_rows, places_in, stacked
from simcore.data.network import Network
from simcore.engines.engine import Engine
from simcore.engines.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.trust.calibration import rankers_for, whole_of
from simcore.trust.lister import Lister
from simcore_fallback.forecasts import Forecaster

LENGTH = 10
EXPECTED = "@expected"
"""After a measure's key: its lists are ranked by the score to expect in a fresh sample."""


class ListMaker:
    """Makes the lists that `compute --top-k=10` would store."""

    def __init__(
        self,
        score_spec: ScoreSpec,
        resources: Resources,
        seed: int = 0,
        to_learn_on: Callable[[], Network] | None = None,
    ) -> None:
        """Ranking by `expected` is learnt once, on what `to_learn_on` gives, and then serves as a formula."""
        # float32 is what `compute` stores, and it decides which scores tie.
        wide = any(spec.measure.wide_range for spec in score_spec.specs)
        self._score_spec = replace(score_spec, dtype="float64" if wide else "float32")
        self.resources, self._seed, self._to_learn_on = resources, seed, to_learn_on
        self._rankers: dict[str, dict[str, Forecaster]] = {}

    def lists(self, sample: Network, keys: Sequence[str], rows: Positions) -> dict[str, CsrRows]:
        plain = self._only(keys)
        found = Engine(sample, plain, self.resources, top_only=True).sparse(rows, LENGTH) if plain.specs else {}
        return {key: found[key] if key in found else self._by_expected(sample, key, rows) for key in keys}

    def _only(self, keys: Sequence[str]) -> ScoreSpec:
        return replace(self._score_spec, specs=tuple(spec for spec in self._score_spec.specs if spec.key in keys))

    def _by_expected(self, sample: Network, key: str, rows: Positions) -> CsrRows:
        """The lists are empty if the network is too small to learn on."""
        key = key.removesuffix(EXPECTED)
        score_spec = self._only([key])
        if key not in self._rankers and self._to_learn_on:
            try:
                whole = whole_of(self._to_learn_on(), score_spec, LENGTH, self.resources, self._seed)
                self._rankers[key] = rankers_for(whole, 1)
            except InputError:
                self._rankers[key] = {}
        if not self._rankers.get(key):
            return CsrRows(np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int32), np.empty(0))
        lister = Lister(sample, score_spec, LENGTH, self.resources)
        parts = (lister.lists(some, self._rankers[key])[key] for some in np.array_split(rows, 1 + len(rows) // 10_000))
        return stacked([CsrRows(part.starts, part.columns, part.merits) for part in parts])


def recurring(lists: CsrPattern, others: CsrPattern) -> NDArray[np.bool_]:
    """Marks the neighbors that the same row of `others` lists too."""
    return places_in(entry_keys(others), entry_keys(lists))[1]


def row_counts(first: CsrPattern, second: CsrPattern) -> NDArray[np.int64]:
    """For each row, how many entries of the two lists recur; and how many they have."""
    common = np.bincount(entry_rows(first)[recurring(first, second)], minlength=len(first.starts) - 1)
    return np.array([2 * common, np.diff(first.starts) + np.diff(second.starts)])


def overlaps(
    sample: Network, rows: Positions, lists: Sequence[CsrPattern], resources: Resources
) -> list[NDArray[np.int32]]:
    """The shared users of each listed pair."""
    keys = [entry_keys(each) for each in lists]
    pairs = np.sort(np.concatenate(keys))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    counting = Engine(sample, ScoreSpec(select("cn").specs), resources)
    counts = counting.probe(rows, {"cn": pattern_of(pairs, np.arange(len(rows)))})["cn"].overlaps
    return [counts[np.searchsorted(pairs, each)] for each in keys]


def pattern_of(pairs: Positions, rows: Positions) -> CsrPattern:
    """From ascending pairs, each as row << 32 | column, whose rows are all among `rows`."""
    return CsrPattern(np.append(np.searchsorted(pairs, rows << 32), len(pairs)), (pairs & 0xFFFFFFFF).astype(np.int32))


def best_first(lists: CsrRows, row: int) -> list[int]:
    part = slice(*lists.starts[row : row + 2])
    return [int(column) for column in lists.columns[part][np.argsort(-lists.values[part], kind="stable")]]
