"""What a run says about itself. The command line prints every note; Python callers configure logging."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from simcore.errors import in_python

LONG_SECONDS = 90.0
"""A job that will take this long says so."""
LINE_SECONDS = 30.0
"""The least time between two lines of progress."""
TRIAL_SECONDS = 5.0
"""How long a job runs before its own pace is believed."""

log = logging.getLogger("simcore")


def _with_keywords(record: logging.LogRecord) -> bool:
    """Notes name options as errors do. The command line prints `with_flags`."""
    vars(record).update(with_flags=record.getMessage(), msg=in_python(record.getMessage()), args=())
    return True


log.addFilter(_with_keywords)


def forecast(title: str, seconds: float, cheaper: str = "") -> bool:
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

    `seconds` is the expected time, for a `forecast`. A job that proves longer gets one from its own pace.
    """
    foretold = forecast(title, seconds, cheaper)
    started, done, next_line, bar = time.monotonic(), 0.0, LINE_SECONDS, None

    def advance(amount: float) -> None:
        nonlocal done, foretold, next_line
        done += amount
        gone = time.monotonic() - started
        left = gone * max(total - done, 0) / done if done else 0.0
        if not foretold and gone >= TRIAL_SECONDS:
            foretold = forecast(title, left, cheaper)
        if bar is not None:
            bar.update(amount)
        elif gone >= next_line and left:
            next_line = gone + max(LINE_SECONDS, gone / 10)
            log.info(f"{title}: {done / total:.0%} done in {_duration(gone)}, about {_duration(left)} left.")

    with ExitStack() as stack:
        if log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
            bar = stack.enter_context(
                tqdm(desc=title, total=total or 1, bar_format=layout, leave=False, delay=0.5, smoothing=0)
            )
        yield advance


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
