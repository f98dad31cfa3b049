"""The records of arrays that the row kernels are given, and the terms that they use.

Inside a kernel every array here is a pointer, and a table lies row after row.

- An object's *rank* is its position in the order of falling degree. Accumulators are indexed by rank, which keeps
  the popular objects together in the cache. A *column* is an object's position in the network's own order.
- A *sum* is Σ weight(k_u) · x(u,a) · y(u,b) over the users whom a and b share (`catalog.measures.Sum`). The *count*
  is their number, c. An *update* adds one user's term to one pair.
- A row with many updates is accumulated *densely*, and then all ranks are read. Any other row is accumulated
  *sparsely*: the ranks that it touches are noted, and their sums are *packed* into consecutive positions.
- The *head* is the most popular ranks, which bit rows or the Gram cache cover. A user's *tail* is the links to all
  other ranks, which must still be walked.
"""

from typing import Any, NamedTuple

Array = Any

HEAD_BLOCK = 256
"""The head grows by this many ranks: the bits in a vector of eight 32-bit words."""
AHEAD = 16
"""How far kernels look ahead in the objects' lists, which are padded by as much."""
PADDING = 64
"""Spare elements after each workspace row, so that vector loops need no scalar remainder."""

# The fields of a row of ScoringTables.sum_parts. WEIGHT is a row of `user_weights`; ROW_VALUE and COLUMN_VALUE are
# rows of `link_values`; -1 stands for the factor 1. MIRROR is the sum that gives the same for the pair (b, a).
WEIGHT, ROW_VALUE, COLUMN_VALUE, MIRROR = range(4)
SUM_FIELDS = 4
# The fields of a row of ScoringTables.measures: the addresses of the loops for s(a,b) and s(b,a), the measure's
# three sums, and its two rows of `factors`.
SCORER, MIRROR_SCORER, TOTAL, SECOND, THIRD, ROW_FACTOR, COLUMN_FACTOR = range(7)
MEASURE_FIELDS = 7
# The fields of a row of ScoringTables.constants.
USER_COUNT, ALPHA, BETA, SHRINKAGE, MIN_OVERLAP, MIN_SCORE, OWN_FUNCTION = range(7)
CONSTANT_FIELDS = 7
# Interleaved accumulators have four slots for sums without a column value. Four more may follow: three for sums
# with one, and a last for the sum whose column values are the squares of the second of those.
WEIGHT_SLOTS, ALL_SLOTS = 4, 8


class BipartiteIndex(NamedTuple):
    """A network's links in CSR form, both by user and by object. A link's number is its position by user."""

    user_indptr: Array
    """Where each user's links start."""
    link_objects: Array
    """The object of each link."""
    link_ranks: Array
    """The rank of that object."""
    object_indptr: Array
    """Where each object's list starts in the next two arrays."""
    object_users: Array
    """Each object's users, ascending."""
    object_links: Array
    """The numbers of those links. It is empty unless ratings or `lower_only` need it."""
    rank_of: Array
    """The rank of each object."""
    object_at: Array
    """The object at each rank."""
    row_updates: Array
    """For each object, Σ k_u over its users: the updates that its row takes."""
    dense_threshold: int
    """A row with more updates is accumulated densely. It is at most the length of a workspace row."""
    object_count: int
    user_count: int
    link_count: int
    max_user_degree: int
    linked_count: int
    """Ranks from here on have no link."""
    candidate_count: int
    """Only ranks below this can be neighbors. Objects that may not be columns are ranked after them."""
    lower_only: bool
    """Whether a row stops before its own column. Ranks then equal columns."""
    head_blocks: int
    """The bit rows cover this many times HEAD_BLOCK ranks."""
    head_bits: Array
    """A bit row for each user, with a bit for each link to the head; and then a row of zeros."""
    tail_ranks: Array
    """The ranks in each user's tail, from `user_indptr[user]` up to `tail_stops[user]`."""
    tail_stops: Array


class ScoringTables(NamedTuple):
    """The sums to accumulate, and how each measure is made from them."""

    has_counts: bool
    """Whether c is accumulated. If not, there is exactly one sum."""
    sum_count: int
    sum_parts: Array
    """A row of SUM_FIELDS for each sum."""
    user_weights: Array
    """A row for each weight, by the user's degree from 0 to `max_user_degree`."""
    link_values: Array
    """A row for each value that links carry, such as the rating, by link."""
    values_by_object: Array
    """The same values in the order of `object_users`."""
    slot_count: int
    """The slots of one rank's interleaved accumulators, or 0 if sums are never interleaved."""
    slot_sums: Array
    """The sum in each slot, or -1."""
    interleaves_sparse: bool
    """Whether sparse rows interleave their sums."""
    interleave_threshold: float
    """A dense row interleaves its sums if it has more updates than this."""
    integer_sum: int
    """The sum of products of ratings, if the Gram cache can hold it in integers (ratings in half steps); else -1."""
    max_doubled_rating: int
    """Twice the largest of those ratings."""
    gram_width: int
    """Pairs with a rank below this are read from the Gram cache. It is 0 without one."""
    panel_starts: Array
    """For each panel of the Gram cache, where the row of rank 0 would lie."""
    gram_size: int
    """The cells that the Gram cache has for one sum."""
    gram_integers: Array
    """The cached counts, and then the cached `integer_sum`."""
    gram_floats: Array
    """The other cached sums, `gram_size` apart."""
    tail_values: Array
    """With a Gram cache, `link_values` in the order of `tail_ranks`."""
    factors: Array
    """Rows of `stride` values by rank, such as k^-0.5. The first row holds the degrees."""
    column_factors_from: int
    column_factors_to: int
    """The rows of `factors` that formulas read for the column b."""
    stride: int
    """The length of a row of `factors`, and of a workspace row."""
    measure_count: int
    measures: Array
    """A row of MEASURE_FIELDS for each measure."""
    constants: Array
    """A row of CONSTANT_FIELDS for each measure."""
    class_count: int
    """With --fdr, the number of distinct degrees; else 0. Each rank's class is then the last column factor."""
    min_overlaps: Array
    """The c that a pair needs, by its two classes."""


class RowWorkspace(NamedTuple):
    """Working rows of `stride` elements for each worker. Kernels leave the first three and `bitmap` all zero."""

    counts: Array
    """c by rank."""
    sums: Array
    """A row by rank for each sum."""
    interleaved: Array
    """`slot_count` sums for each rank, side by side."""
    columns: Array
    """The row's columns, ascending."""
    touched: Array
    """The ranks that the row touched."""
    packed_counts: Array
    packed_sums: Array
    packed_factors: Array
    """The counts, sums and column factors of the ranks to be scored, at consecutive positions."""
    scores: Array
    """One measure's scores: by rank in a dense row, and otherwise at the packed positions."""
    kept_scores: Array
    kept_columns: Array
    """The top k of those, and their columns."""
    order: Array
    scratch: Array
    """Integers whose meaning each function gives."""
    bitmap: Array
    """A bit for each column, and after those a bit for each word of them that is in use."""
