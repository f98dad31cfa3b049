"""What sums and ranks users' scores, on either engine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions
from simcore.engine.backends import uses_numba
from simcore.options.records import Resources
from simcore_fallback import user_scoring as numpy_products
from simcore_fallback.user_scoring import ColumnBlock, RankState, ReasonState, ScoreTerms, TopNThresholds

if TYPE_CHECKING:
    from simcore.engine.numba_user_scoring import NumbaScoringBackend


@dataclass(frozen=True)
class ScoringTuning:
    """Where each path for users' scores takes over. Tests force each both ways, and the benchmark times them."""

    sweep_share: float = 0.25
    """A user's sums are read whole when they have more terms than this share of their columns, at most 1."""
    dense_speed: float = 10.0
    """How many columns of a dense row are added in the time of one sparse term; 0 for no dense rows."""
    narrow_width: int = 2**16
    """Up to this many columns, their numbers are held in 16 bits."""
    long_row: float = 500.0
    uses_per_row: float = 5.0
    """Where rows are longer, and more users add each, reasons are looked up in the listed objects' columns."""
    least_room: int = 4_000_000
    """Bytes that a panel may take whatever the budget."""


SCORING_TUNING = ScoringTuning()


class ScoringBackend(Protocol):
    """fallback/products.py says what each does."""

    def rank_users(self, product: ScoreTerms, found: RankState) -> None: ...
    def explain_by_rows(self, had: Csr, panel: ColumnBlock, found: ReasonState) -> None: ...
    def explain_by_columns(
        self, had: Csr, columns: ColumnBlock, targets: Positions, listings: Csr, found: ReasonState
    ) -> None: ...
    def join_rows(self, one: Csr, other: Csr, either: bool) -> tuple[Csr, NDArray[Any]]: ...
    def find_nth_smallest(self, rows: Csr, counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
    def hash_pairs(
        self, key: NDArray[Any], objects: Positions, block: Csr, by_target: bool, as_ties: bool
    ) -> NDArray[Any]: ...
    def split_by_level(
        self, sources: Positions, block: Csr, priorities: NDArray[Any], limits: TopNThresholds, grades: int
    ) -> Csr: ...


def make_scoring_backend(width: int, resources: Resources) -> ScoringBackend:
    """For rows of at most `width` columns. It has a workspace, so each caller needs its own."""
    if uses_numba(resources):
        from simcore.engine.numba_user_scoring import NumbaScoringBackend

        return NumbaScoringBackend(width, resources, min(1.0, SCORING_TUNING.sweep_share))
    return numpy_products


def kernels_of(products: ScoringBackend) -> "NumbaScoringBackend | None":
    """Dense tiles, and both rankings of a user at once, are short cuts that only the kernels have."""
    return None if products is numpy_products else cast("NumbaScoringBackend", products)


def column_type(width: int) -> type[np.uint16 | np.int32]:
    return np.uint16 if width <= SCORING_TUNING.narrow_width else np.int32


def dense_cost(links: float, rows: int, users: int, width: int) -> float:
    """Of users' scores from dense rows, counted in sparse terms. Each row and each user's sums must be laid out."""
    if not SCORING_TUNING.dense_speed:
        return np.inf
    return (links + 40 * (rows + users)) * width / SCORING_TUNING.dense_speed
