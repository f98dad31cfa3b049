"""What a run says about itself. The command line prints every note; Python callers configure logging."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from simcore.errors import in_python

log = logging.getLogger("simcore")


def _with_keywords(record: logging.LogRecord) -> bool:
    """Notes name options as errors do. The command line prints `with_flags`."""
    vars(record).update(with_flags=record.getMessage(), msg=in_python(record.getMessage()), args=())
    return True


log.addFilter(_with_keywords)


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float], object]]:
    """Gives a function to call with each amount of work done. On a terminal, a bar shows the time left."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    with tqdm(desc=title, total=max(total, 1), bar_format=layout, leave=False, delay=0.5, smoothing=0) as bar:
        yield bar.update
