"""The sizes past which an input is refused.

A path or standard input as a stream of bytes, unpacked.

A stream of bytes as blocks of whole UTF-8 lines.
"""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from simcore.data.network import LARGEST_COUNT
from simcore.errors import InputError, suggest_nearest
from simcore.log import log

LONGEST_ID = 4096  # bytes
LONGEST_LINE = 2**24  # bytes
_FREE_SIDE, _SIDE_PER_ENTRY, _LONGEST_SIDE = 2**20, 64, 2**28
# Bytes that may be unpacked in any case, and for each packed byte. Real logs pack 5 to 50 times; gzip can reach 1,030.
_PACKING = 2**25, 500
_XML_PACKING = 2**22, 100  # a workbook is far slower to parse
# Likewise for the rows of Parquet files. A real log needs a bit or more for each row, even if it is sorted.
_PARQUET_ROWS = 2**25, 32


def check_matrix_size(name: str, shape: tuple[int, ...], entries: int) -> None:
    """Empty rows and columns cost memory too, so a small file must not announce a great many."""
    longest = min(max(_FREE_SIDE, _SIDE_PER_ENTRY * entries), _LONGEST_SIDE)
    if max(shape) > longest or entries > LARGEST_COUNT:
        raise InputError(
            f"{name} has a side of {max(shape):,} and {entries:,} entries. The limits are {LARGEST_COUNT:,} entries, "
            f"and for these a side of {longest:,}. Give its links as an edge list, or take a sample."
        )


def check_unpacked(name: str, packed: int, size: int, is_xml: bool = False) -> None:
    free, most = _XML_PACKING if is_xml else _PACKING
    if size > free + most * packed:
        raise InputError(
            f"{name} unpacks to more than {most} times its size, the limit. "
            "If it really holds links, unpack it first, or save it without compression."
        )


def is_tightly_packed(size: int, rows: int) -> bool:
    """Return whether Parquet data has more rows for each byte than a large input may have."""
    return rows > _PARQUET_ROWS[1] * size


def check_parquet_rows(name: str, size: int, rows: int) -> None:
    """Refuse Parquet data of `size` bytes with too many rows. Repeated values take no room there, but do in memory."""
    free, most = _PARQUET_ROWS
    if rows > free + most * size:
        raise InputError(
            f"{name} has {rows:,} rows or list entries in {size:,} bytes, and the limit is {most} for each byte. "
            "If it really holds links, save it with use_dictionary=False and compression='none', "
            "or pass it to simcore.read as a pyarrow.dataset."
        )


_PACKED_BYTES = 2**16


def display_name(path: str) -> str:
    return "standard input" if path == "-" else os.path.basename(os.path.abspath(path))


@contextmanager
def open_input(path: str) -> Iterator[io.BufferedReader]:
    """Whatever goes wrong while it is being read is an InputError."""
    try:
        if path == "-":
            yield decompress(_standard_input(), display_name(path))
        else:
            with open(path, "rb") as stream:
                yield decompress(stream, display_name(path))
    except FileNotFoundError:
        folder, name = os.path.split(path)
        others = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        hint = suggest_nearest(name, others) or " Check the path."
        raise InputError(f"The file {path} does not exist.{hint}") from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}. Give a readable file.") from None
        if "requires too much memory" in str(error):
            raise InputError(
                f"{display_name(path)} was packed with too long a Zstandard window. Unpack it with `zstd -d --long=31`."
            ) from None
        raise InputError(f"{display_name(path)} is damaged or cut short ({error}). Get a new copy.") from None


def decompress(stream: Any, name: str) -> io.BufferedReader:
    start = stream.peek(10)
    unpack = next((unpack for magic, unpack in _UNPACKERS.items() if re.match(magic, start)), None)
    if unpack is None:
        return stream
    packed = _Metered(stream)
    plain = _Metered(unpack(io.BufferedReader(packed)), lambda size: check_unpacked(name, packed.count, size))
    return io.BufferedReader(plain)


def make_forward_only(stream: Any) -> io.BufferedReader:
    """For a member of a zip archive, which each seek backwards would unpack anew."""
    return io.BufferedReader(_Metered(stream))


def make_seekable(stream: io.BufferedReader) -> Any:
    """Parquet, zip and HDF5 files are not read from front to back, as a pipe or a packed file must be."""
    return stream if stream.seekable() else io.BytesIO(stream.read())


class _Metered(io.RawIOBase):
    def __init__(self, stream: Any, check: Callable[[int], None] = lambda count: None) -> None:
        self._stream, self._check, self.count = stream, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self.count += size
        self._check(self.count)
        return size


class _JoinedStreams(io.RawIOBase):
    """The content of bzip2 or xz streams that lie end to end, perhaps with NUL bytes as padding.

    `bz2.open` and `lzma.open` take padding, or a later stream with a damaged start, for the end of the file.
    """

    def __init__(self, packed: io.BufferedReader, make_decompressor: Callable[[], Any]) -> None:
        self._packed, self._make_decompressor = packed, make_decompressor
        self._decompressor = make_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        plain = b""
        while not plain:
            data = b""
            if self._decompressor.eof:
                if not (data := self._skip_padding()):
                    return 0
                self._decompressor = self._make_decompressor()
            elif self._decompressor.needs_input and not (data := self._packed.read(_PACKED_BYTES)):
                raise EOFError("it ends inside a compressed stream")
            plain = self._decompressor.decompress(data, len(buffer))
        buffer[: len(plain)] = plain
        return len(plain)

    def _skip_padding(self) -> bytes:
        """Return the first bytes of the next stream, or none at the end of the file."""
        data: bytes = self._decompressor.unused_data.lstrip(b"\0")
        while not data and (more := self._packed.read(_PACKED_BYTES)):
            data = more.lstrip(b"\0")
        return data


def _zstandard(stream: io.BufferedReader) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


_UNPACKERS: dict[bytes, Callable[[io.BufferedReader], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": lambda stream: _JoinedStreams(stream, bz2.BZ2Decompressor),
    rb"\xfd7zXZ": lambda stream: _JoinedStreams(stream, lzma.LZMADecompressor),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstandard,  # pzstd starts with a skippable frame
}


def _standard_input() -> Any:
    if sys.stdin is None:
        raise InputError("Standard input is closed. Give a file.")
    stream: Any = sys.stdin.buffer
    return stream if hasattr(stream, "peek") else io.BufferedReader(stream)


BLOCK_BYTES = 2**22
# Bytes that are é, ł, “ or two letters of another script in UTF-8, and nonsense in Windows-1252.
_UTF8_LETTERS = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|(?:[\xc6-\xf4][\x80-\xbf]{1,3}){2}")


@dataclass(frozen=True)
class TextBlock:
    data: bytes
    first_line: int
    line_count: int

    def from_line(self, line: int) -> "TextBlock":
        skipped = min(line - self.first_line, self.line_count)
        start = 0
        with io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="") as lines:
            for _ in range(skipped):
                start += len(lines.readline().encode())
        return TextBlock(self.data[start:], self.first_line + skipped, self.line_count - skipped)


def read_text_blocks(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[TextBlock]:
    line, rest = 1, b""
    try:
        for piece in chain(filter(None, _as_utf8(stream, name, encoding)), [b""]):
            data = rest + piece
            if (nul := data.find(b"\0")) >= 0:
                raise InputError(
                    f"{name}, line {line + _line_ends(data[:nul])}: a NUL byte, so this is binary and not "
                    "text. Give a text, Parquet, xlsx, Matrix Market or .npz file, or name its --encoding."
                )
            if len(data) > LONGEST_LINE and not any(end in data[:LONGEST_LINE] for end in (b"\n", b"\r")):
                raise InputError(
                    f"{name}, line {line}: longer than the limit of {LONGEST_LINE:,} bytes. Give one link a line."
                )
            cut = _last_row_end(data) if piece else len(data)
            data, rest = data[:cut], data[cut:]
            if data:
                count = _line_ends(data) + (not data.endswith((b"\n", b"\r")))
                yield TextBlock(data, line, count)
                line += count
    except UnicodeDecodeError as error:
        line += _line_ends(rest + error.object[: error.start].decode(error.encoding, "replace").encode())
        raise InputError(
            f"{name}, line {line}: the bytes {error.object[error.start : error.end]!r} are not "
            f"{encoding or error.encoding} text. Mend that line or, if the whole file is in another "
            "encoding, name it with --encoding."
        ) from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text ({error}). Name another --encoding.") from None


def _as_utf8(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[bytes]:
    pieces = iter(lambda: stream.read(BLOCK_BYTES), b"")
    piece = b""
    if encoding is None:
        for piece in pieces:
            if not piece.isascii():
                break
            yield piece
        else:
            return
        while piece[-1] > 127 and len(piece) < BLOCK_BYTES + 2**12 and (more := stream.read(2)):
            piece += more  # end on a whole character
        encoding = _encoding_of(piece)
        if encoding == "windows-1252" and b"\0" not in piece:
            log.warning(f"{name} is not UTF-8 and was read as {encoding}. --encoding names another.")
            pieces = map(_unmixed, pieces)
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding={encoding} is unknown. Give a name such as utf-8 or cp1251.") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    texts = map(decoder.decode, chain([piece], pieces))
    yield next(filter(None, texts), "").removeprefix("\ufeff").encode()
    yield from map(str.encode, texts)
    yield decoder.decode(b"", final=True).encode()


def _encoding_of(data: bytes) -> str:
    """Latin-1 takes any bytes, so the library never goes on to whichever detector happens to be installed."""
    from bs4 import UnicodeDammit

    found = str(UnicodeDammit(data, user_encodings=["utf-8", "latin-1"]).original_encoding)
    return found if found.startswith("utf") else "utf-8" if _utf8_letters(data) else "windows-1252"


def _unmixed(data: bytes) -> bytes:
    """Two encodings in one file would make two ids of one."""
    if found := _utf8_letters(data):
        raise UnicodeDecodeError("windows-1252", data, found.start(), found.end(), "they are UTF-8")
    return data


def _utf8_letters(data: bytes) -> re.Match[bytes] | None:
    codes = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero((codes[:-1] >= 0xC2) & (codes[1:] >> 6 == 2))  # far quicker than a search
    return next(filter(None, (_UTF8_LETTERS.match(data, start) for start in starts.tolist())), None)


def _last_row_end(data: bytes) -> int:
    """After the last line end that stands outside quotes and does not part a CR from its LF."""
    last = cut = _line_start(data, len(data) - data.endswith(b"\r"))
    if b'"' in data:
        quotes = np.count_nonzero(np.frombuffer(data, np.uint8, cut) == ord('"'))
        for _ in range(1000):
            if quotes % 2 == 0:
                return cut if cut or len(data) < LONGEST_LINE else last
            earlier = _line_start(data, max(cut - 2, 0))
            quotes -= data.count(b'"', earlier, cut)
            cut = earlier
    return last


def _line_start(data: bytes, before: int) -> int:
    feed = data.rfind(b"\n", 0, before)
    start = max(feed, data.rfind(b"\r", feed + 1, before)) + 1
    return start + (start > 0 and data[start - 1 : start + 1] == b"\r\n")


def _line_ends(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    feeds = codes == ord("\n")
    count = np.count_nonzero(feeds)
    if b"\r" in data:
        count += np.count_nonzero((codes[:-1] == ord("\r")) > feeds[1:]) + data.endswith(b"\r")
    return int(count)
