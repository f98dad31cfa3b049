"""What a run says about itself: notes, warnings that a job is long, and progress.

The command line prints every note. Python callers configure the logger `simcore`.
"""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from simcore.errors import flags_to_keywords

LONG_SECONDS = 90.0
"""A job that will take this long says so."""
LINE_SECONDS = 30.0
"""The shortest time between two lines of progress."""
TRIAL_SECONDS, TRIAL_STEPS = 10.0, 3
"""What a job must run, beyond its first step, before its own speed is believed."""

_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
_untimed_seconds = 0.0

log = logging.getLogger("simcore")


def _rewrite_flags(record: logging.LogRecord) -> bool:
    """Make a note name options as Python does. The command line prints the original, from `with_flags`."""
    vars(record).update(with_flags=record.getMessage(), msg=flags_to_keywords(record.getMessage()), args=())
    return True


log.addFilter(_rewrite_flags)


def warn_if_long(title: str, seconds: float, cheaper: str = "") -> bool:
    """Warn if a job will take minutes, and return whether it did.

    `cheaper` is a sentence that names the option which would shorten the job.
    """
    if seconds >= LONG_SECONDS:
        log.warning(f"{title} will take about {_format_duration(seconds)}. {cheaper}".rstrip())
    return seconds >= LONG_SECONDS


@contextmanager
def progress(
    title: str, total: float, *, seconds: float = 0.0, cheaper: str = ""
) -> Iterator[Callable[[float], object]]:
    """Yield a function to call with each amount of work done. A terminal gets a bar, and a log an occasional line.

    `seconds` is the expected time, for `warn_if_long`. A job that proves much longer warns from its own speed.
    """
    announced = seconds if warn_if_long(title, seconds, cheaper) else 0.0
    timer = _Timer(total)
    next_line = LINE_SECONDS
    bar = None

    def advance(amount: float) -> None:
        nonlocal announced, next_line
        elapsed, left = timer.advance(amount)
        if left > 3 * announced and warn_if_long(title, elapsed + left, cheaper):
            announced = elapsed + left
        if bar is not None:
            bar.update(amount)
        elif elapsed >= next_line and left:
            next_line = elapsed + max(LINE_SECONDS, elapsed / 10)
            times = f"{_format_duration(elapsed)}, about {_format_duration(left)} left"
            log.info(f"{title}: {timer.done / total:.0%} done in {times}.")

    with ExitStack() as stack:
        if log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            bar = tqdm(desc=title, total=total or 1, bar_format=_BAR_FORMAT, leave=False, delay=0.5, smoothing=0)
            stack.enter_context(bar)
        yield advance


@contextmanager
def untimed() -> Iterator[None]:
    """Leave the enclosed time out of estimates. It is for time that says nothing of a job's speed, as compiling."""
    global _untimed_seconds
    started = time.monotonic()
    yield
    _untimed_seconds += time.monotonic() - started


class _Timer:
    """Estimates the time that a job has left from its speed so far."""

    def __init__(self, total: float) -> None:
        self.done = 0.0
        self._total = total
        self._steps = 0
        self._started = time.monotonic() - _untimed_seconds
        self._first_seconds = self._first_work = 0.0

    def advance(self, amount: float) -> tuple[float, float]:
        """Return the seconds elapsed, and those left or 0 if it is too early to tell."""
        elapsed = time.monotonic() - _untimed_seconds - self._started
        self.done += amount
        self._steps += 1
        if self._steps == 1:  # the first step may compile kernels, so it does not count
            self._first_seconds, self._first_work = elapsed, self.done
        seconds, work = elapsed - self._first_seconds, self.done - self._first_work
        if self._steps <= TRIAL_STEPS or seconds < TRIAL_SECONDS:
            if elapsed < LONG_SECONDS:
                return elapsed, 0.0
            seconds, work = elapsed, self.done
        return elapsed, seconds * max(self._total - self.done, 0) / work if work else 0.0


def _format_duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
