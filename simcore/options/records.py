"""Options that several jobs share, as small frozen records. The command line makes flags of their fields."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from simcore.options.checks import check_number, check_whole, check_word
from simcore.options.sizes import parse_size


def option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True, kw_only=True)
class Controls:
    """What changes the scores of every measure in a run. All act before a top-k cut."""

    weighting: Literal["none", "tfidf", "bm25"] = option(
        "none", "Replace the ratings by these weights, for the measures that use ratings."
    )
    shrinkage: float = option(0.0, "h, to multiply each score by c / (c + h).")
    min_overlap: int = option(0, "Score only pairs with at least this many shared users.")
    min_score: float | None = option(None, "Keep only scores of at least this.")

    def __post_init__(self) -> None:
        check_word("--weighting", self.weighting, ("none", "tfidf", "bm25"))
        check_number("--shrinkage", self.shrinkage, 0, 1e9)
        check_whole("--min-overlap", self.min_overlap, 0)
        if self.min_score is not None:
            check_number("--min-score", self.min_score, -1e38, 1e38)

    @property
    def use_overlap(self) -> bool:
        """Whether scores depend on c whatever the measure, which makes even `pa` zero where c = 0."""
        return self.shrinkage > 0 or self.min_overlap > 0


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where a job runs and what it may use. Memory and threads change no bit of a result."""

    memory: str | int = option("1GB", "Working memory, beyond the network itself.")
    threads: int | None = option(None, "Threads to use; by default, one for each core.")
    engine: Literal["numba", "numpy"] = option("numba", "numpy is slower, and needs no Numba.")

    def __post_init__(self) -> None:
        parse_size(self.memory, "--memory")
        if self.threads is not None:
            check_whole("--threads", self.threads)
        check_word("--engine", self.engine, ("numba", "numpy"))

    @property
    def budget(self) -> int:
        return parse_size(self.memory, "--memory")

    def share(self, parts: int) -> "Resources":
        """The same, with one of this many equal parts of the memory."""
        return replace(self, memory=max(1, self.budget // parts))

    @property
    def thread_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(int(self.threads or cores or 1), 1024)
