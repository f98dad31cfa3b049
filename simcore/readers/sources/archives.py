"""What a zip archive holds: a workbook, a SciPy matrix, or files of which one is to be read."""

import io
import zipfile
from typing import IO

from simcore.errors import InputError, shortened, suggestion
from simcore.readers.file_sets import is_aside
from simcore.readers.limits import check_unpacked

_MOST_LISTED = 12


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
    """The one that is named, with or without its folder; or else the only one that may hold links."""
    files = [member for member in archive.infolist() if not member.filename.endswith("/")]
    tables = [member for member in files if not any(map(is_aside, member.filename.split("/")))]
    found = tables
    if typed is not None:
        found = [member for member in files if member.filename == typed]
        found = found or [member for member in files if member.filename.endswith(f"/{typed}")]
    if len(found) != 1:
        names = [member.filename for member in found or tables or files]
        listed = ", ".join(map(shortened, names[:_MOST_LISTED])) + " and more" * (len(names) > _MOST_LISTED)
        if typed is not None and not found:
            raise InputError(f"{name} has no --member {shortened(typed)}, only {listed}.{suggestion(typed, names)}")
        raise InputError(
            f"{name} holds {listed or 'nothing'}. Choose one file with --member. "
            "If they are parts of one table, unpack them and give the folder."
        )
    try:
        return archive.open(found[0])
    except (RuntimeError, ValueError) as error:  # a password, or a method that Python lacks
        raise InputError(f"Cannot unpack {name} ({error}). Unpack it first.") from None
