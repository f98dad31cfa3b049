"""Finds the positions of the ids that a caller gives.

`IdIndex` is the one place where ids, display names, masks and histories are looked up. Its strict methods raise an
error at an unknown id, as a command should. Its lenient methods return the unknown ids, as a server needs.
"""

import difflib
import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.id_entries import (
    BOOLEANS,
    Entries,
    id_text,
    is_marked,
    may_be_row_numbers,
    read_entries,
    split_ids,
)
from simcore.data.ids import Ids
from simcore.data.network import LARGEST_RATING
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.checks import check_word

By = Literal["id", "name"] | None
Mask = NDArray[np.bool_]

_MAX_SHOWN = 5
# difflib is slow, so it sees only this many texts: those that share the most with what was typed.
_MAX_COMPARED = 2000


Boost = tuple[list[int] | slice, NDArray[np.float64]]
"""The positions of some objects, or of all, and a factor for each."""


class History(NamedTuple):
    """What one person has."""

    positions: list[int]
    """Ascending, each once."""
    weights: list[float] | None
    unknown: list[Any]
    """As they were given."""

    def within(self, computed: Mask, objects: Ids) -> "History":
        """Return the history with the objects whose rows were not computed moved to `unknown`."""
        kept = computed[self.positions].tolist()
        unknown = [objects[at] for at, is_kept in zip(self.positions, kept, strict=True) if not is_kept]
        weights = self.weights and list(compress(self.weights, kept))
        return History(list(compress(self.positions, kept)), weights, self.unknown + unknown)


class UnknownId(InputError):
    """An id that is not there. Near matches are slow to find, so they are sought only when the message is read."""

    def __init__(self, message: str, hint: Callable[[], str]) -> None:
        super().__init__(message)
        self._hint = hint

    @cached_property
    def message(self) -> str:
        """The message, with the nearest ids."""
        return f"{self.args[0]}{self._hint()}"

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (self.message,)


class IdIndex:
    """Looks up ids and display names. Unless `by` says which, a text is an id if it can be, and else a name.

    Error messages say that `owner` has no such `kind`. The argument `option` is what they call the given value.
    """

    def __init__(self, ids: Ids, names: Ids | None = None, *, owner: str = "The input", kind: str = "object") -> None:
        self.ids = ids
        self._names = names
        self._owner = owner
        self._kind = kind

    def parse_list(self, given: Any, option: str, by: By = None) -> list[Any]:
        """Return the ids that `given` selects, known or not, in its order. It may be a list, a dict or a mask."""
        ids, values = self._entries(given, option, by)
        if values is not None:
            return [id for id, value in zip(ids, values, strict=True) if is_marked(id, value, option)]
        if ids and isinstance(ids[0], BOOLEANS):
            return list(compress(self.ids, self._checked_mask(np.asarray(ids), option)))
        return ids

    def position(self, id: object, by: By = None) -> int:
        """Return the position of one id or name. Strict: it must fit exactly one object, as an id or as a name."""
        text = id_text(id)
        if not self._matches(text, by) and len(cells := split_ids(text)) == 1:
            text = cells[0]  # it was in quotes
        position = self._only_match(text, by)
        others = [] if by or self._names is None else [at for at in self._matches(text, "name") if at != position]
        if others:
            raise InputError(
                f"{short_repr(text)} is both an id, {self._describe([position])}, and the name of "
                f"{self._describe(others)}. Say which with --by=id or --by=name."
            )
        return position

    def positions(self, given: Any, option: str, by: By = None) -> NDArray[np.int64]:
        """Return the positions of the selected ids, in their order. Strict: each must fit one object."""
        texts = map(id_text, self.parse_list(given, option, by))
        return np.array([self._only_match(text, by, option) for text in texts], np.int64)

    def select(self, given: Any, option: str, by: By = None) -> tuple[list[int], list[Any]]:
        """Return the positions that `given` selects, and its unknown ids. A name selects every object that has it."""
        if type(given) is np.ndarray and given.dtype == np.bool_:
            return np.flatnonzero(self._checked_mask(given, option)).tolist(), []
        ids = self.parse_list(given, option, by)
        if len(ids) == len(self.ids) > 2 and all(isinstance(each, int | float) and each in (0, 1) for each in ids):
            raise InputError(f"{option} holds only 0 and 1, which could be ids. Give a mask as booleans.")
        if (known := self._positions_if_all_known(ids, by)) is not None:
            return known, []
        matches = [self._matches(id_text(each), by) for each in ids]
        unknown = [each for each, found in zip(ids, matches, strict=True) if not found]
        return [position for found in matches for position in found], unknown

    def select_known(self, given: Any, option: str, by: By = None) -> list[int]:
        """Return the positions that `given` selects. A list of stock holds new objects too, so those only warn."""
        positions, unknown = self.select(given, option, by)
        if unknown:
            log.warning(
                f"{option} names {len(unknown):,} objects that are not known, such as {short_repr(unknown[0])}."
            )
        return positions

    def factors(self, given: Any, option: str, by: By = None) -> Boost:
        """Read a dict or Series of factors by id, or an array with one for each object."""
        positions: list[int] | slice = slice(None)
        if isinstance(given, np.ndarray | list):
            values = given
        else:
            ids, by_id = self._entries(given, option, by)
            pairs = [] if by_id is None else zip(ids, by_id, strict=True)
            found = {at: value for each, value in pairs for at in self._matches(id_text(each), by)}
            positions, values = (slice(None), ids) if by_id is None else (list(found), list(found.values()))
        with suppress(TypeError, ValueError):
            factors = np.asarray(values, np.float64)
            fits = factors.shape == (len(positions if isinstance(positions, list) else self.ids),)
            if fits and factors.min(initial=0) >= 0 and factors.max(initial=0) < 1e100:
                return positions, factors
        raise InputError(
            f"{option} is {short_repr(given)}. Give numbers from 0 up: a dict or Series by id, or an array with one "
            f"for each of the {len(self.ids):,} objects."
        )

    def mask(self, given: Any, option: str, by: By = None) -> Mask:
        """Return what `select` finds as True or False for each object. A boolean array is not copied."""
        if type(given) is np.ndarray and given.dtype == np.bool_:
            return self._checked_mask(given, option)
        marks = np.zeros(len(self.ids), np.bool_)
        marks[self.select(given, option, by)[0]] = True
        return marks

    def history(self, given: Any, by: By = None, *, strict: bool = False) -> History:
        """Read what one person has: a list, ids with weights, or text such as `ID,ID=2.5`.

        An object that is listed twice counts once, and the weights that are given for it add up.
        """
        if type(given) is list and not strict and (known := self._positions_if_all_known(given, by)) is not None:
            return History(sorted(set(known)), None, [])  # the usual request, which must take microseconds
        ids, values = (
            self._typed_history(given, by) if isinstance(given, str) else self._entries(given, "--history", by)
        )
        if values is None and ids and isinstance(ids[0], BOOLEANS):
            ids = self.parse_list(ids, "--history", by)
        if strict:
            found = [self.position(each, by) for each in ids]
        else:
            found = self._positions_if_all_known(ids, by) or [self._match_or_minus_one(each, by) for each in ids]
        unknown = [each for each, position in zip(ids, found, strict=True) if position < 0]
        positions = sorted(set(found) - {-1})
        if values is None:
            return History(positions, None, unknown)
        weights = dict.fromkeys(found, 0.0)
        for each, position, value in zip(ids, found, values, strict=True):
            weights[position] += _checked_weight(each, value)
        return History(positions, [weights[position] for position in positions], unknown)

    def _entries(self, given: Any, option: str, by: By) -> Entries:
        if type(given) is list:
            return Entries(given)
        if isinstance(given, str):
            return Entries([given] if self._matches(given.strip(), by) else split_ids(given))
        entries = read_entries(given, option)
        is_whole_series = entries.values is not None and hasattr(given, "iloc") and len(given) == len(self.ids)
        if is_whole_series and may_be_row_numbers(given) and not self._positions_if_all_known(entries.ids, None):
            raise InputError(
                f"{option} is a Series with a value for each {self._kind}, but its labels are not their ids. "
                "Give its .to_numpy() to read it by position, or its .to_dict() to read it by label."
            )
        return entries

    def _typed_history(self, typed: str, by: By) -> Entries:
        """Read `ID,ID=WEIGHT`. A text that names an object is taken whole, whatever commas or equals signs it has."""
        plain, weighted = {}, []
        for text in self._entries(typed, "--history", by).ids:
            parts = None if self._matches(text.strip(), by) else re.fullmatch(r"(.+)=(.*)", text)
            if parts is None:
                plain[text] = 1.0
                continue
            try:
                weighted.append((parts[1].strip(), float(parts[2])))
            except ValueError:
                if self._matches(parts[1].strip(), by):
                    raise _bad_weight(parts[1], parts[2]) from None
                plain[text] = 1.0  # an unknown id with an equals sign
        if not weighted:
            return Entries(list(plain))
        ids, weights = zip(*plain.items(), *weighted, strict=True)
        return Entries(list(ids), list(weights))

    def _checked_mask(self, marks: NDArray[Any], option: str) -> Mask:
        if marks.shape != (len(self.ids),) or marks.dtype != np.bool_:
            raise InputError(
                f"{option} is a mask of shape {marks.shape} and type {marks.dtype}. "
                f"Give True or False for each of the {len(self.ids):,} {self._kind}s, in their order."
            )
        return marks

    def _positions_if_all_known(self, ids: list[Any], by: By) -> list[int] | None:
        """The fast path, for exact texts and integers that are all ids. Otherwise None."""
        if by not in (None, "id"):
            return None
        positions = self.ids.positions
        try:
            return [positions[str(each) if type(each) is int else each] for each in ids]
        except (KeyError, TypeError):
            return None

    def _matches(self, text: str, by: By) -> list[int]:
        """Return the position of the id `text`, or else of every object with that name."""
        if by is not None:
            check_word("--by", by, ("id", "name"))
        if by == "name" and self._names is None:
            raise InputError(f"{self._owner} holds no display names. Give ids, without --by=name.")
        with_id = [] if by == "name" else self.ids.find(text)
        if with_id or by == "id" or self._names is None or not text:
            return with_id
        return self._names.find(text)

    def _match_or_minus_one(self, id: object, by: By) -> int:
        found = self._matches(id_text(id), by)
        return found[0] if len(found) == 1 else -1

    def _only_match(self, text: str, by: By, option: str | None = None) -> int:
        if not text:
            raise missing_id_error(option)
        found = self._matches(text, by)
        if len(found) > 1:
            raise InputError(
                f"{len(found)} objects are named {short_repr(text)}: {self._describe(found)}. Give the id of one."
            )
        if not found:
            what = by or ("id" if self._names is None else "id or name")
            place = f", which is in {option}" if option else ""
            message = f"{self._owner} has no {self._kind} with the {what} {short_repr(text)}{place}."
            raise UnknownId(message, partial(self._hint, text, by))
        return found[0]

    def _describe(self, positions: Sequence[int]) -> str:
        shown = []
        for position in positions[:_MAX_SHOWN]:
            name = self._names[position] if self._names else ""
            shown.append(f"{name!r} (id {self.ids[position]})" if name else repr(self.ids[position]))
        return ", ".join(shown) + (", ..." if len(positions) > _MAX_SHOWN else "")

    def _hint(self, text: str, by: By) -> str:
        """Return a sentence that names the ids or names nearest to `text`."""
        spellings: dict[str, int] = {}
        for texts in (None if by == "id" else self._names, None if by == "name" else self.ids):
            for position, known in enumerate(texts or ()):
                spellings.setdefault(known.casefold(), position)
        wanted = text[:200].casefold()
        near = heapq.nsmallest(3, (known for known in spellings if wanted and wanted in known), key=len)
        near = near or difflib.get_close_matches(wanted, _shortlist(wanted, spellings), n=3)
        if near:
            return f" Did you mean {self._describe(list(dict.fromkeys(spellings[known] for known in near)))}?"
        return f" Its {self._kind}s are {self._describe(range(len(self.ids)))}" if self.ids else ""


def missing_id_error(option: str | None = None) -> InputError:
    """Return the error for an empty id, None or NaN. Skipping it would shift the rows of a matrix."""
    place = f" in {option}" if option else ""
    return InputError(f"An id{place} is empty or missing. Leave it out.")


def _shortlist(wanted: str, known: Iterable[str]) -> list[str]:
    pieces = [wanted[at : at + 3] for at in range(0, min(len(wanted), 40), 2)]
    return heapq.nlargest(
        _MAX_COMPARED,
        known,
        lambda text: (sum(map(text.__contains__, pieces)), -abs(len(text) - len(wanted))),
    )


def _checked_weight(id: object, weight: Any) -> float:
    try:
        if not isinstance(weight, str | bytes) and abs(number := float(weight)) <= LARGEST_RATING:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise _bad_weight(id, weight)


def _bad_weight(id: object, weight: object) -> InputError:
    return InputError(
        f"The weight of {short_repr(id)} in the history is {short_repr(weight)}. "
        f"Give a number from {-LARGEST_RATING:g} to {LARGEST_RATING:g}."
    )
