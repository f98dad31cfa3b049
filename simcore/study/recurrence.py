"""Recurrence: the share of the neighbors listed from one sample that an independent sample lists too."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from simcore.data.averages import averaged
from simcore.data.csr import Arrays, Positions, entry_rows
from simcore.data.network import Network
from simcore.data.table import Row
from simcore.study.bands import Bands
from simcore.study.neighbor_lists import EXPECTED, ListMaker, overlaps, recurring

Tally = NDArray[np.float64]
"""Listed neighbors of all objects, estimated from some. Its axes are: recurring or listed, band of degree, and
class of overlap. A stack of tallies has the repeats as its first axis."""

_LEAST_OVERLAPS = np.array([1, 2, 3, 4, 6, 9, 14, 22, 40, 80, 200])
_NONE = np.zeros(1, np.int32)


def tallies(
    samples: Sequence[Network], keys: Sequence[str], bands: Bands, rows: Positions, maker: ListMaker, by_overlap: bool
) -> Arrays:
    """For each key. With one sample only, nothing recurs. Without `by_overlap` there is one class."""
    lists = [maker.lists(sample, keys, rows) for sample in samples]
    shape = len(bands.sizes), len(_LEAST_OVERLAPS) + 1 if by_overlap else 1
    found, weights = {key: np.zeros((2, shape[0] * shape[1])) for key in keys}, bands.weights(rows)
    for sample, own, other in zip(samples, lists, lists[::-1], strict=True):
        shared = overlaps(sample, rows, list(own.values()), maker.resources) if by_overlap else [_NONE] * len(keys)
        for key, counts in zip(keys, shared, strict=True):
            places = entry_rows(own[key])
            cells = bands.of_objects[rows][places] * shape[1] + np.searchsorted(_LEAST_OVERLAPS, counts, "right")
            recurs = own is not other and recurring(own[key], other[key])
            for total, counted in zip(found[key], (weights[places] * recurs, weights[places]), strict=True):
                total += np.bincount(cells, counted, len(total))
    return {key: tally.reshape(2, *shape) for key, tally in found.items()}


def share_of(tally: Tally) -> float | None:
    listed = tally[1].sum()
    return float(tally[0].sum() / listed) if listed else None


def over_repeats(stack: Tally, name: str = "recurrence") -> Row:
    return averaged([{name: share_of(tally)} for tally in stack], [name])


def beside_reshuffle(stack: Tally, reshuffled: Tally) -> Row:
    row = over_repeats(stack) | over_repeats(reshuffled, "recurrence_reshuffled")
    own, popularity = row["recurrence"], row["recurrence_reshuffled"]
    return row | {"beyond_popularity": None if own is None or popularity is None else own - popularity}


def band_rows(
    bands: Bands,
    stacks: Mapping[str, Tally],
    reshuffled: Mapping[str, Tally],
    correlations: Sequence[Mapping[str, Row]],
) -> list[Row]:
    """`correlations` has, for each band, each measure's ρ. That is of the scores, whatever ranks the lists."""
    return [
        {"measure": key, "least_degree": int(least), "most_degree": int(most), "objects": int(size)}
        | beside_reshuffle(stack[:, :, band], reshuffled[key][:, :, band])
        | correlations[band].get(key.removesuffix(EXPECTED), {"rho": None, "rho_from_here": None})
        for key, stack in stacks.items()
        for band, (least, most, size) in enumerate(zip(bands.least, bands.most, bands.sizes, strict=True))
    ]
