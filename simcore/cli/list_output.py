"""Prints recommendations, as a table or as JSON, while they are being made.

There may be millions of rows. So each distinct id is formatted once, a line is a sequence of pieces, and the pieces of
many lines are joined at once.
"""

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
    """Print each block of lists as it comes."""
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
    """Return the pieces of a table's lines. `widths` has the columns' widths in the earlier blocks, and grows."""

    def column(name: str, positions: NDArray[Any], to_text: Callable[[int], str]) -> Texts:
        texts, codes = _format_distinct(positions, lambda position: escape_controls(to_text(position)))
        sizes = [display_width(text) for text in texts]
        width = widths[name] = max(widths.get(name, 0), max(len(name), *sizes) + 2)
        return np.array([text + " " * (width - size) for text, size in zip(texts, sizes, strict=True)], object)[codes]

    users, ranks = lists.entries
    objects, names = lists.objects, lists.names
    positions, reasons = lists.positions[users, ranks], lists.reasons[users, ranks]
    pieces: list[Piece] = [
        column("user", users, lists.users.__getitem__),
        column("rank", ranks + 1, str),
        column("object", positions, objects.__getitem__),
        *([column("name", positions, names.__getitem__)] if names else []),
    ]
    scores = lists.scores[users, ranks]
    texts = _format_all("%.6g", scores) if np.abs(scores).max() < 999_999 else list(map(format_cell, scores.tolist()))
    pieces.append(np.array(texts, object))
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    width = widths["score"] = max(widths.get("score", 0), max(len("score"), int(sizes.max())) + 2)
    padding = np.array([" " * count for count in range(width + 9)], object)
    if lists.with_fill:
        is_filled = (scores == 0).astype(int)
        pieces += [padding[width - sizes], np.array(["no", "yes"], object)[is_filled]]
        sizes = len("no") + is_filled
        width = widths.setdefault("filled", 8)
    if reasons.size:
        widths["because"] = 0
        pieces.append(padding[(width - sizes) * (reasons[:, 0] >= 0)])
        pieces += _join_reasons(
            reasons, lambda each: escape_controls((names and names[each]) or objects[each]), "; " if names else ", "
        )
    return [*pieces, "\n"]


def _json_pieces(lists: Recommendations) -> list[Piece]:
    """Return the pieces of JSON objects, each led by a comma."""

    def quoting(texts: Sequence[str]) -> Callable[[int], str]:
        return lambda position: json.dumps(texts[position])

    def member(key: str, positions: NDArray[Any], to_text: Callable[[int], str]) -> Texts:
        texts, codes = _format_distinct(positions, lambda position: f'"{key}": {to_text(position)}, ')
        return np.array(texts, object)[codes]

    users, ranks = lists.entries
    objects, names = lists.objects, lists.names
    positions, reasons = lists.positions[users, ranks], lists.reasons[users, ranks]
    scores = [text + ".0" if text.isdigit() else text for text in _format_all("%.10g", lists.scores[users, ranks])]
    pieces: list[Piece] = [
        ",\n{",
        member("user", users, quoting(lists.users)),
        member("rank", ranks + 1, str),
        member("object", positions, quoting(objects)),
        *([member("name", positions, quoting(names))] if names else []),
        '"score": ',
        np.array(scores, object),
    ]
    if lists.with_fill:
        filled = (lists.scores[users, ranks] == 0).astype(int)
        pieces.append(np.array([', "filled": false', ', "filled": true'], object)[filled])
    for key, texts in (("because", objects), ("because_names", names)):
        if texts and reasons.size:
            pieces += [f', "{key}": [', *_join_reasons(reasons, quoting(texts), ", "), "]"]
    return [*pieces, "}"]


def _format_distinct(positions: NDArray[Any], to_text: Callable[[int], str]) -> tuple[list[str], NDArray[np.int32]]:
    """Return the text of each position that occurs, and which of these each has. -1 has the empty text."""
    occurs = np.zeros(positions.max() + 2, np.bool_)
    occurs[positions] = occurs[-1] = True
    texts = [*map(to_text, np.flatnonzero(occurs[:-1]).tolist()), ""]
    return texts, (np.cumsum(occurs, dtype=np.int32) - np.int32(1))[positions]


def _join_reasons(reasons: NDArray[np.int32], to_text: Callable[[int], str], separator: str) -> list[Piece]:
    """Return the pieces that list each row's reasons, with the separator between them."""
    texts, codes = _format_distinct(reasons, to_text)
    first = np.array(texts, object)
    later = np.array([*(separator + text for text in texts[:-1]), ""], object)
    return [first[codes[:, 0]], *later[codes[:, 1:].T]]


def _format_all(layout: str, values: NDArray[np.float64]) -> list[str]:
    """Format all values in one call, which is several times faster than one for each."""
    return (f"{layout} " * len(values) % tuple(values.tolist())).split()
