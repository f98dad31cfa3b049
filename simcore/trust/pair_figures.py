"""The figures of listed pairs, from whichever engine is in use."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.figures import FIGURES
from simcore.data.csr import Positions
from simcore.engines.backends import uses_numba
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
    if uses_numba(resources):
        from simcore.engines.arrangement import even_cuts
        from simcore.kernels.jit.launcher import aligned_zeros, launch
        from simcore.kernels.trust.forecast_rows import BLOCK, ROWS, forecast_rows

        workers = resources.thread_count
        cuts, blocks = even_cuts(lists.starts, workers), aligned_zeros(workers * ROWS * BLOCK, np.float32)
        launch(forecast_rows, workers, cuts, lists, forecaster, blocks, figures, len(lists.columns))
        return list(figures)
    for span, part in _parts(lists):
        figures[:, span] = forecasts(forecaster, features(part, np.arange(len(part.columns))), part.scores)
    return list(figures)


def surprises_of(lists: Lists, model: ChanceModel, resources: Resources) -> list[NDArray[Any]]:
    """`chance` and `log10_p`."""
    figures = np.empty((2, len(lists.columns)), lists.scores.dtype)
    if uses_numba(resources):
        from simcore.kernels.jit.batches import queue_of
        from simcore.kernels.jit.launcher import aligned_zeros, launch
        from simcore.kernels.trust.surprise_rows import MEMO_FIELDS, surprise_rows
        from simcore.kernels.trust.tails import BATCH_SIZE

        workers, order = resources.thread_count, by_class(model, lists.rows)
        queue = queue_of(order, np.diff(lists.starts)[order] + 1, 16 * workers)
        memos = np.full(workers * model.class_count * MEMO_FIELDS, -1.0)
        launch(
            surprise_rows,
            workers,
            queue,
            lists,
            model,
            memos,
            aligned_zeros(workers * BATCH_SIZE, np.float64),
            *figures,
        )
        return list(figures)
    for span, part in _parts(lists):
        sources: Positions = np.repeat(part.rows, np.diff(part.starts))
        figures[:, span] = surprises(model, sources, part.columns, part.overlaps)
    return list(figures)


def by_class(model: ChanceModel, rows: Positions) -> Positions:
    """Positions among the rows. There are under 2**16 distinct degrees, and such keys get NumPy's radix sort."""
    return np.argsort(model.classes[rows].astype(np.uint16), kind="stable")


def _parts(lists: Lists) -> Iterator[tuple[slice, Lists]]:
    for first, stop in cut((np.diff(lists.starts), _PAIRS_AT_ONCE)):
        span, starts = slice(lists.starts[first], lists.starts[stop]), lists.starts[first : stop + 1]
        entries = (each[span] for each in (lists.columns, lists.scores, lists.overlaps, lists.merits))
        yield span, Lists(lists.rows[first:stop], starts - starts[0], *entries, *lists[-3:])
