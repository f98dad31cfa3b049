"""What merging would otherwise lose of a log, and a split by time needs."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Duplicates = Literal["merge", "sum", "max", "error"]


@dataclass(frozen=True, eq=False)
class Repeats:
    """The rows of the pairs that have several, and the rules that made links of them.

    Every other link is its own single row, so a log with few repeats pays little.
    In a one-mode network a row runs from the earlier node to the later.
    """

    users: NDArray[np.int32]
    objects: NDArray[np.int32]
    times: NDArray[np.float64]
    ratings: NDArray[np.float64] | None
    duplicates: Duplicates
    min_rating: float | None = None

    def keys(self) -> NDArray[np.int64]:
        return self.users.astype(np.int64) << 32 | self.objects

    def keeping(self, kept: NDArray[np.bool_]) -> "Repeats":
        return replace(
            self,
            users=self.users[kept],
            objects=self.objects[kept],
            times=self.times[kept],
            ratings=None if self.ratings is None else self.ratings[kept],
        )

    def digest(self) -> bytes:
        """The same for any order of the rows."""
        columns = [self.keys(), self.times, *([] if self.ratings is None else [self.ratings])]
        order = np.lexsort(columns)
        rules = f"{self.duplicates} {self.min_rating}".encode()
        return hashlib.sha256(b"".join([rules, *(column[order].tobytes() for column in columns)])).digest()
