"""What the row kernels are given. Inside a kernel every array here is a pointer; tables are row by row."""

from typing import Any, NamedTuple

Array = Any

HEAD_BLOCK = 256
"""Columns in one set of eight 32-bit lanes."""
AHEAD = 16
"""How far kernels look ahead in the objects' lists, which are padded by as much."""
LARGEST_SORTED_DEGREE = 65_000
"""Ranks follow falling degree from here down. The few larger objects come first, in any order."""
PADDING = 64
"""Spare elements after each work row, so that vector loops need no scalar tail."""

# Columns of Scoring.sums: rows of Scoring.user_weights and Scoring.link_values, or -1 for "1"; and the sum that
# gives the same for the pair turned round.
WEIGHT, OWN, OTHER, MIRROR = range(4)
SUM_FIELDS = 4
# A record has four places for sums of weights alone. Three more may follow for sums with the column's values, and
# a last one whose values are the squares of the second's.
PLAIN_RECORD, RECORD = 4, 8
# Columns of Scoring.measures: two scorers' addresses, the first of three sums, and rows of Scoring.factors.
SCORER, MIRROR_SCORER, TOTAL, SECOND, THIRD, ROW_FACTOR, COLUMN_FACTOR = range(7)
MEASURE_FIELDS = 7
# Columns of Scoring.constants.
USER_COUNT, ALPHA, BETA, SHRINKAGE, MIN_OVERLAP, MIN_SCORE, OWN_FUNCTION = range(7)
CONSTANT_FIELDS = 7


class BipartiteIndex(NamedTuple):
    """Both directions of a network. Accumulators are indexed by rank, which puts popular objects together."""

    user_starts: Array
    link_objects: Array
    link_ranks: Array
    object_starts: Array
    object_users: Array
    object_links: Array
    """Where each of an object's links is in the users' lists."""
    rank_of: Array
    object_at: Array
    work: Array
    """Σ k_u over each object's users: the pair updates that its row takes."""
    sweep_work: int
    """A row with more work than this sweeps every column; one with less lists those it touches.

    It is at most the length of a work row.
    """
    object_count: int
    user_count: int
    link_count: int
    longest_list: int
    linked_count: int
    """Ranks from here on have no link."""
    width: int
    """Only ranks below this can be neighbours."""
    lower_only: bool
    """Whether a row stops before its own column. Ranks are then positions."""
    head_blocks: int
    head_bits: Array
    """Each user's links to the first head_blocks * HEAD_BLOCK ranks, then a row of zeros."""
    tail_ranks: Array
    """Each user's links beyond the bits, or beyond the triangle, from user_starts[u] to tail_stops[u]."""
    tail_stops: Array


class ScoringTables(NamedTuple):
    """The sums to gather, and how each measure is made from them."""

    counted: bool
    """Whether c is gathered. If not, there is just one sum."""
    sum_count: int
    sums: Array
    user_weights: Array
    """By the user's degree, from 0 to the longest list."""
    link_values: Array
    place_values: Array
    """The same in the order of the objects' lists."""
    record_size: int
    """The places of a rank's record, if the sums are added side by side; else 0."""
    record_sums: Array
    """The sum in each of those places, or -1."""
    listed_records: bool
    """Whether rows whose ranks are listed use the records."""
    record_work: float
    """A swept row does if it has more work than this."""
    star_sum: int
    """The sum of products of ratings, if all are in half steps and its integers cannot overflow; else -1."""
    most_stars: int
    """Twice the largest of those ratings."""
    triangle_width: int
    """Pairs with a rank below this are read from the triangle."""
    band_starts: Array
    """Where the row of rank 0 would be in each of its bands."""
    plane_size: int
    integer_planes: Array
    """The counts, and then the star sum."""
    float_planes: Array
    tail_values: Array
    """With a triangle, the values of `Graph.tail_ranks`."""
    factors: Array
    """Values of each rank, in rows of `stride`. The first row holds the degrees."""
    column_factors_from: int
    column_factors_to: int
    """The rows of `factors` that formulas read for column b."""
    stride: int
    measure_count: int
    measures: Array
    constants: Array
    class_count: int
    least_overlaps: Array
    """With classes of objects, the c that a pair needs, by its two classes. They are in the last column factor."""


class RowWorkspace(NamedTuple):
    """Each worker's own rows, of `Scoring.stride` places. Kernels leave the first three and `marks` zero."""

    counts: Array
    sums: Array
    records: Array
    columns: Array
    listed: Array
    listed_counts: Array
    listed_sums: Array
    listed_factors: Array
    scores: Array
    kept_scores: Array
    kept_columns: Array
    order: Array
    spare: Array
    marks: Array
