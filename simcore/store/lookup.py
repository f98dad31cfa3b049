"""From what a user typed to an object or a measure of a result."""

import difflib
import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from simcore.data.ids import Ids
from simcore.errors import InputError, suggestion
from simcore.options.checks import check_word

MOST_SHOWN = 5
# difflib is slow, so it sees only this many texts: those that share the most with what was typed.
MOST_COMPARED = 2000


class ObjectFinder:
    def __init__(self, path: str, objects: Ids, names: Ids | None) -> None:
        self._path, self._objects, self._names = path, objects, names

    def position(self, typed: str | int, by: str | None) -> int:
        if by is not None:
            check_word("--by", by, ("id", "name"))
        if by == "name" and self._names is None:
            raise InputError(f"{self._path} holds no display names. Give an id, without --by=name.")
        text = str(typed).strip()
        with_id = [] if by == "name" else _occurrences(self._objects, text)
        named = [] if by == "id" or not text or not self._names else _occurrences(self._names, text)
        if with_id:
            others = [position for position in named if position not in with_id]
            if others:
                raise InputError(
                    f"{text!r} is both an id, {self._describe(with_id)}, and the name of "
                    f"{self._describe(others)}. Say which with --by=id or --by=name."
                )
            return with_id[0]
        if len(named) > 1:
            raise InputError(
                f"{len(named)} objects are named {text!r}: {self._describe(named)}. Give the id of one, with --by=id."
            )
        if not named:
            kind = by or ("id" if self._names is None else "id or name")
            raise InputError(f"{self._path} has no object with the {kind} {text!r}.{self._hint(text, by)}")
        return named[0]

    def _describe(self, positions: Sequence[int]) -> str:
        shown = [
            f"{self._names[at]!r} (id {self._objects[at]})"
            if self._names and self._names[at]
            else repr(self._objects[at])
            for at in positions[:MOST_SHOWN]
        ]
        return ", ".join(shown) + (", ..." if len(positions) > MOST_SHOWN else "")

    def _hint(self, text: str, by: str | None) -> str:
        spellings: dict[str, int] = {}
        for texts in (None if by == "id" else self._names, None if by == "name" else self._objects):
            for position, known in enumerate(texts or ()):
                spellings.setdefault(known.casefold(), position)
        wanted = text.casefold()
        near = heapq.nsmallest(3, (known for known in spellings if wanted and wanted in known), key=len)
        near = near or difflib.get_close_matches(wanted, _shortlist(wanted, spellings), n=3)
        if near:
            return f" Did you mean {self._describe(list(dict.fromkeys(spellings[known] for known in near)))}?"
        return f" Its objects are {self._describe(range(len(self._objects)))}" if self._objects else ""


def _occurrences(texts: Ids, text: str) -> list[int]:
    """Narrows byte by byte, which spares decoding every text for one look-up."""
    offsets, data = texts.packed
    wanted = text.encode(errors="surrogatepass")
    positions = np.flatnonzero(np.diff(offsets) == len(wanted))
    for step, byte in reversed(list(enumerate(wanted))):
        positions = positions[data[offsets[positions] + step] == byte]
    return positions.tolist()


def _shortlist(wanted: str, known: Iterable[str]) -> list[str]:
    pieces = [wanted[at : at + 3] for at in range(0, min(len(wanted), 40), 2)]
    return heapq.nlargest(
        MOST_COMPARED,
        known,
        lambda text: (sum(map(text.__contains__, pieces)), -abs(len(text) - len(wanted))),
    )


def find_measure(path: str, typed: str, measures: Sequence[str]) -> str:
    """The stored key that a typed name means."""
    if typed in measures:
        return typed
    from simcore.catalog.specs import canonical_key

    held = f"It holds {', '.join(measures)}."
    try:
        key = canonical_key(typed)
    except InputError as error:
        if ":" in typed:  # the fault may lie in a parameter
            raise InputError(f"{error.message} {path} holds {', '.join(measures)}.") from None
        key = typed
    if key in measures:
        return key
    name = key.partition(":")[0]
    settings = [] if ":" in typed else [stored for stored in measures if stored.partition(":")[0] == name]
    if len(settings) > 1:
        raise InputError(f"{path} holds several settings of {name}: {', '.join(settings)}. Name one in full.")
    if not settings:
        raise InputError(f"{path} has no measure {typed!r}. {held}{suggestion(typed, measures)}")
    return settings[0]
