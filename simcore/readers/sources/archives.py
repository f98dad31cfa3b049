"""What a zip archive holds: a workbook, a SciPy matrix, or files of which one is to be read."""

import io
import zipfile
from fnmatch import fnmatchcase
from typing import IO

from simcore.errors import InputError, shortened, suggestion
from simcore.log import log
from simcore.readers.file_sets import list_names
from simcore.readers.limits import check_unpacked
from simcore.readers.side_files import SAMPLE_BYTES, TABLE_LOGS, Verdict, classify_file, logged_table_error


def opened_archive(stream: io.BufferedReader, name: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(stream)
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile(error) from None
    members = archive.infolist()
    if min((member.header_offset for member in members), default=0) > 0:
        raise InputError(f"{name} is damaged, or several zip archives joined end to end. Get a new copy of each.")
    for member in members:
        if not member.filename.endswith(".npy"):  # a matrix's values may well be all 1
            check_unpacked(name, member.compress_size, member.file_size, member.filename.endswith((".xml", ".rels")))
    check_unpacked(name, stream.seek(0, io.SEEK_END), sum(member.file_size for member in members))
    stream.seek(0)
    return archive


def opened_member(archive: zipfile.ZipFile, name: str, typed: str | None) -> IO[bytes]:
    """Open the member that is named, with or without its folder; or else the only one that may hold links."""
    files = [member for member in archive.infolist() if not member.filename.endswith("/")]
    found = [member for member in files if member.filename == typed]
    if typed is not None and not found:
        found = [member for member in files if member.filename.endswith(f"/{typed}")]
    chosen = found or _find_tables(archive, files, name)
    _refuse_logged_table(archive, chosen, name)
    names = [member.filename for member in chosen or files]
    if typed is not None and not found:
        raise InputError(
            f"{name} has no --member {shortened(typed)}, only {list_names(names)}.{suggestion(typed, names)}"
        )
    if len(chosen) != 1:
        raise InputError(
            f"{name} holds {list_names(names) or 'nothing'}. Choose one file with --member. "
            "If they are parts of one table, unpack them and give the folder."
        )
    return _open_member(archive, chosen[0], name)


def _find_tables(archive: zipfile.ZipFile, files: list[zipfile.ZipInfo], name: str) -> list[zipfile.ZipInfo]:
    """Return the members that may hold links."""

    def classify(member: zipfile.ZipInfo) -> Verdict:
        names = [each for each in member.filename.split("/") if each not in (".", "..")]
        return classify_file(names or [""], lambda: _open_member(archive, member, name).read(SAMPLE_BYTES))

    verdicts = {member: classify(member) for member in files}
    if left_out := [member.filename for member, verdict in verdicts.items() if verdict is Verdict.LEFT_OUT]:
        log.warning(f"{name}: left out {list_names(left_out)}. --member names one.")
    return [member for member, verdict in verdicts.items() if verdict in (Verdict.DATA, Verdict.DOUBTFUL)]


def _refuse_logged_table(archive: zipfile.ZipFile, chosen: list[zipfile.ZipInfo], name: str) -> None:
    if any(member.filename.endswith(".parquet") for member in chosen):
        for marker in TABLE_LOGS:
            if any(fnmatchcase(f"/{path}/", f"*/{marker}/*") for path in archive.namelist()):
                raise logged_table_error(name, marker)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except (RuntimeError, ValueError) as error:  # a password, or a method that Python lacks
        raise InputError(f"Cannot unpack {name} ({error}). Unpack it first.") from None
