"""What a run says about itself. The command line prints every note; Python callers configure logging."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from simcore.errors import flags_to_keywords

LONG_SECONDS = 90.0
"""A job that will take this long says so."""
LINE_SECONDS = 30.0
"""The least time between two lines of progress."""
TRIAL_SECONDS, TRIAL_STEPS = 10.0, 3
"""What a job must run, beyond its first step, before its own pace is believed."""

log = logging.getLogger("simcore")


def _with_keywords(record: logging.LogRecord) -> bool:
    """Notes name options as errors do. The command line prints `with_flags`."""
    vars(record).update(with_flags=record.getMessage(), msg=flags_to_keywords(record.getMessage()), args=())
    return True


log.addFilter(_with_keywords)


def warn_if_long(title: str, seconds: float, cheaper: str = "") -> bool:
    """Says so if a job will take minutes, and returns whether it did. It is a warning, so Python shows it too.

    `cheaper` is a sentence that names the option which would shorten the job.
    """
    if seconds >= LONG_SECONDS:
        log.warning(f"{title} will take about {_duration(seconds)}. {cheaper}".rstrip())
    return seconds >= LONG_SECONDS


@contextmanager
def progress(
    title: str, total: float, *, seconds: float = 0.0, cheaper: str = ""
) -> Iterator[Callable[[float], object]]:
    """Gives a function to call with each amount of work done. A terminal gets a bar, and a log an occasional line.

    `seconds` is the expected time, for a `forecast`. A job that proves much longer gets one from its own pace.
    """
    foretold = seconds if warn_if_long(title, seconds, cheaper) else 0.0
    pace, next_line, bar = _Pace(total), LINE_SECONDS, None

    def advance(amount: float) -> None:
        nonlocal foretold, next_line
        gone, left = pace.after(amount)
        if left > 3 * foretold and warn_if_long(title, gone + left, cheaper):
            foretold = gone + left
        if bar is not None:
            bar.update(amount)
        elif gone >= next_line and left:
            next_line = gone + max(LINE_SECONDS, gone / 10)
            log.info(f"{title}: {pace.done / total:.0%} done in {_duration(gone)}, about {_duration(left)} left.")

    with ExitStack() as stack:
        if log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
            bar = stack.enter_context(
                tqdm(desc=title, total=total or 1, bar_format=layout, leave=False, delay=0.5, smoothing=0)
            )
        yield advance


@contextmanager
def untimed() -> Iterator[None]:
    """For time that says nothing of a job's pace, such as compiling."""
    global _set_aside
    started = time.monotonic()
    yield
    _set_aside += time.monotonic() - started


def _clock() -> float:
    return time.monotonic() - _set_aside


_set_aside = 0.0


class _Pace:
    def __init__(self, total: float) -> None:
        self.total, self.done, self._steps = total, 0.0, 0
        self._started = _clock()
        self._first = 0.0, 0.0

    def after(self, amount: float) -> tuple[float, float]:
        """The seconds gone, and those left or 0 if it is too early to tell. The first step may compile kernels."""
        gone = _clock() - self._started
        self.done, self._steps = self.done + amount, self._steps + 1
        if self._steps == 1:
            self._first = gone, self.done
        seconds, work = gone - self._first[0], self.done - self._first[1]
        if self._steps <= TRIAL_STEPS or seconds < TRIAL_SECONDS:
            seconds, work = gone if gone >= LONG_SECONDS else 0.0, self.done
        return gone, seconds * max(self.total - self.done, 0) / work if work else 0.0


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
