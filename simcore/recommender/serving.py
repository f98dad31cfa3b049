"""Answers single requests from the rows of a stored matrix, for `Result.recommend`.

A request takes microseconds, so this module works with Python lists where NumPy's overhead would show. It imports no
engine, and so starts quickly. It also holds the three rules that the batch lists share with it: the power, the rounding
of scores, and filling a short list with popular objects.
"""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore.data.csr import Csr, Positions, entry_rows
from simcore.data.id_index import Boost, History, Mask
from simcore.data.ids import Ids
from simcore.data.table import Row, Table
from simcore.engine.backends import get_backend
from simcore.log import log
from simcore.options.records import Resources
from simcore_fallback.ranking import round_scores

MIN_POWER, MAX_POWER = 0.1, 1
MAX_TREND_POWER = 3
LEFT_OUT = (
    "{} only objects that the measure left out or found no neighbor for, so nothing is similar to them. "
    "Under ease, raise its objects=; --fill offers bestsellers instead."
)


class RecommendedList(Table):
    """One person's recommendations, best first."""

    unknown: list[Any]
    """The objects of the history that added nothing, because the result does not have them or their rows.

    If the measure left out every object of the history, they are all here too.
    """
    caption = ""

    def __init__(self, rows: list[Row], id_types: dict[str, Any], columns: list[str]) -> None:
        # Not `Table.__init__`, which would look up the types of the ids again, a tenth of a request's time.
        list.__init__(self, rows)
        self._id_types, self._columns = id_types, columns


class ListServer:
    """Answers requests from one matrix. Any number of threads may share a server, as it takes no lock."""

    def __init__(
        self,
        objects: Ids,
        names: Ids | None,
        fill_counts: NDArray[Any],
        factors: NDArray[np.float64] | None,
        read_rows: Callable[[Positions], Csr],
        power: float,
        matrix: Csr | None,
        resources: Resources,
    ) -> None:
        """`read_rows` gives rows of the matrix. A kernel adds them up if it has the whole `matrix`; else NumPy.

        `fill_counts` has each object's popularity, and `factors` what multiplies its score. 0 keeps it off all lists.
        """
        self._fill_counts, self._read_rows, self._power = fill_counts, read_rows, power
        self._factors = np.ones(len(objects)) if factors is None else factors
        self._has_warned = False
        self._id_types = dict.fromkeys(("object", "because"), objects.integer_type)
        self._objects = list(objects.positions)
        self._names = None if names is None else list(names)
        self._find_best: Callable[..., tuple[list[int], list[float], bool]] = self._find_best_with_numpy
        if matrix is not None and (kernel := get_backend(resources).get_request_kernel()):
            self._find_best = kernel(matrix._replace(data=signed_power(matrix.data, power)), factors).find_best

    def answer(
        self,
        history: History,
        excluded: list[int],
        allowed: Mask | None,
        boost: Boost | None,
        length: int,
        reason_count: int,
        fill: bool,
        repeat_weight: float,
    ) -> RecommendedList:
        """Return the list for one history. It holds only `allowed` objects that are not `excluded`."""
        objects, names = self._objects, self._names
        length = min(length, len(objects))
        if repeat_weight:
            found = self._find_best_with_numpy(history, excluded, allowed, boost, length, repeat_weight)
        else:
            found = self._find_best(history, excluded, allowed, boost, length)
        listed, scores, is_rounded = found
        if not is_rounded:
            scores = round_to_ten_digits(scores).tolist()
        scored_count = len(listed)
        if fill and scored_count < length:
            if boost is not None:  # a boost of 0 keeps an object out
                allowed = (self._apply_boost(boost) > 0) & (True if allowed is None else allowed)
            listed += take_most_popular(self._most_popular, length - scored_count, {*excluded, *listed}, allowed)
            scores += [0.0] * (len(listed) - scored_count)

        ranked = enumerate(zip(listed, scores, strict=True), 1)
        rows: list[Row]
        if names is None:
            columns = ["rank", "object", "score"]
            rows = [{"rank": rank, "object": objects[b], "score": score} for rank, (b, score) in ranked]
        else:
            columns = ["rank", "object", "name", "score"]
            rows = [{"rank": rank, "object": objects[b], "name": names[b], "score": s} for rank, (b, s) in ranked]
        if fill:
            columns.append("filled")
            for row in rows:
                row["filled"] = row["rank"] > scored_count
        if reason_count:
            reasons = self._find_reasons(history, listed[:scored_count], reason_count)
            for column, labels in (("because", objects), ("because_names", names)):
                if labels is not None:
                    columns.append(column)
                    for row, b in zip(rows, listed, strict=True):
                        row[column] = [labels[a] for a in reasons.get(b, ())]
        answer = RecommendedList(rows, self._id_types, columns)
        answer.unknown = history.unknown
        if not scored_count and history.positions and not len(self._read_terms(history).indices):
            answer.unknown = [*history.unknown, *(objects[position] for position in history.positions)]
            answer.caption = LEFT_OUT.format("The history holds")
            if not self._has_warned:  # once is enough for a server's log
                self._has_warned = True
                log.warning("%s", answer.caption)
        return answer

    @cached_property
    def _most_popular(self) -> Positions:
        return sort_by_popularity(self._fill_counts * (self._factors > 0))

    def _apply_boost(self, boost: Boost | None) -> NDArray[np.float64]:
        """Return every object's factor in one request."""
        if boost is None:
            return self._factors
        factors = self._factors.copy()
        factors[boost[0]] *= boost[1]
        return factors

    def _read_terms(self, history: History) -> Csr:
        """Return the rows of the history's objects, raised to the power and weighted."""
        rows = self._read_rows(np.array(history.positions))
        terms = signed_power(rows.data, self._power).astype(np.float64, copy=False)
        if history.weights is not None:
            terms = terms * np.repeat(history.weights, np.diff(rows.indptr))
        return rows._replace(data=terms)

    def _find_best_with_numpy(
        self,
        history: History,
        excluded: list[int],
        allowed: Mask | None,
        boost: Boost | None,
        length: int,
        repeat_weight: float = 0,
    ) -> tuple[list[int], list[float], bool]:
        """Return what `RequestKernel.find_best` does. With a repeat weight, the history's weights are its purchases."""
        if not history.positions:
            return [], [], True
        terms = self._read_terms(history)
        factors = self._apply_boost(boost) * (1 if allowed is None else allowed)
        factors[excluded] = 0
        sums = np.bincount(terms.indices, terms.data, len(factors)) * factors
        if repeat_weight:
            own = factors[history.positions] * np.maximum(history.weights or 1, 0)
            sums *= (1 - repeat_weight) / (round_scores(np.abs(sums).max()) or 1)
            sums[history.positions] += repeat_weight * own / (own.max() or 1)
        candidates = np.flatnonzero(sums > 0)
        scores = round_scores(sums[candidates])
        if len(scores) > length:
            reaching = scores >= np.partition(scores, -length)[-length]
            candidates, scores = candidates[reaching], scores[reaching]
        order = np.argsort(-scores, kind="stable")[:length]
        return candidates[order].tolist(), scores[order].tolist(), False

    def _find_reasons(self, history: History, listed: list[int], count: int) -> dict[int, list[int]]:
        """Return, for each listed object, those of the history that gave it most. Ties go to the earlier."""
        reasons: dict[int, list[int]] = {position: [] for position in listed}
        if not listed:
            return reasons
        terms = self._read_terms(history)
        is_listed = np.zeros(len(self._objects), np.bool_)
        is_listed[listed] = True
        entries = np.flatnonzero(is_listed[terms.indices] & (terms.data > 0))
        entries = entries[np.argsort(-terms.data[entries], kind="stable")]
        for column, row in zip(terms.indices[entries].tolist(), entry_rows(terms)[entries].tolist(), strict=True):
            if len(reasons[column]) < count:
                reasons[column].append(history.positions[row])
        return reasons


def signed_power(values: NDArray[Any], power: float) -> NDArray[Any]:
    """Raise each value's size to this power, and keep its sign."""
    if power == 1:
        return values
    sizes = np.abs(values, dtype=np.float64)
    sizes **= power
    return np.copysign(sizes, values, out=sizes)


def round_to_ten_digits(scores: ArrayLike) -> NDArray[np.float64]:
    """Round scores, which are not negative, to the ten digits that their 36 bits hold."""
    values = np.asarray(scores, np.float64)
    decimals = 9 - np.floor(np.log10(values, out=np.zeros_like(values), where=values > 0))
    # Only the powers of ten from 1 to 1e22 are exact. The rare scores that need another are rounded through text.
    scale = 10 ** decimals.clip(0, 22)
    rounded: NDArray[np.float64] = np.rint(values * scale) / scale
    extreme = (decimals < 0) | (decimals > 22)
    rounded[extreme] = [float(f"{value:.10g}") for value in values[extreme].tolist()]
    return rounded


def sort_by_popularity(degrees: NDArray[Any]) -> Positions:
    """Return the objects that anyone has, most users first. Ties go to the earlier object."""
    return np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]


def take_most_popular(popular: Positions, count: int, excluded: Collection[int], allowed: Mask | None) -> list[int]:
    """Return the first `count` of `popular` that are allowed and not excluded. It looks no further than it must."""
    enough = reach = count + len(excluded)
    while True:
        candidates = popular[:reach] if allowed is None else popular[:reach][allowed[popular[:reach]]]
        if len(candidates) >= enough or reach >= len(popular):
            return [position for position in candidates[:enough].tolist() if position not in excluded][:count]
        reach *= 8
