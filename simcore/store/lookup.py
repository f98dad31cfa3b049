"""From what a user typed to an object, a measure or a figure of a result."""

import difflib
import heapq
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from simcore.catalog.figures import FIGURES
from simcore.data.ids import Ids
from simcore.errors import InputError, shortened, suggestion
from simcore.options.checks import check_word
from simcore.serving.object_index import Object

MOST_SHOWN = 5
# difflib is slow, so it sees only this many texts: those that share the most with what was typed.
MOST_COMPARED = 2000
# An index of all texts costs about as much as this many searches without one.
SEARCHES_BEFORE_INDEX = 30


class UnknownObject(InputError):
    """Near matches cost far more than a look-up, so they are sought only when the message is read."""

    def __init__(self, message: str, hint: Callable[[], str]) -> None:
        super().__init__(message)
        self._hint = hint

    @cached_property
    def message(self) -> str:
        return f"{self.args[0]}{self._hint()}"

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (self.message,)


class ObjectFinder:
    def __init__(self, path: str, objects: Ids, names: Ids | None) -> None:
        self._path, self._objects, self._names = path, objects, names
        self._searches = 0

    def position(self, typed: Object, by: str | None) -> int:
        position = self.find(typed, by)
        if position is None:
            text, kind = str(typed).strip(), by or ("id" if self._names is None else "id or name")
            message = f"{self._path} has no object with the {kind} {shortened(text)}."
            raise UnknownObject(message, partial(self._hint, text, by))
        return position

    def find(self, typed: Object, by: str | None) -> int | None:
        """None if there is no such object. A text that fits several is an error."""
        if by is not None:
            check_word("--by", by, ("id", "name"))
        if by == "name" and self._names is None:
            raise InputError(f"{self._path} holds no display names. Give an id, without --by=name.")
        text = str(typed).strip()
        self._searches += 1
        with_id = [] if by == "name" else self._with_id(text)
        named = [] if by == "id" or not text else self._named(text)
        if with_id:
            others = [position for position in named if position not in with_id]
            if others:
                raise InputError(
                    f"{shortened(text)} is both an id, {self._describe(with_id)}, and the name of "
                    f"{self._describe(others)}. Say which with --by=id or --by=name."
                )
            return with_id[0]
        if len(named) > 1:
            raise InputError(
                f"{len(named)} objects are named {shortened(text)}: {self._describe(named)}. "
                "Give the id of one, with --by=id."
            )
        return named[0] if named else None

    def _with_id(self, text: str) -> list[int]:
        if self._searches <= SEARCHES_BEFORE_INDEX:
            return _occurrences(self._objects, text)
        position = self._objects.positions.get(text)
        return [] if position is None else [position]

    def _named(self, text: str) -> list[int]:
        if self._names is None:
            return []
        if self._searches <= SEARCHES_BEFORE_INDEX:
            return _occurrences(self._names, text)
        if text in self._shared_names:
            return self._shared_names[text]
        position = self._names.positions.get(text)
        return [] if position is None else [position]

    @cached_property
    def _shared_names(self) -> dict[str, list[int]]:
        assert self._names is not None
        last, earlier = self._names.positions, dict[str, list[int]]()
        for position, name in enumerate(self._names if len(last) < len(self._names) else ()):
            if last[name] != position:
                earlier.setdefault(name, []).append(position)
        return {name: [*positions, last[name]] for name, positions in earlier.items()}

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
        wanted = text[:200].casefold()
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
        if not len(positions := positions[data[offsets[positions] + step] == byte]):
            break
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


def no_figure(path: str, key: str, figure: str, held: Sequence[str], provenance: Mapping[str, Any]) -> InputError:
    """Says why a figure is not stored, and how to get it."""
    if figure not in FIGURES:
        remedy = f"The figures are {', '.join(FIGURES)}.{suggestion(figure, FIGURES)}"
    elif reason := json.loads(provenance.get("trust", "{}")).get(key, {}).get("missing"):
        remedy = f"It is missing: {reason.removesuffix('.')}."
    elif "resample_share" in held:
        remedy = (
            "An earlier simcore wrote it, and what that called confidence is no probability: "
            f"it is read as {key}@resample_share. Compute again with --top-k and --trust."
        )
    else:
        remedy = "Compute it with --top-k and --trust."
    return InputError(f"{path} holds no {figure} for {key}. {remedy}")
