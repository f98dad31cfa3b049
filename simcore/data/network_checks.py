"""What a network's arrays must be like. The kernels read them through raw pointers, and check no bounds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore.data.ids import Ids
from simcore.errors import InputError, shortened

# Within this range the sums of squares in `cos` and `pc`, and their products, fit a float64.
SMALLEST_RATING = 1e-50
LARGEST_RATING = 1e50
RANGE = f"A rating must be 0, or from {SMALLEST_RATING:g} to {LARGEST_RATING:g} in size"


def out_of_range(values: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """NaN, a missing rating, is in range."""
    sizes = np.abs(values, dtype=np.float64)
    return (sizes > LARGEST_RATING) | ((sizes < SMALLEST_RATING) & (sizes > 0))


def checked_ids(given: Iterable[Any], name: str, distinct: bool = True) -> Ids:
    if isinstance(given, Ids):
        return given
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise _fault(f"{name} is {shortened(given)}", "Give a list")
    values = list(given)
    ids = Ids.of(map(str, values), as_text=any(isinstance(value, str) for value in values))
    if distinct and ("" in ids or len(ids.positions) < len(ids)):
        bad = next(text for position, text in enumerate(ids) if not text or ids.positions[text] != position)
        raise _fault(f"{name} has {f'the id {shortened(bad)} twice' if bad else 'an empty id'}", "Give each its own")
    return ids


def checked_links(
    user_starts: ArrayLike, link_objects: ArrayLike, users: int, objects: int, one_mode: bool
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Copies, so that nothing changes them once they are checked."""
    targets = _vector(link_objects, "link_objects", "iu")
    starts = _vector(user_starts, "user_starts", "iu", users + 1).astype(np.int64)
    if starts[0] != 0 or starts[-1] != len(targets) or np.any(starts[1:] < starts[:-1]):
        raise _fault(f"user_starts is {shortened(starts)}", f"It must rise from 0 to {len(targets):,}, the link count")
    if len(targets) and not 0 <= targets.min() <= targets.max() < objects:
        link = np.argmax((targets < 0) | (targets >= objects))
        raise _fault(f"link_objects[{link}] is {targets[link]}", f"With {objects:,} objects it is 0 to {objects - 1:,}")
    targets = targets.astype(np.int32)
    ascending = np.ones(len(targets) + 1, np.bool_)
    np.greater(targets[1:], targets[:-1], out=ascending[1:-1])
    ascending[starts] = True
    if not ascending.all():
        raise _fault(f"link_objects[{ascending.argmin()}] is out of order", "Each user's objects must ascend")
    if one_mode:
        sources = np.repeat(np.arange(users), np.diff(starts))
        mirrored = np.sort(targets.astype(np.int64) << 32 | sources)
        if users != objects or np.any(sources == targets) or not np.array_equal(sources << 32 | targets, mirrored):
            raise _fault("one_mode is set", "Then give each link in both directions, and none from a node to itself")
    return starts, targets


def checked_values(given: ArrayLike, name: str, links: int) -> NDArray[np.floating[Any]]:
    """A copy of the ratings or the times."""
    values = _vector(given, name, "biuf", links)
    rated = name == "ratings"
    values = values.astype(np.float32 if rated and values.dtype == np.float32 else np.float64)
    if (bad := out_of_range(values) if rated else np.isinf(values)).any():
        raise _fault(f"{name}[{bad.argmax()}] is {values[bad.argmax()]}", RANGE if rated else "A time must be finite")
    return values


def check_length(name: str, found: int, needed: int) -> None:
    if found != needed:
        raise _fault(f"{name} has {found:,} values", f"It needs {needed:,}")


def _vector(given: ArrayLike, name: str, kinds: str, length: int | None = None) -> NDArray[Any]:
    try:
        values = np.asarray(given)
    except ValueError:  # ragged
        values = np.empty(())
    if values.ndim != 1 or (len(values) and values.dtype.kind not in kinds):
        raise _fault(f"{name} is {shortened(given)}", f"Give a flat array of {'whole ' * ('f' not in kinds)}numbers")
    check_length(name, len(values), len(values) if length is None else length)
    return values


def _fault(what: str, remedy: str) -> InputError:
    return InputError(f"In the Network, {what}. {remedy}. simcore.read builds one from a table or a matrix.")
