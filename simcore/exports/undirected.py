"""Each pair once, from its earlier object to its later one, whichever of the two rows lists it."""

from collections.abc import Callable, Iterator

import numpy as np

from simcore.catalog.specs import from_catalogue
from simcore.errors import InputError
from simcore.exports.pairs import Column, Pairs
from simcore.runtime.plan import cut

# Pairs that take more than this to sort are collected in several passes over the result.
SORTED_BYTES = 256 << 20


def is_symmetric(measure: str) -> bool | None:
    """None for a user's own measure, which only its values can tell."""
    try:
        return from_catalogue(measure).symmetric
    except InputError:
        return None


def not_symmetric(measure: str) -> InputError:
    return InputError(
        f"{measure} gives a pair two scores, one in each direction, so it cannot be written once. "
        "Drop --undirected, or choose a symmetric measure, such as jac or sal."
    )


def merged(directed: Callable[[], Iterator[Pairs]], size: int, column_count: int) -> Iterator[Pairs]:
    def turned() -> Iterator[Pairs]:
        for pairs in directed():
            yield Pairs(
                np.minimum(pairs.sources, pairs.targets), np.maximum(pairs.sources, pairs.targets), pairs.columns
            )

    counts, most = np.zeros(size, np.int64), SORTED_BYTES // (64 + 24 * column_count)
    parts: list[Pairs] = []
    total = 0
    for pairs in turned():
        np.add.at(counts, pairs.sources, 1)
        parts = [*parts, pairs] if (total := total + len(pairs)) <= most else []
    if parts:
        yield _once(parts)
    elif total:
        for first, stop in cut((counts, most)):
            if counts[first:stop].any():
                yield _once([pairs[(first <= pairs.sources) & (pairs.sources < stop)] for pairs in turned()])


def _once(parts: list[Pairs]) -> Pairs:
    """Where both rows list a pair, a measure's figures come from the one with more confidence, or else the earlier."""
    places = np.concatenate([part.sources << 32 | part.targets for part in parts])
    order = np.argsort(places, kind="stable")
    places = places[order]
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    one, other = order[firsts], order[np.append(firsts[1:], len(order)) - 1]  # the same where only one row lists it
    columns = {
        key: Column(
            np.concatenate([part.columns[key].values for part in parts]),
            np.concatenate([part.columns[key].gaps for part in parts]),
        )
        for key in parts[0].columns
    }
    chosen = {}
    for measure in (key for key in columns if "@" not in key):
        here, there = columns[measure][one], columns[measure][other]
        both = ~(here.gaps | there.gaps)
        if is_symmetric(measure) is None and not np.allclose(here.values[both], there.values[both], 1e-5, 0):
            raise not_symmetric(measure)
        takes_other = here.gaps
        if (confidence := columns.get(f"{measure}@confidence")) is not None:
            takes_other = takes_other | both & (confidence.values[other] > confidence.values[one])
        chosen[measure] = np.where(takes_other, other, one)
    kept = {key: column[chosen[key.partition("@")[0]]] for key, column in columns.items()}
    return Pairs(places[firsts] >> 32, places[firsts] & 0xFFFFFFFF, kept)
