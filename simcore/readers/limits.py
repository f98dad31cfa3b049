"""The sizes past which an input is refused."""

from simcore.errors import InputError
from simcore.network import LARGEST_COUNT

LONGEST_ID = 4096  # bytes
LONGEST_LINE = 2**24  # bytes


def check_count(count: int, what: str) -> None:
    if count > LARGEST_COUNT:
        raise InputError(f"The input has more than {LARGEST_COUNT:,} {what}, the limit. Take a sample of it.")


def quoted(text: str) -> str:
    """A value for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
