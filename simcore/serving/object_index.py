"""From the ids in a request to positions. An id that is not known is no error here."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network_checks import LARGEST_RATING
from simcore.errors import InputError, shortened
from simcore.options.checks import check_word

Object = str | int | np.integer[Any]
By = Literal["id", "name"] | None
Objects = Iterable[Object] | Object
Weighted = Mapping[Any, float]
Mask = NDArray[np.bool_]


class History(NamedTuple):
    positions: list[int]
    """Ascending, each once."""
    weights: list[float] | None
    unknown: list[Any]
    """As they were given."""

    def within(self, computed: Mask, objects: Ids) -> "History":
        """Objects whose rows were not computed count as unknown."""
        kept = computed[self.positions].tolist()
        unknown = [objects[at] for at, is_kept in zip(self.positions, kept, strict=True) if not is_kept]
        weights = self.weights and list(compress(self.weights, kept))
        return History(list(compress(self.positions, kept)), weights, self.unknown + unknown)


class ObjectIndex:
    """Without `by`, a text is an id if it can be, and else a name that only one object has."""

    def __init__(self, objects: Ids, names: Ids | None) -> None:
        self._objects, self._names = objects, names

    def history(self, history: Objects | Weighted, by: By = None) -> History:
        if type(history) is list and by is None:
            try:  # the usual request
                return History(sorted(set(map(self._objects.positions.__getitem__, history))), None, [])
            except (KeyError, TypeError):
                pass
        given = history if type(history) is list else self.listed(history, "history", by)
        found = self._found(given, by)
        unknown = [each for each, at in zip(given, found, strict=True) if at < 0] if -1 in found else []
        if given is history or not isinstance(history, Mapping):
            return History(sorted(set(found) - {-1} if unknown else set(found)), None, unknown)
        weights: dict[int, float] = {}
        for (each, weight), position in zip(history.items(), found, strict=True):
            weights[position] = weights.get(position, 0.0) + _weight(each, weight)
        weights.pop(-1, None)
        positions = sorted(weights)
        return History(positions, [weights[position] for position in positions], unknown)

    def positions(self, objects: Objects | Mask, option: str, by: By = None) -> list[int]:
        """Those of the known objects, or of the marked ones."""
        given = self._mask_or_list(objects, option, by)
        if isinstance(given, np.ndarray):
            return np.flatnonzero(given).tolist()
        return [position for position in self._found(given, by) if position >= 0]

    def mask(self, objects: Objects | Mask, option: str, by: By = None) -> Mask:
        given = self._mask_or_list(objects, option, by)
        if isinstance(given, np.ndarray):
            return given
        marks = np.zeros(len(self._objects) + 1, np.bool_)  # the unknown land on the last
        marks[self._found(given, by)] = True
        return marks[:-1]

    def _mask_or_list(self, objects: Any, option: str, by: By) -> Mask | list[Any]:
        size = len(self._objects)
        if type(objects) is not np.ndarray and _has_labels(objects) and objects.dtype.kind == "b":
            return list(objects.index[objects].tolist())
        if getattr(objects, "dtype", None) != np.bool_:
            objects = self.listed(objects, option, by)
            if not (objects and isinstance(objects[0], bool | np.bool_)):
                if len(objects) == size > 2 and all(
                    isinstance(each, int | float) and each in (0, 1) for each in objects
                ):
                    raise InputError(f"{option} holds only 0 and 1, which could be ids. Give a mask as booleans.")
                return objects
        marks = np.asarray(objects)
        if marks.shape != (size,) or marks.dtype != np.bool_:
            raise InputError(
                f"{option} is a mask of shape {marks.shape} and type {marks.dtype}. "
                f"Give True or False for each of the {size:,} objects, in the order of result.objects."
            )
        return marks

    def listed(self, objects: Any, option: str, by: By) -> list[Any]:
        if isinstance(objects, str):
            return [objects] if self._found([objects], by) != [-1] else list(filter(None, objects.split(",")))
        if isinstance(objects, int | np.integer):
            return [objects]
        if not isinstance(objects, Iterable) or isinstance(objects, bytes) or getattr(objects, "ndim", 1) != 1:
            raise InputError(f"{option} is {shortened(objects)}. Give a list of ids.")
        if option == "history" and _has_labels(objects) and getattr(objects, "dtype", np.dtype(object)).kind in "iuf":
            raise InputError(
                "history is a Series of numbers with labels, so its ids could be either. "
                "Give history.to_dict() for ids with weights, or history.tolist() for ids alone."
            )
        for conversion in ("tolist", "to_pylist"):  # NumPy and pandas; Arrow
            if hasattr(objects, conversion):
                return list(getattr(objects, conversion)())
        return list(objects)

    def _found(self, given: list[Any], by: By) -> list[int]:
        """-1 for an unknown one."""
        if by is not None:
            check_word("--by", by, ("id", "name"))
            if by == "name" and self._names is None:
                raise InputError("The result holds no display names. Give ids, without --by=name.")
        first = (self._by_name if by == "name" else self._objects.positions).get
        found = [first(each if type(each) is str else _text(each), -1) for each in given]
        if -1 not in found:
            return found
        second = (self._by_name if by is None else {}).get
        for place, position in enumerate(found):
            if position < 0:
                text = _text(given[place]).strip()
                found[place] = first(text, second(text, -1))
        return found

    @cached_property
    def _by_name(self) -> dict[str, int]:
        counts = Counter(self._names or ())
        return {name: at for at, name in enumerate(self._names or ()) if name and counts[name] == 1}


def _has_labels(given: Any) -> bool:
    """Whether it is a pandas Series whose index is more than the numbers of rows."""
    index = getattr(given, "index", None)
    is_series = hasattr(index, "dtype") and given.ndim == 1
    return is_series and index is not None and (index.name is not None or index.dtype.kind not in "iu")


def _text(given: object) -> str:
    """pandas turns a column of integers with a gap into floats."""
    return str(int(given) if isinstance(given, float) and given.is_integer() and abs(given) < 2**53 else given)


def _weight(given: object, weight: Any) -> float:
    try:
        if not isinstance(weight, str | bytes) and abs(number := float(weight)) <= LARGEST_RATING:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"The weight of {shortened(given)} in the history is {shortened(weight)}. "
        f"Give a number from {-LARGEST_RATING:g} to {LARGEST_RATING:g}."
    )
