"""Turns measures and controls into the tables that the kernels read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.measures import Sum
from simcore.catalog.specs import MeasureSpec
from simcore.data.network import Network
from simcore.engine import bipartite_index
from simcore.engine.bipartite_index import count_bit_blocks, split_evenly
from simcore.engine.score_spec import ScoreSpec
from simcore.kernels.jit.launcher import Kernel, aligned_zeros, launch
from simcore.kernels.rows import arguments, indexing
from simcore.kernels.rows.arguments import PADDING, PLAIN_RECORD, BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.formula_loops import compile_formula, compile_formula_loop, compile_user_function
from simcore.options.records import Controls

Floats = NDArray[np.float64]
_DEGREE = ("degree", -1.0)
_CLASS = ("class", -1.0)
_RATINGS_PRODUCT = Sum("rating", "rating")


class _LinkValues:
    """The values of each link that sums are made of, in the rows of one table."""

    def __init__(self, network: Network, graph: BipartiteIndex, sums: Sequence[Sum], workers: int) -> None:
        self._network, self._graph, self._workers = network, graph, workers
        names = dict.fromkeys(name for each in sums for name in (each.own, each.other) if name)
        if "rated" in names and not self._unrated.any():
            del names["rated"]
        self.names = list(names)
        if self.names == ["rating"] and not self._unrated.any():
            self.table = self._ratings[None]
        else:
            self.table = np.empty((len(names), graph.link_count))
            for name, row in zip(names, self.table, strict=True):
                self._fill(name, row)
        self.by_place, self._facts = np.empty_like(self.table), np.empty((len(names), graph.object_count, 2))
        for arrays in zip(self.table, self.by_place, self._facts, strict=True):
            self._by_group(indexing.order_by_object, graph.object_starts, graph.object_links, *arrays)

    @cached_property
    def _ratings(self) -> Floats:
        return np.ascontiguousarray(self._network.ratings, np.float64)

    @cached_property
    def _unrated(self) -> NDArray[np.bool_]:
        return np.isnan(self._ratings)

    def _fill(self, name: str, row: Floats) -> None:
        graph = self._graph
        if name == "rating":
            row[:] = self._ratings
            row[self._unrated] = 0
        elif name == "rated":
            row[:] = ~self._unrated
        elif name == "centred":
            self._by_group(indexing.centre_ratings, graph.object_starts, graph.object_links, self._ratings, row)
        elif name == "squared":
            np.square(self.table[self.index("centred")], out=row)
        else:
            self._by_group(
                indexing.centre_ratings, graph.user_starts, np.arange(len(row), dtype=np.int32), self._ratings, row
            )

    def _by_group(self, kernel: Kernel, starts: NDArray[np.int64], *arrays: NDArray[Any]) -> None:
        launch(kernel, self._workers, split_evenly(starts, self._workers), starts, *arrays)

    def index(self, name: str) -> int:
        return self.names.index(name) if name in self.names else -1

    def most_stars(self) -> int:
        """Twice the largest rating if all are in half steps, and small enough to sum in 32 bits; else 0."""
        squares, most = self._facts[self.index("rating")].max(axis=0)
        return max(int(most), 1) if most <= bipartite_index.TUNING.most_stars and 4 * squares < 2**31 else 0

    def norms(self, name: str) -> Floats:
        """By rank."""
        return np.sqrt(self._facts[self.index(name), self._graph.object_at, 0])


def make_scoring_tables(
    network: Network,
    graph: BipartiteIndex,
    score_spec: ScoreSpec,
    workers: int,
    *,
    counted: bool,
    mirrored: bool = False,
) -> ScoringTables:
    """`counted` asks for c even if no formula reads it; `mirrored` for s(b, a) of asymmetric measures too."""
    specs, controls, dtype = score_spec.specs, score_spec.controls, score_spec.dtype
    sums = list(dict.fromkeys(each for spec in specs for each in spec.sums))
    weights = list(dict.fromkeys((each.power, each.of_log) for each in sums if each.power))
    values = _LinkValues(network, graph, sums, workers)
    record = _record_for([each.other if values.index(each.other) >= 0 else None for each in sums])
    reads = [set(compile_formula(spec.measure, dtype).__code__.co_names) for spec in specs]
    counted = counted or len(sums) != 1 or score_spec.uses_overlap or any("c" in names for names in reads)

    pairs = [_factor_keys(spec, names) for spec, names in zip(specs, reads, strict=True)]
    pairs = [pair[::-1] for pair in pairs] if score_spec.transposed else pairs
    of_columns = dict.fromkeys([_DEGREE, *(key for pair in pairs for key in pair[not mirrored :])])
    least = score_spec.min_overlaps
    of_columns |= {_CLASS: None} if least else {}
    factors = list(of_columns | dict.fromkeys(pair[0] for pair in pairs))
    stride = row_stride(graph.object_count)
    factor_table = aligned_zeros(len(factors) * stride, np.float64).reshape(-1, stride)
    degrees = np.diff(graph.object_starts)[graph.object_at].astype(np.float64)
    for (size, power), row in zip(factors, factor_table, strict=True):
        if least and size == "class":
            row[: len(degrees)] = least.classes[graph.object_at]
        else:
            _inverse_power(degrees if size == "degree" else values.norms(size), power, row[: len(degrees)])

    user_degrees = np.arange(graph.longest_list + 1.0).clip(1)
    weight_table = np.zeros((len(weights), len(user_degrees)))
    for (power, of_log), row in zip(weights, weight_table, strict=True):
        _inverse_power(np.log(user_degrees) if of_log else user_degrees, power, row)

    sum_rows = [
        (
            weights.index((each.power, each.of_log)) if each.power else -1,
            values.index(each.own),
            values.index(each.other),
            sums.index(each._replace(own=each.other, other=each.own)),
        )
        for each in sums
    ]
    measure_rows = [
        (
            compile_formula_loop(spec.measure, dtype, score_spec.transposed and not spec.measure.symmetric),
            compile_formula_loop(spec.measure, dtype, True) if mirrored and not spec.measure.symmetric else 0,
            *[*map(sums.index, spec.sums), 0, 0, 0][:3],
            *map(factors.index, pair),
        )
        for spec, pair in zip(specs, pairs, strict=True)
    ]
    column_degree = {"ka", "kb"} if mirrored or score_spec.transposed else {"kb"}
    most_stars = values.most_stars() if _RATINGS_PRODUCT in sums else 0
    return ScoringTables(
        counted=counted,
        sum_count=len(sums),
        sums=np.array(sum_rows, np.int64).reshape(-1, arguments.SUM_FIELDS),
        user_weights=weight_table,
        link_values=values.table,
        place_values=values.by_place,
        record_size=len(record),
        record_sums=np.array(record, np.int64),
        listed_records=bool(record) and len(sums) >= bipartite_index.TUNING.record_sums,
        record_work=bipartite_index.TUNING.record_updates * graph.linked_count / len(sums) if record else np.inf,
        star_sum=sums.index(_RATINGS_PRODUCT) if most_stars else -1,
        most_stars=most_stars,
        triangle_width=0,
        band_starts=np.empty(0, np.int64),
        plane_size=0,
        integer_planes=np.empty(0, np.int32),
        float_planes=np.empty(0),
        tail_values=values.table,
        factors=factor_table,
        column_factors_from=0 if any(names & column_degree for names in reads) else 1,
        column_factors_to=len(of_columns),
        stride=stride,
        class_count=len(least.table) if least else 0,
        least_overlaps=np.ascontiguousarray(least.table if least else (), np.int32),
        measure_count=len(specs),
        measures=np.array(measure_rows, np.int64).reshape(-1, arguments.MEASURE_FIELDS),
        constants=np.array([_constants(network, spec, controls, counted) for spec in specs], np.float64),
    )


def _record_for(values: Sequence[str | None]) -> list[int]:
    """The sum in each place of a record, given the column's value that each reads. Empty if there is to be none."""
    plain = [index for index, name in enumerate(values) if name is None]
    squares = [index for index, name in enumerate(values) if name == "squared"]
    valued = sorted({*range(len(values))} - {*plain, *squares}, key=lambda index: values[index] != "centred")
    if len(values) < 2 or len(plain) > PLAIN_RECORD or len(valued) > 3:
        return []
    second, first, third = [*valued, -1, -1, -1][:3]
    return [*plain, *[-1] * PLAIN_RECORD][:PLAIN_RECORD] + [first, second, third, *squares, -1][: 4 * bool(valued)]


def make_workspace(scoring: ScoringTables, workers: int, dtype: str) -> RowWorkspace:
    return RowWorkspace(*(aligned_zeros(workers * size, kind) for size, kind in _workspace_rows(scoring, dtype)))


def workspace_bytes(scoring: ScoringTables, dtype: str) -> int:
    """For one worker."""
    return sum(size * np.dtype(kind).itemsize for size, kind in _workspace_rows(scoring, dtype))


def _workspace_rows(scoring: ScoringTables, dtype: str) -> RowWorkspace:
    integers, scores = (scoring.stride, np.int32), (scoring.stride, dtype)
    sums = (scoring.stride * max(scoring.sum_count, 1), np.float64)  # scorers load a sum that they may not use
    return RowWorkspace(
        counts=integers,
        sums=sums,
        records=(scoring.stride * scoring.record_size, np.float64),
        columns=integers,
        listed=integers,
        listed_counts=integers,
        listed_sums=sums,
        listed_factors=(scoring.stride * scoring.column_factors_to, np.float64),
        scores=scores,
        kept_scores=scores,
        kept_columns=integers,
        order=integers,
        spare=integers,
        marks=(scoring.stride // 16, np.int64),
    )


def row_stride(objects: int) -> int:
    return count_bit_blocks(objects) + 2 * PADDING + 16


def _factor_keys(spec: MeasureSpec, reads: set[str]) -> tuple[Any, ...]:
    powers = spec.measure.powers(*spec.parameters) if spec.measure.powers else (0, 0)
    named = zip(("fa", "fb"), powers, strict=True)
    return tuple((spec.measure.size, float(power)) if name in reads else _DEGREE for name, power in named)


def _inverse_power(sizes: Floats, power: float, out: Floats) -> None:
    """sizes^-power, and 0 for a size of 0."""
    if power == -1:
        out[:] = sizes
    else:
        np.divide(1.0, sizes**power, out=out, where=sizes > 0)


def _constants(network: Network, spec: MeasureSpec, controls: Controls, counted: bool) -> list[float]:
    # Without counts every c reads as 0, and sums of 0 give the zeros.
    min_overlap = min(max(controls.min_overlap, 1), 2**31 - 1) if counted else 0
    return [
        network.population[0],
        *[*spec.parameters, 0.0, 0.0][:2],
        controls.shrinkage,
        min_overlap,
        -np.inf if controls.min_score is None else controls.min_score,
        compile_user_function(spec.function)[0] if spec.function else 0,
    ]
