"""Options that several jobs share, as small frozen records. The command line makes flags of their fields."""

import math
import os
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cached_property
from typing import Any, Literal

from simcore.errors import format_flag
from simcore.log import log
from simcore.options.checks import check_typed, format_size, parse_size
from simcore.options.machine import usable_cores, usable_memory

BYTES_PER_THREAD = 10**9


def option(
    default: Any, help: str, *, minimum: float | None = None, maximum: float = math.inf, compare: bool = True
) -> Any:
    """Return a field of a record. Whole numbers start at 0 unless `minimum` says otherwise."""
    return field(default=default, metadata={"help": help, "range": (minimum, maximum)}, compare=compare)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A record whose fields are checked against their annotations and ranges."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = plain_value(getattr(self, each.name))
            object.__setattr__(self, each.name, value)
            check_typed(format_flag(each.name), value, each.type, *each.metadata.get("range", ()))

    @property
    def non_defaults(self) -> dict[str, Any]:
        """The options that differ from their defaults, by name."""
        values = {each: getattr(self, each.name) for each in fields(self)}
        return {each.name: value for each, value in values.items() if value != each.default}


def plain_value(value: Any) -> Any:
    """Return a path or a date as text, which a result file can record and a command can repeat."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.isoformat() if isinstance(value, date) else value


@dataclass(frozen=True, kw_only=True)
class Controls(Options):
    """What changes the scores of every measure in a run. All act before a top-k cut."""

    weighting: Literal["none", "tfidf", "bm25"] = option(
        "none", "Replace the ratings by these weights, for the measures that use ratings."
    )
    shrinkage: float = option(
        0.0, "Damp pairs with few shared users: a pair with this many keeps half of its score.", minimum=0, maximum=1e9
    )
    min_overlap: int = option(0, "Score only pairs with at least this many shared users.")
    min_score: float | None = option(None, "Keep only scores of at least this.", minimum=-1e38, maximum=1e38)

    @property
    def use_overlap(self) -> bool:
        """Whether scores depend on c whatever the measure, which makes even `pa` zero where c = 0."""
        return self.shrinkage > 0 or self.min_overlap > 0


@dataclass(frozen=True, kw_only=True)
class Resources(Options):
    """Where a job runs and what it may use. Memory and threads change no bit of a result."""

    memory: str | float | None = option(
        None, "Working memory beyond the network itself; by default 1GB a thread, up to half of the machine's."
    )
    threads: int | None = option(None, "Threads to use; by default, one for each core.", minimum=1)
    engine: Literal["numba", "numpy"] = option("numba", "numpy is slower, and needs no Numba.")

    def __post_init__(self) -> None:
        if self.memory is not None:
            parse_size(self.memory, "--memory")
        super().__post_init__()

    @property
    def budget(self) -> int:
        """--memory, in bytes."""
        if self.memory is None:
            return min(BYTES_PER_THREAD * self.thread_count, usable_memory() // 2)
        return parse_size(self.memory, "--memory")

    def count_workers(self, affordable: float) -> int:
        """Return how many threads can work, if the budget has room for this many. Say once if that holds any back."""
        workers = max(1, min(self.thread_count, int(affordable)))
        if workers < min(self.thread_count, usable_cores()) and not self.notes:
            self.notes.add("workers")
            needed = 1.01 * self.whole_budget * self.thread_count / max(affordable, 1e-9)
            log.warning(
                f"Only {workers} of the {self.thread_count} threads fit in --memory={format_size(self.whole_budget)}. "
                f"All of them would need {format_size(needed)}."
            )
        return workers

    @cached_property
    def notes(self) -> set[str]:
        """What the run has already warned of. Every share of these resources has the same set."""
        return set()

    def share(self, parts: int) -> "Resources":
        """Return the same resources with one of this many equal parts of the memory."""
        memory = max(1, self.budget // parts)
        part = _Share(memory=memory, threads=self.threads, engine=self.engine, whole=self.whole_budget)
        vars(part)["notes"] = self.notes
        return part

    @property
    def whole_budget(self) -> int:
        """What the user gave, for work that cannot be cut to fit a share."""
        return self.budget

    @property
    def thread_count(self) -> int:
        """The number of threads to use."""
        return min(int(self.threads or usable_cores()), 1024)


@dataclass(frozen=True, kw_only=True)
class _Share(Resources):
    """A part of the memory budget, which remembers the whole."""

    whole: int

    @property
    def whole_budget(self) -> int:
        return self.whole
