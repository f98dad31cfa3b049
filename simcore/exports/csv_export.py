"""CSV and TSV."""

import re
from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from simcore.exports.arrow import texts
from simcore.exports.pairs import Pairs
from simcore.exports.selected_pairs import ExportJob
from simcore.exports.text import joined, spelled, write_lines, write_pairs
from simcore.log import log

# Text that has apostrophes before a formula gets one more, so that no two ids become the same.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
SIGNED_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
# A spreadsheet may split at any of these, whatever the file's own separator.
NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')
# Only these need a closer look.
SUSPECT = f"^[^0-9A-Za-z]|{NEEDS_QUOTES.pattern}"


def write_csv(file: BinaryIO, job: ExportJob) -> int:
    return _write(file, job, ",")


def write_tsv(file: BinaryIO, job: ExportJob) -> int:
    return _write(file, job, "\t")


def _write(file: BinaryIO, job: ExportJob, separator: str) -> int:
    result = job.selection.result
    ids = cells(result.objects, "ids", job.exact_ids)
    names = cells(result.names, "names", job.exact_ids) if job.with_names and result.names else None
    headings = ["source", "target", *(["source_name", "target_name"] if names else []), *job.selection.keys]
    write_lines(file, job, [separator.join(map(_quoted, headings))])
    labels = [ids] if names is None else [ids, names]

    def render(pairs: Pairs) -> pa.Array:
        parts = [each.take(ends) for each in labels for ends in (pairs.sources, pairs.targets)]
        parts += map(spelled, pairs.columns.values())
        return joined(*[part for cell in parts for part in (separator, cell)][1:], "\n")

    return write_pairs(file, job, joined(*labels), render)


def cells(values: Iterable[str], kind: str, exact: bool) -> pa.Array:
    every, spelled_out, guarded = texts(values), [], 0
    suspect = pc.match_substring_regex(every, SUSPECT)
    for text in every.filter(suspect).to_pylist():
        risky = not exact and bool(FORMULA.match(text)) and not SIGNED_NUMBER.fullmatch(text)
        guarded += risky
        spelled_out.append(_quoted("'" + text if risky else text))
    if guarded:
        log.warning(
            "A spreadsheet would take %d of the %s for formulas, so each got a leading '. "
            "--exact-ids writes them as they are.",
            guarded,
            kind,
        )
    return pc.replace_with_mask(every, suspect, texts(spelled_out))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
