"""Turns measures and controls into the tables that the row kernels read, and allocates their workspaces.

Measures share what they have in common: each distinct sum, user weight, link value and object factor gets one row of a
table, and a measure refers to those rows by number. kernels/rows/arguments.py describes the tables.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.measures import Sum
from simcore.catalog.specs import MeasureSpec
from simcore.data.network import Network
from simcore.engine import bipartite_index
from simcore.engine.bipartite_index import round_up_to_blocks, split_evenly
from simcore.engine.score_spec import ScoreSpec
from simcore.kernels.jit.launcher import Kernel, aligned_zeros, launch
from simcore.kernels.rows import arguments, indexing
from simcore.kernels.rows.arguments import PADDING, WEIGHT_SLOTS, BipartiteIndex, RowWorkspace, ScoringTables
from simcore.kernels.rows.formula_loops import choose_formula, compile_formula_loop, compile_user_function
from simcore.options.records import Controls

Floats = NDArray[np.float64]
Factor = tuple[str, float]
"""(size, power) stands for size^-power of each object, as in `Measure.powers`."""
_DEGREE: Factor = ("degree", -1.0)
_CLASS: Factor = ("class", -1.0)
_RATINGS_PRODUCT = Sum("rating", "rating")
_INT32_MAX = 2**31 - 1


def make_scoring_tables(
    network: Network,
    graph: BipartiteIndex,
    score_spec: ScoreSpec,
    workers: int,
    *,
    with_counts: bool,
    mirrored: bool = False,
) -> ScoringTables:
    """Return the tables for these measures, as yet without a Gram cache.

    `with_counts` asks for c even if no formula reads it, and `mirrored` for s(b,a) of asymmetric measures too.
    """
    specs = score_spec.specs
    tuning = bipartite_index.TUNING
    sums = list(dict.fromkeys(pair_sum for spec in specs for pair_sum in spec.sums))
    link_values = _LinkValues(network, graph, sums, workers)
    sum_parts, user_weights = _make_sum_tables(sums, link_values, graph.max_user_degree)
    slots = _assign_slots([pair_sum.column_value for pair_sum in sums], link_values.names)
    max_doubled_rating = link_values.max_doubled_rating() if _RATINGS_PRODUCT in sums else 0

    # What no formula reads of a pair is not accumulated or looked up.
    fields_read = {field for spec in specs for field in _fields_read(spec, score_spec.dtype)}
    has_counts = with_counts or len(sums) != 1 or score_spec.uses_overlap or "c" in fields_read
    column_degrees = {"ka", "kb"} if mirrored or score_spec.transposed else {"kb"}

    # The factors of columns come first, so that packing copies one range of rows.
    factor_pairs = [_choose_factors(spec, score_spec) for spec in specs]
    column_factors = [_DEGREE]
    for row_factor, column_factor in factor_pairs:
        column_factors += [row_factor, column_factor] if mirrored else [column_factor]
    min_overlaps = score_spec.min_overlaps
    if min_overlaps:
        column_factors.append(_CLASS)
    factors = list(dict.fromkeys(column_factors + [row_factor for row_factor, _ in factor_pairs]))
    factor_table = _make_factor_table(factors, graph, link_values, score_spec)

    measures = np.zeros((len(specs), arguments.MEASURE_FIELDS), np.int64)
    for fields, spec, factor_pair in zip(measures, specs, factor_pairs, strict=True):
        asymmetric = not spec.measure.symmetric
        transposed = score_spec.transposed and asymmetric
        fields[arguments.SCORER] = compile_formula_loop(spec.measure, score_spec.dtype, transposed)
        if mirrored and asymmetric:
            fields[arguments.MIRROR_SCORER] = compile_formula_loop(spec.measure, score_spec.dtype, True)
        for field, pair_sum in enumerate(spec.sums, arguments.TOTAL):
            fields[field] = sums.index(pair_sum)
        fields[arguments.ROW_FACTOR], fields[arguments.COLUMN_FACTOR] = map(factors.index, factor_pair)

    return ScoringTables(
        has_counts=has_counts,
        sum_count=len(sums),
        sum_parts=sum_parts,
        user_weights=user_weights,
        link_values=link_values.by_link,
        values_by_object=link_values.by_object,
        slot_count=len(slots),
        slot_sums=np.array(slots, np.int64),
        interleaves_sparse=bool(slots) and len(sums) >= tuning.interleaved_sums,
        interleave_threshold=tuning.interleaved_updates * graph.linked_count / len(sums) if slots else np.inf,
        integer_sum=sums.index(_RATINGS_PRODUCT) if max_doubled_rating else -1,
        max_doubled_rating=max_doubled_rating,
        gram_width=0,
        panel_starts=np.empty(0, np.int64),
        gram_size=0,
        gram_integers=np.empty(0, np.int32),
        gram_floats=np.empty(0),
        tail_values=link_values.by_link,
        factors=factor_table,
        column_factors_from=0 if fields_read & column_degrees else 1,
        column_factors_to=len(set(column_factors)),
        stride=factor_table.shape[1],
        measure_count=len(specs),
        measures=measures,
        constants=np.array([_make_constants(network, spec, score_spec.controls, has_counts) for spec in specs], float),
        class_count=len(min_overlaps.table) if min_overlaps else 0,
        min_overlaps=np.ascontiguousarray(min_overlaps.table if min_overlaps else (), np.int32),
    )


def make_workspace(scoring: ScoringTables, workers: int, dtype: str) -> RowWorkspace:
    """Return zeroed working rows for this many workers, and scores of this type."""
    layout = _workspace_layout(scoring, dtype)
    return RowWorkspace(*(aligned_zeros(workers * size, row_dtype) for size, row_dtype in layout))


def workspace_bytes(scoring: ScoringTables, dtype: str) -> int:
    """Return the size of one worker's working rows."""
    return sum(size * np.dtype(row_dtype).itemsize for size, row_dtype in _workspace_layout(scoring, dtype))


def _workspace_layout(scoring: ScoringTables, dtype: str) -> RowWorkspace:
    """Return the size and the type of each array of one worker."""
    integers = (scoring.stride, np.int32)
    scores = (scoring.stride, dtype)
    sums = (scoring.stride * max(scoring.sum_count, 1), np.float64)  # formula loops load a sum that they may not use
    return RowWorkspace(
        counts=integers,
        sums=sums,
        interleaved=(scoring.stride * scoring.slot_count, np.float64),
        columns=integers,
        touched=integers,
        packed_counts=integers,
        packed_sums=sums,
        packed_factors=(scoring.stride * scoring.column_factors_to, np.float64),
        scores=scores,
        kept_scores=scores,
        kept_columns=integers,
        order=integers,
        scratch=integers,
        bitmap=(scoring.stride // 16, np.int64),
    )


class _LinkValues:
    """The values of each link that these sums are made of, such as the centred rating, with a row for each."""

    def __init__(self, network: Network, graph: BipartiteIndex, sums: Sequence[Sum], workers: int) -> None:
        self._graph = graph
        self._workers = workers
        used = (name for pair_sum in sums for name in (pair_sum.row_value, pair_sum.column_value) if name)
        self.names = list(dict.fromkeys(used))
        ratings = np.ascontiguousarray(network.ratings if self.names else (), np.float64)
        unrated = np.isnan(ratings)
        if "rated" in self.names and not unrated.any():
            self.names.remove("rated")  # it is 1 for every link
        if self.names == ["rating"] and not unrated.any():
            self.by_link = ratings[None]
        else:
            self.by_link = np.empty((len(self.names), graph.link_count))
            for name, row in zip(self.names, self.by_link, strict=True):
                self._fill(row, name, ratings, unrated)
        self.by_object = np.empty_like(self.by_link)
        self._summaries = np.empty((len(self.names), graph.object_count, 2))
        for rows in zip(self.by_link, self.by_object, self._summaries, strict=True):
            self._launch(indexing.order_by_object, graph.object_indptr, graph.object_links, *rows)

    def index(self, name: str) -> int:
        """Return the row of this value, or -1 if it is always 1."""
        return self.names.index(name) if name in self.names else -1

    def max_doubled_rating(self) -> int:
        """Return twice the largest rating, if all are in half steps and small enough to sum in 32 bits; else 0."""
        squares, doubled = self._summaries[self.index("rating")].max(axis=0)
        fits = doubled <= bipartite_index.TUNING.max_doubled_rating and 4 * squares <= _INT32_MAX
        return max(int(doubled), 1) if fits else 0

    def norms(self, name: str) -> Floats:
        """Return the norm of each object's values, by rank."""
        return np.sqrt(self._summaries[self.index(name), self._graph.object_at, 0])

    def _fill(self, row: Floats, name: str, ratings: Floats, unrated: NDArray[np.bool_]) -> None:
        graph = self._graph
        if name == "rating":
            row[:] = ratings
            row[unrated] = 0
        elif name == "rated":
            row[:] = ~unrated
        elif name == "centred":
            self._launch(indexing.centre_ratings, graph.object_indptr, graph.object_links, ratings, row)
        elif name == "squared":
            np.square(self.by_link[self.index("centred")], out=row)
        else:  # adjusted
            self._launch(indexing.centre_ratings, graph.user_indptr, np.arange(len(row), dtype=np.int32), ratings, row)

    def _launch(self, kernel: Kernel, indptr: NDArray[np.int64], *arrays: NDArray[Any]) -> None:
        launch(kernel, self._workers, split_evenly(indptr, self._workers), indptr, *arrays)


def _make_sum_tables(sums: list[Sum], link_values: _LinkValues, max_degree: int) -> tuple[NDArray[np.int64], Floats]:
    """Return `sum_parts` and `user_weights`."""
    weights = list(dict.fromkeys((pair_sum.power, pair_sum.of_log) for pair_sum in sums if pair_sum.power))
    degrees = np.arange(max_degree + 1.0).clip(1)
    user_weights = np.zeros((len(weights), len(degrees)))
    for (power, of_log), row in zip(weights, user_weights, strict=True):
        _write_inverse_power(np.log(degrees) if of_log else degrees, power, row)
    sum_parts = np.empty((len(sums), arguments.SUM_FIELDS), np.int64)
    for fields, pair_sum in zip(sum_parts, sums, strict=True):
        mirror = pair_sum._replace(row_value=pair_sum.column_value, column_value=pair_sum.row_value)
        fields[arguments.WEIGHT] = weights.index((pair_sum.power, pair_sum.of_log)) if pair_sum.power else -1
        fields[arguments.ROW_VALUE] = link_values.index(pair_sum.row_value)
        fields[arguments.COLUMN_VALUE] = link_values.index(pair_sum.column_value)
        fields[arguments.MIRROR] = sums.index(mirror)
    return sum_parts, user_weights


def _assign_slots(column_values: list[str], stored_values: list[str]) -> list[int]:
    """Return the sum in each slot of the interleaved accumulators, or nothing if the sums are too few or too many.

    `column_values` names each sum's column value. One that is not among `stored_values` is always 1.
    """
    plain = [index for index, name in enumerate(column_values) if name not in stored_values]
    squared = [index for index, name in enumerate(column_values) if name == "squared"]
    valued = [index for index in range(len(column_values)) if index not in plain + squared]
    if len(column_values) < 2 or len(plain) > WEIGHT_SLOTS or len(valued) > 3:
        return []
    slots = _pad(plain, WEIGHT_SLOTS, -1)
    if valued:
        # The kernel squares the values of the second slot for the last, so centred ratings must go there.
        valued.sort(key=lambda index: column_values[index] != "centred")
        second, first, third = _pad(valued, 3, -1)
        slots += [first, second, third, *_pad(squared, 1, -1)]
    return slots


def _pad(values: Sequence[Any], length: int, filler: Any) -> list[Any]:
    return [*values, *[filler] * length][:length]


def _fields_read(spec: MeasureSpec, dtype: str) -> tuple[str, ...]:
    """Return the names that the measure's formula uses, among which are the fields of `Pair` that it reads."""
    return tuple(choose_formula(spec.measure, dtype).__code__.co_names)


def _choose_factors(spec: MeasureSpec, score_spec: ScoreSpec) -> tuple[Factor, Factor]:
    """Return the factors of the row and of the column. The degree stands in for one that the formula does not read."""
    fields = _fields_read(spec, score_spec.dtype)
    power_a, power_b = spec.measure.powers(*spec.parameters) if spec.measure.powers else (0, 0)
    factor_a = (spec.measure.size, float(power_a)) if "fa" in fields else _DEGREE
    factor_b = (spec.measure.size, float(power_b)) if "fb" in fields else _DEGREE
    return (factor_b, factor_a) if score_spec.transposed else (factor_a, factor_b)


def _make_factor_table(
    factors: list[Factor], graph: BipartiteIndex, link_values: _LinkValues, score_spec: ScoreSpec
) -> Floats:
    """Return a row for each factor, by rank, as long as a workspace row."""
    # The last 16 keep the rows from falling into the same sets of the processor's cache.
    stride = round_up_to_blocks(graph.object_count) + 2 * PADDING + 16
    table = aligned_zeros(len(factors) * stride, np.float64).reshape(-1, stride)
    degrees = np.diff(graph.object_indptr)[graph.object_at].astype(np.float64)
    for (size, power), row in zip(factors, table[:, : graph.object_count], strict=True):
        if score_spec.min_overlaps and size == "class":
            row[:] = score_spec.min_overlaps.classes[graph.object_at]
        else:
            _write_inverse_power(degrees if size == "degree" else link_values.norms(size), power, row)
    return table


def _write_inverse_power(sizes: Floats, power: float, out: Floats) -> None:
    """Write sizes^-power to `out`, which stays 0 for a size of 0."""
    if power == -1:
        out[:] = sizes
    else:
        np.divide(1.0, sizes**power, out=out, where=sizes > 0)


def _make_constants(network: Network, spec: MeasureSpec, controls: Controls, has_counts: bool) -> list[float]:
    """Return one measure's row of `constants`."""
    alpha, beta = _pad(spec.parameters, 2, 0.0)
    # Without counts every c reads as 0, and sums of 0 give the zeros.
    min_overlap = min(max(controls.min_overlap, 1), _INT32_MAX) if has_counts else 0
    min_score = -np.inf if controls.min_score is None else controls.min_score
    function_address = compile_user_function(spec.function)[0] if spec.function else 0
    return [network.population[0], alpha, beta, controls.shrinkage, min_overlap, min_score, function_address]
