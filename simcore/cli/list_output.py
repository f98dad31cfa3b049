"""What `recommend` prints. There may be millions of rows, so each id is spelled once, and lines are joined in bulk."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.table import display_width, escape_controls, format_cell
from simcore.recommender.lists import Recommendations

Texts = NDArray[np.object_]
Piece = str | Texts
"""A part of every line: the same text in all, or one for each."""
_ROWS_AT_ONCE = 2**14


def print_lists(blocks: Iterable[Recommendations], as_json: bool) -> None:
    """Prints recommendations as they are made."""
    widths: dict[str, int] = {}
    is_first = True
    for lists in filter(len, blocks):
        pieces = _json_pieces(lists) if as_json else _table_pieces(lists, widths)
        if is_first and not as_json:
            print("".join(name.ljust(width) for name, width in widths.items()).rstrip())
        for first in range(0, len(lists), _ROWS_AT_ONCE):
            lines = np.empty((min(_ROWS_AT_ONCE, len(lists) - first), len(pieces)), object)
            for column, piece in enumerate(pieces):
                lines[:, column] = piece if isinstance(piece, str) else piece[first : first + _ROWS_AT_ONCE]
            text = "".join(lines.ravel().tolist())
            sys.stdout.write("[" + text[1:] if is_first and as_json else text)
            is_first = False
    if as_json:
        print("[]" if is_first else "\n]")


def _table_pieces(lists: Recommendations, widths: dict[str, int]) -> list[Piece]:
    """`widths` holds those of the earlier blocks, and grows."""

    def column(name: str, positions: NDArray[Any], spell: Callable[[int], str]) -> Texts:
        texts, codes = _distinct(positions, lambda position: escape_controls(spell(position)))
        sizes = [display_width(text) for text in texts]
        width = widths[name] = max(widths.get(name, 0), max(len(name), *sizes) + 2)
        return np.array([text + " " * (width - size) for text, size in zip(texts, sizes, strict=True)], object)[codes]

    (users, places), objects, names = lists.entries, lists.objects, lists.names
    positions, reasons = lists.positions[users, places], lists.reasons[users, places]
    pieces: list[Piece] = [
        column("user", users, lists.users.__getitem__),
        column("rank", places + 1, str),
        column("object", positions, objects.__getitem__),
        *([column("name", positions, names.__getitem__)] if names else []),
    ]
    scores = lists.scores[users, places]
    texts = _formatted("%.6g", scores) if np.abs(scores).max() < 999_999 else list(map(format_cell, scores.tolist()))
    pieces.append(np.array(texts, object))
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    width = widths["score"] = max(widths.get("score", 0), max(len("score"), int(sizes.max())) + 2)
    padding = np.array([" " * count for count in range(width + 9)], object)
    if lists.with_fill:
        pieces += [padding[width - sizes], np.array(["no", "yes"], object)[filled := (scores == 0).astype(int)]]
        sizes, width = 2 + filled, widths.setdefault("filled", 8)
    if reasons.size:
        widths["because"] = 0
        pieces.append(padding[(width - sizes) * (reasons[:, 0] >= 0)])
        pieces += _listed(
            reasons, lambda each: escape_controls((names and names[each]) or objects[each]), "; " if names else ", "
        )
    return [*pieces, "\n"]


def _json_pieces(lists: Recommendations) -> list[Piece]:
    def quoting(texts: Sequence[str]) -> Callable[[int], str]:
        return lambda position: json.dumps(texts[position])

    def member(key: str, positions: NDArray[Any], spell: Callable[[int], str]) -> Texts:
        texts, codes = _distinct(positions, lambda position: f'"{key}": {spell(position)}, ')
        return np.array(texts, object)[codes]

    (users, places), objects, names = lists.entries, lists.objects, lists.names
    positions, reasons = lists.positions[users, places], lists.reasons[users, places]
    scores = [text + ".0" if text.isdigit() else text for text in _formatted("%.10g", lists.scores[users, places])]
    pieces: list[Piece] = [
        ",\n{",
        member("user", users, quoting(lists.users)),
        member("rank", places + 1, str),
        member("object", positions, quoting(objects)),
        *([member("name", positions, quoting(names))] if names else []),
        '"score": ',
        np.array(scores, object),
    ]
    if lists.with_fill:
        filled = (lists.scores[users, places] == 0).astype(int)
        pieces.append(np.array([', "filled": false', ', "filled": true'], object)[filled])
    for key, texts in (("because", objects), ("because_names", names)):
        if texts and reasons.size:
            pieces += [f', "{key}": [', *_listed(reasons, quoting(texts), ", "), "]"]
    return [*pieces, "}"]


def _distinct(positions: NDArray[Any], spell: Callable[[int], str]) -> tuple[list[str], NDArray[np.int32]]:
    """The text of each position that occurs, and which of these texts each one has. -1 has the empty text."""
    occurs = np.zeros(positions.max() + 2, np.bool_)
    occurs[positions] = occurs[-1] = True
    texts = [*map(spell, np.flatnonzero(occurs[:-1]).tolist()), ""]
    return texts, (np.cumsum(occurs, dtype=np.int32) - np.int32(1))[positions]


def _listed(reasons: NDArray[np.int32], spell: Callable[[int], str], separator: str) -> list[Piece]:
    texts, codes = _distinct(reasons, spell)
    first, later = np.array(texts, object), np.array([*(separator + text for text in texts[:-1]), ""], object)
    return [first[codes[:, 0]], *later[codes[:, 1:].T]]


def _formatted(layout: str, values: NDArray[np.float64]) -> list[str]:
    return (f"{layout} " * len(values) % tuple(values.tolist())).split()
