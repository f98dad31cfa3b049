"""One round of a reshuffle that keeps every degree.

Links are paired, and each is offered its partner's object. A link is free if its own object and the offered one each
occur just once among all that its user has or is offered. Two free partners swap. The swaps leave every link as free
as it was, so the same round would undo itself: no network is more likely to come out than another.
"""

import numpy as np

from .formulas import Values


def partners_of(count: int, mirrors: Values) -> Values:
    """Pairs the places below `count`. They fill a table with a column for each mirror, and each column is reflected."""
    lines, columns = np.divmod(np.arange(count, dtype=np.int32), np.int32(len(mirrors)))
    return (mirrors.astype(np.int32)[columns] - lines) % heights(count, len(mirrors))[columns] * len(mirrors) + columns


def heights(count: int, width: int) -> Values:
    return (count // width + (np.arange(width) < count % width)).astype(np.int32)


def free_links(user_starts: Values, objects: Values, offers: Values) -> Values:
    users = np.repeat(np.arange(len(user_starts) - 1), np.diff(user_starts)) << 32
    _, kinds, counts = np.unique(np.append(users | objects, users | offers), return_inverse=True, return_counts=True)
    return (counts[kinds] == 1).reshape(2, -1).all(axis=0)
