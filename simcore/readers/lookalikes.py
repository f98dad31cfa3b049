"""Ids are kept exactly, so two spellings of one id are two ids. That deserves a note."""

import unicodedata

from simcore.ids import Ids
from simcore.notes import log
from simcore.readers.limits import quoted

_CHECKED_BYTES = 2**22  # the check stays quick however many ids there are


def note_lookalikes(ids: Ids, side: str) -> None:
    offsets, data = ids.packed
    text = data[:_CHECKED_BYTES].tobytes()
    if b"# " in text and (remark := next((each for each in ids if each.startswith("# ")), None)):
        log.warning(f"{quoted(remark)} is among the {side}: only lines above the data are comments.")
    if b".0" not in text and unicodedata.is_normalized("NFKC", text.decode(errors="ignore")):
        return
    seen: dict[str, str] = {}
    count = int(offsets.searchsorted(len(text), side="right")) - 1
    for spelled in Ids(count, (offsets[: count + 1], data[: len(text)])):
        plain = unicodedata.normalize("NFKC", spelled).removesuffix(".0")
        if seen.setdefault(plain, spelled) != spelled:
            log.warning(
                f"The {side} {quoted(seen[plain])} and {quoted(spelled)} look alike but are written "
                "differently, and were kept apart. If they are one, write them alike."
            )
            return
