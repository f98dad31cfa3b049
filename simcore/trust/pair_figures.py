"""The figures of listed pairs, from whichever engine is in use."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.figures import FIGURES
from simcore.data.csr import Positions
from simcore.options.records import Resources
from simcore.runtime.plan import cut
from simcore_fallback.chance import ChanceModel, surprises
from simcore_fallback.forecasts import Forecaster, Lists, features, forecasts

# NumPy's working arrays take about 400 bytes a pair.
_PAIRS_AT_ONCE = 2**13


def figures_of(
    lists: Lists, forecaster: Forecaster | None, model: ChanceModel, resources: Resources
) -> dict[str, NDArray[Any]]:
    """By name, in the order of the catalogue."""
    forecast = [] if forecaster is None else forecasts_of(lists, forecaster, resources)
    names = [name for name, figure in FIGURES.items() if forecast or not figure.is_forecast]
    return dict(zip(names, [lists.overlaps, *forecast, *surprises_of(lists, model, resources)], strict=True))


def forecasts_of(lists: Lists, forecaster: Forecaster, resources: Resources) -> list[NDArray[Any]]:
    """`confidence`, `expected`, `low` and `high`."""
    figures = np.empty((4, len(lists.columns)), lists.scores.dtype)
    for span, part in _parts(lists):
        figures[:, span] = forecasts(forecaster, features(part, np.arange(len(part.columns))), part.scores)
    return list(figures)


def surprises_of(lists: Lists, model: ChanceModel, resources: Resources) -> list[NDArray[Any]]:
    """`chance` and `log10_p`."""
    figures = np.empty((2, len(lists.columns)), lists.scores.dtype)
    for span, part in _parts(lists):
        sources: Positions = np.repeat(part.rows, np.diff(part.starts))
        figures[:, span] = surprises(model, sources, part.columns, part.overlaps)
    return list(figures)


def _parts(lists: Lists) -> Iterator[tuple[slice, Lists]]:
    for first, stop in cut((np.diff(lists.starts), _PAIRS_AT_ONCE)):
        span, starts = slice(lists.starts[first], lists.starts[stop]), lists.starts[first : stop + 1]
        entries = (each[span] for each in (lists.columns, lists.scores, lists.overlaps, lists.merits))
        yield span, Lists(lists.rows[first:stop], starts - starts[0], *entries, *lists[-3:])
