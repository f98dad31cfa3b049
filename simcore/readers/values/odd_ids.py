"""Ids are kept exactly, even where they look like a slip. That deserves a note."""

import re
import unicodedata

import pyarrow.compute as pc

from simcore.data.ids import Ids
from simcore.errors import shortened
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.values.buffers import arrow_texts, flags_of
from simcore.readers.values.missing_cells import USUAL_GAPS

_CHECKED_BYTES = 2**22  # the check stays quick however many ids there are
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


def note_odd_ids(ids: Ids, side: str, options: ReadOptions) -> None:
    offsets, data = ids.packed
    count = int(offsets.searchsorted(_CHECKED_BYTES, side="right")) - 1
    checked = Ids(count, (offsets[: count + 1], data[: offsets[count]]))
    text = checked.packed[1].tobytes().decode()
    if "# " in text and (remark := next((each for each in checked if each.startswith("# ")), None)):
        log.warning(f"{shortened(remark)} is among the {side}: only lines above the data are comments.")
    if "\n" in text:
        broken = next(each for each in checked if "\n" in each)
        log.warning(f"{shortened(broken)}, among the {side}, holds a line break. Check its quotes.")
    gaps = flags_of(pc.is_in(arrow_texts(checked), arrow_texts(USUAL_GAPS)))
    if options.missing is None and gaps.any():
        gap = checked[int(gaps.argmax())]
        log.warning(f"{shortened(gap)} is among the {side}. If it marks an empty cell, name it with --missing.")
    if "+" in text and (rounded := next(filter(_ROUNDED.fullmatch, checked), None)):
        log.warning(
            f"{shortened(rounded)}, among the {side}, looks like a long id that a spreadsheet rounded, "
            "so that different ids may have become one. Export the column as text."
        )
    if ".0" in text or not unicodedata.is_normalized("NFKC", text):
        _note_lookalikes(checked, side)


def _note_lookalikes(ids: Ids, side: str) -> None:
    seen: dict[str, str] = {}
    for spelled in ids:
        plain = unicodedata.normalize("NFKC", spelled).removesuffix(".0")
        if seen.setdefault(plain, spelled) != spelled:
            log.warning(
                f"The {side} {shortened(seen[plain])} and {shortened(spelled)} look alike but are written "
                "differently, and were kept apart. If they are one, write them alike."
            )
            return
