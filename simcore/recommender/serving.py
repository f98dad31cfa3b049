"""How similarities go into a sum, and how the sum is shown.

Completes a short list with the most popular objects.

Answers requests from the rows of one matrix. Any number of threads may share a server: it takes no lock.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, entry_rows
from simcore.data.id_index import History, Mask
from simcore.data.ids import Ids
from simcore.data.table import Row, Table
from simcore.options.checks import check_number
from simcore_fallback.ranking import round_scores

LEAST_POWER, MOST_POWER = 0.1, 1


def check_power(power: float) -> None:
    check_number("--power", power, LEAST_POWER, MOST_POWER)


def signed_power(values: NDArray[Any], power: float) -> NDArray[Any]:
    """Each value's size to this power, with its sign."""
    if power == 1:
        return values
    sizes = np.abs(values, dtype=np.float64)
    sizes **= power
    return np.copysign(sizes, values, out=sizes)


def round_to_ten_digits(scores: Iterable[float]) -> list[float]:
    """The digits that the 36 bits of a score hold."""
    return [float(f"{score:.10g}") for score in scores]


def fill_degrees(degrees: NDArray[np.int64], candidates: NDArray[np.bool_] | None) -> NDArray[np.int64]:
    """Return the degrees by which a result's lists are filled: 0 for an object outside its chosen columns."""
    return degrees if candidates is None else degrees * candidates


def sort_by_popularity(degrees: NDArray[Any]) -> Positions:
    """The objects that anyone has, most users first. Ties go to the earlier object."""
    return np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]


def take_most_popular(
    popular: Positions, count: int, barred: Collection[int], only: NDArray[np.bool_] | None
) -> list[int]:
    """The first `count` of `popular` that are allowed and not barred. It looks no further than it must."""
    enough = reach = count + len(barred)
    while True:
        allowed = popular[:reach] if only is None else popular[:reach][only[popular[:reach]]]
        if len(allowed) >= enough or reach >= len(popular):
            return [position for position in allowed[:enough].tolist() if position not in barred][:count]
        reach *= 8


Best = tuple[list[int], list[float]]


class RecommendedList(Table):
    """One person's recommendations, best first."""

    unknown: list[Any]
    """The objects of the history that added nothing, because the result does not have them or their rows."""


class ListServer:
    def __init__(
        self,
        objects: Ids,
        names: Ids | None,
        degrees: NDArray[np.int64],
        read: Callable[[Positions], Csr],
        power: float,
        whole: Csr | None,
    ) -> None:
        """`read` gives rows of the matrix. With the `whole` of it, the kernel adds them up."""
        self._degrees, self._read, self._power = degrees, read, power
        self._ids = {"object": objects, "because": objects}
        self._objects, self._names = list(objects.positions), None if names is None else list(names)
        self._best: Callable[[History, list[int], Mask | None, int], Best] | None = None
        if whole is not None:
            from simcore.recommender.numba_serving import CompiledSums  # imports Numba

            self._best = CompiledSums(Csr(whole.indptr, whole.indices, signed_power(whole.data, power))).best

    def answer(
        self, history: History, barred: list[int], only: Mask | None, length: int, reasons: int, fill: bool
    ) -> RecommendedList:
        objects, names, length = self._objects, self._names, min(length, len(self._degrees))
        listed, scores = (self._best or self._best_by_numpy)(history, barred, only, length)
        scored = len(listed)
        if fill and scored < length:
            listed += take_most_popular(self._popular, length - scored, {*barred, *listed}, only)
            scores += [0.0] * (len(listed) - scored)
        places = enumerate(zip(listed, scores, strict=True), 1)
        rows: list[Row]
        if names is None:
            columns = ["rank", "object", "score"]
            rows = [{"rank": rank, "object": objects[at], "score": s} for rank, (at, s) in places]
        else:
            columns = ["rank", "object", "name", "score"]
            rows = [{"rank": rank, "object": objects[at], "name": names[at], "score": s} for rank, (at, s) in places]
        if fill:
            columns.append("filled")
            for row in rows:
                row["filled"] = row["rank"] > scored
        if reasons:
            columns += ["because"] if names is None else ["because", "because_names"]
            found = self._reasons(history, listed[:scored], reasons)
            for row, position in zip(rows, listed, strict=True):
                row["because"] = [objects[at] for at in found.get(position, ())]
                if names is not None:
                    row["because_names"] = [names[at] for at in found.get(position, ())]
        answer = RecommendedList(rows, self._ids, columns)
        answer.unknown = history.unknown
        return answer

    @cached_property
    def _popular(self) -> Positions:
        return sort_by_popularity(self._degrees)

    def _terms(self, history: History) -> Csr:
        rows = self._read(np.array(history.positions))
        terms = signed_power(rows.data, self._power).astype(np.float64, copy=False)
        if history.weights is not None:
            terms = terms * np.repeat(history.weights, np.diff(rows.indptr))
        return Csr(rows.indptr, rows.indices, terms)

    def _best_by_numpy(self, history: History, barred: list[int], only: Mask | None, length: int) -> Best:
        if not history.positions:
            return [], []
        terms = self._terms(history)
        sums = np.bincount(terms.indices, terms.data, len(self._degrees))
        sums[barred] = 0
        columns = np.flatnonzero(sums > 0 if only is None else (sums > 0) & only)
        scores = round_scores(sums[columns])
        if len(scores) > length:
            reaching = scores >= np.partition(scores, -length)[-length]
            columns, scores = columns[reaching], scores[reaching]
        order = np.argsort(-scores, kind="stable")[:length]
        return columns[order].tolist(), round_to_ten_digits(scores[order].tolist())

    def _reasons(self, history: History, listed: list[int], count: int) -> dict[int, list[int]]:
        """For each listed object, those of the history that gave it most. Ties go to the earlier."""
        found: dict[int, list[int]] = {position: [] for position in listed}
        if not listed:
            return found
        terms, is_listed = self._terms(history), np.zeros(len(self._degrees), np.bool_)
        is_listed[listed] = True
        entries = np.flatnonzero(is_listed[terms.indices] & (terms.data > 0))
        entries = entries[np.argsort(-terms.data[entries], kind="stable")]
        for column, row in zip(terms.indices[entries].tolist(), entry_rows(terms)[entries].tolist(), strict=True):
            if len(found[column]) < count:
                found[column].append(history.positions[row])
        return found
