"""Which of a measure's pairs an export keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.figures import FIGURES
from simcore.data.csr import CsrRows
from simcore.errors import flag
from simcore.options.checks import check_number, check_whole


@dataclass(frozen=True)
class Cut:
    """Acts on each measure by itself: first the limits, then the top k."""

    top_k: int | None = None
    min_score: float | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    """By the name of the figure."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Cut":
        top_k, min_score, limits = options["top_k"], options["min_score"], {}
        if top_k is not None:
            check_whole("--top-k", top_k)
        if min_score is not None:
            check_number("--min-score", min_score, -1e38, 1e38)
        for figure in FIGURES.values():
            if figure.option and options[figure.option] is not None:
                check_number(flag(figure.option), options[figure.option], *figure.bounds)
                limits[figure.name] = float(options[figure.option])
        return cls(top_k, None if min_score is None else float(min_score), limits)

    def kept(self, blocks: Mapping[str, CsrRows], measure: str, order_key: str) -> NDArray[np.bool_]:
        scores = blocks[measure]
        kept = np.ones(len(scores.values), bool)
        # A Python float takes the type of the array, so 0.7 is met by a stored float32 0.7.
        if self.min_score is not None:
            kept &= scores.values >= self.min_score
        for figure, limit in self.limits.items():
            values = blocks[f"{measure}@{figure}"].values
            kept &= values >= limit if FIGURES[figure].keeps == "min" else values <= limit
        if self.top_k is not None:
            kept &= scores.values > 0
            kept &= _best(np.where(kept, blocks[order_key].values, -np.inf), scores.starts, self.top_k)
        return kept


def _best(values: NDArray[Any], starts: NDArray[np.int64], count: int) -> NDArray[np.bool_]:
    """Marks the `count` largest of each row's values. Ties go to the earlier.

    Rows within a factor of two in length are padded into one rectangle, where each row's last value to get in is found.
    """
    lengths = np.diff(starts)
    last = np.full(len(lengths), -np.inf, values.dtype)
    long_rows = np.flatnonzero(lengths > count)
    classes = np.frexp(lengths[long_rows])[1]
    for each in np.unique(classes):
        rows = long_rows[classes == each]
        width = lengths[rows].max()
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, (0, width)), width)
        padded = windows[starts[rows]]
        padded[np.arange(width) >= lengths[rows, None]] = -np.inf
        padded.partition(-count)
        last[rows] = padded[:, -count]
    bars = np.repeat(last, lengths)
    best, tied = values > bars, np.flatnonzero(values == bars)
    room = count - np.diff(np.searchsorted(np.flatnonzero(best), starts))
    tied_starts = np.searchsorted(tied, starts)
    best[tied[np.arange(len(tied)) < np.repeat(tied_starts[:-1] + room, np.diff(tied_starts))]] = True
    return best
