"""What an engine is asked for, and what it gives back for given pairs."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.options.records import Controls


class MinOverlaps(NamedTuple):
    """A pair scores 0 where c < table[classes[a], classes[b]]. Objects of one degree are in one class."""

    classes: NDArray[np.int32]
    table: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class ScoreSpec:
    """All that decides a score, besides the network."""

    specs: tuple[MeasureSpec, ...]
    controls: Controls = field(default_factory=Controls)
    dtype: str = "float64"
    candidates: NDArray[np.bool_] | None = None
    """The objects that may be columns."""
    transposed: bool = False
    """Row a then holds s(b, a)."""
    min_overlaps: MinOverlaps | None = None

    @property
    def uses_overlap(self) -> bool:
        """Whether scores depend on c whatever the measure."""
        return self.controls.use_overlap or self.min_overlaps is not None

    @property
    def keys(self) -> list[str]:
        return [spec.key for spec in self.specs]

    @property
    def shifted(self) -> list[str]:
        """The measures whose μ and σ cannot be compared with the others'."""
        return [spec.key for spec in self.specs if spec.measure.shift]

    @property
    def fingerprint(self) -> object:
        return [spec.fingerprint for spec in self.specs], self.controls

    def is_dense(self, spec: MeasureSpec) -> bool:
        """Whether this measure scores pairs that share no user."""
        return spec.measure.is_dense and not self.uses_overlap

    def needs_shared_user(self, spec: MeasureSpec) -> bool:
        """Whether its rows come from walking the users' lists."""
        return not (self.is_dense(spec) or spec.measure.is_ease)


class PairScores(NamedTuple):
    """One measure on some pairs, which lie in candidate columns."""

    values: NDArray[Any]
    overlaps: NDArray[np.int32]
    inside: NDArray[np.bool_]
    """Whether each pair is in its row's top k."""
    totals: NDArray[np.float64]
    """Σ s and Σ |s| for each whole row."""
