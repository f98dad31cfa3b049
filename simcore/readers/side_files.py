"""Tell the data in a folder or a zip archive from the files that lie beside it.

A name such as `README` or `_SUCCESS` suggests that a file is not data, but `citation.txt` and `_2024.csv` may well
hold links. So a file with such a name is passed over only if it does not read as a table.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto

from simcore.errors import InputError

SAMPLE_BYTES = 2**14
# What marks a table whose log, and not its files, says which rows it holds. Each is a glob pattern.
TABLE_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}

# Some of these would pass for tables: Spark's `_metadata` is a Parquet file, and LibreOffice's lock is a line of CSV.
_BOOKKEEPING = re.compile(r"(\._|\.~|~\$).*|\.[^.]*|_(common_)?metadata|.*(\.crc|_\$folder\$)|Thumbs\.db|desktop\.ini")
_WORKING_FOLDERS = {"_temporary", "_spark_metadata", ".ipynb_checkpoints"}
_DOCUMENT = re.compile(r"(read_?me|licen[cs]e|copying|citation)(\.txt|\.rst)?", re.IGNORECASE)
_DOCUMENT_ENDINGS = (".md", ".pdf", ".html", ".htm", ".cff")
_DATA_ENDING = re.compile(r"\.(csv|tsv|jsonl|ndjson|parquet|xlsx|mtx|npz|h5ad)(\.\w+)?$", re.IGNORECASE)
_BINARY_DATA = re.compile(rb"PAR1|PK\x03\x04|\x89HDF|\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18")
# A tab, or a short first cell and a delimiter. In prose, a space follows a comma, unless it is that of "1,000 users".
_ROW_START = re.compile(r".*\t|(\S++ ){0,2}\S+([,;|]|::)(?!\d{3} )\S")
_PROSE_LINE = re.compile(r"[^\t,;]*[A-Za-z]: .*|.*[:。]")  # such as "Licence: MIT"


class Verdict(Enum):
    DATA = auto()
    DOUBTFUL = auto()
    """Its name says that it is not data, but it reads as a table."""
    LEFT_OUT = auto()
    """A table that is known to be no part of the data, such as the output of an unfinished task."""
    NOT_DATA = auto()


def classify_file(names: Sequence[str], read_sample: Callable[[], bytes]) -> Verdict:
    """Return whether a file is data. `names` are its folders below the input, and then its own name."""
    *folders, name = names
    if _BOOKKEEPING.fullmatch(name) or ".git" in folders:
        return Verdict.NOT_DATA
    is_document = _DOCUMENT.fullmatch(name) or name.lower().endswith(_DOCUMENT_ENDINGS)
    if not (is_document or name.startswith((".", "_")) or any(map(is_side_folder, folders))):
        return Verdict.DATA
    sample = read_sample()
    if not sample.strip() or not (_DATA_ENDING.search(name) or _reads_as_table(sample)):
        return Verdict.NOT_DATA
    return Verdict.LEFT_OUT if _WORKING_FOLDERS.intersection(folders) else Verdict.DOUBTFUL


def is_side_folder(name: str) -> bool:
    """Return whether a folder's name suggests that it holds no data. A partition, `key=value`, always does."""
    return "=" not in name and (name.startswith((".", "_")) or bool(_DOCUMENT.fullmatch(name)))


def logged_table_error(place: str, marker: str) -> InputError:
    """Return the refusal of a table that has this one of the TABLE_LOGS."""
    return InputError(
        f"{place} is {TABLE_LOGS[marker]} table, whose files also hold deleted rows. "
        "Load it with its own library, and pass the table or save it as Parquet in another folder."
    )


def _reads_as_table(sample: bytes) -> bool:
    """Return whether the first bytes of a file look like rows of data, and not like prose or markup."""
    if _BINARY_DATA.match(sample):
        return True
    encoding = "utf-16" if sample.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = sample.decode(encoding, "replace").strip()
    if "\0" in text or re.match(r"%PDF|<(!|\?xml|html|head|body|div|h1|p\b)", text, re.IGNORECASE):
        return False
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith(("#", "%", "!"))]
    if re.match(r'\{\s*"', text):  # JSON Lines, unless it is a single document such as a manifest
        return len(lines) > 1 and lines[0].endswith("}")
    candidates = [line for line in lines if not _PROSE_LINE.fullmatch(line)]
    if 2 * sum(map(_is_row, candidates)) > len(lines):
        return True
    # Other lines are a table only if nearly all have the same number of cells.
    widths = Counter(_count_cells(line) for line in candidates if not line.endswith((".", ",", "|")))
    return any(width > 1 and count > max(1, 0.8 * len(lines)) for width, count in widths.items())


def _is_row(line: str) -> bool:
    """Return whether a line has a delimiter between cells, or is a list of numbers or codes."""
    words = line.split()
    return bool(_ROW_START.match(line)) or (len(words) > 1 and all(re.search(r"\d", word) for word in words))


def _count_cells(line: str) -> int:
    cells = re.split(r"[,;|]", line)
    return len(cells) if len(cells) > 1 else len(line.split())
