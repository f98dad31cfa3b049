"""A path or standard input as a stream: of unpacked bytes, and then of blocks of UTF-8 text.

This is the first step in reading any file. A block ends where a row does, so that each can be parsed by itself on any
thread.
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
import pyarrow as pa

from simcore.errors import InputError, suggest_nearest
from simcore.log import log

BLOCK_BYTES = 2**22
MAX_LINE_BYTES = 2**24
_PACKED_BYTES = 2**16  # read from a packed file at once
# Bytes that may be unpacked in any case, and for each packed byte. Real logs pack 5 to 50 times; gzip can reach 1,030.
_PACKING = 2**25, 500
_XML_PACKING = 2**22, 100  # a workbook is far slower to parse
_MAX_EXTRA_BYTES = 2**12  # read past a block, to end on a whole character
_MAX_QUOTED_LINES = 1000  # a quote that is open for longer is taken as part of the text
# Bytes that are letters in UTF-8, and nonsense in Windows-1252. The shared first byte makes the search quick.
_UTF8_LETTERS = re.compile(
    rb"""[\xc2-\xf4] (?:
        (?<=[\xc2-\xc5]) [\x80-\xbf]                                  # a Latin letter with an accent
      | (?<=\xe2) \x80 [\x80-\xbf]                                    # a quotation mark or a dash
      | (?<=[\xc6-\xf4]) [\x80-\xbf]{1,3} [\xc6-\xf4] [\x80-\xbf]{1,3}  # two letters of another script
    )""",
    re.VERBOSE,
)


@contextmanager
def open_input(path: str) -> Iterator[io.BufferedReader]:
    """Open a file, or standard input for `-`, and unpack it. Any failure while it is read becomes an InputError."""
    try:
        if path == "-":
            yield decompress(_get_standard_input(), display_name(path))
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


def _get_standard_input() -> Any:
    if sys.stdin is None:
        raise InputError("Standard input is closed. Give a file.")
    stream: Any = sys.stdin.buffer
    return stream if hasattr(stream, "peek") else io.BufferedReader(stream)


def display_name(path: str) -> str:
    """Return what messages call the file at this path."""
    return "standard input" if path == "-" else os.path.basename(os.path.abspath(path))


def decompress(stream: Any, name: str) -> io.BufferedReader:
    """Return the content of a stream that is packed with gzip, bzip2, xz or Zstandard, and any other stream itself."""
    start = stream.peek(10)
    packed = _CountingStream(stream)
    unpacked: Any
    if start.startswith(b"\x1f\x8b"):
        unpacked = gzip.open(io.BufferedReader(packed))  # noqa: SIM115
    elif re.match(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", start):
        unpacked = _JoinedStreams(io.BufferedReader(packed), bz2.BZ2Decompressor)
    elif start.startswith(b"\xfd7zXZ"):
        unpacked = _JoinedStreams(io.BufferedReader(packed), lzma.LZMADecompressor)
    elif re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", start):  # pzstd starts with a skippable frame
        unpacked = pa.CompressedInputStream(io.BufferedReader(packed), "zstd")
    else:
        return stream
    return io.BufferedReader(_CountingStream(unpacked, lambda size: check_unpacked(name, packed.count, size)))


def check_unpacked(name: str, packed: int, size: int, is_xml: bool = False) -> None:
    """Raise InputError if `packed` bytes unpack to too great a `size`, as those of a decompression bomb do."""
    allowance, max_ratio = _XML_PACKING if is_xml else _PACKING
    if size > allowance + max_ratio * packed:
        raise InputError(
            f"{name} unpacks to more than {max_ratio} times its size, the limit. "
            "If it really holds links, unpack it first, or save it without compression."
        )


def make_forward_only(stream: Any) -> io.BufferedReader:
    """Return the stream as one that cannot seek. Each seek backwards would unpack a member of a zip archive anew."""
    return io.BufferedReader(_CountingStream(stream))


def make_seekable(stream: io.BufferedReader) -> Any:
    """Return a stream that can seek, as Parquet, zip and HDF5 need. A pipe or a packed file is read into memory."""
    return stream if stream.seekable() else io.BytesIO(stream.read())


class _CountingStream(io.RawIOBase):
    """A stream that counts the bytes that are read from it, and passes the count to `check` after each read."""

    def __init__(self, stream: Any, check: Callable[[int], None] = lambda count: None) -> None:
        self._stream = stream
        self._check = check
        self.count = 0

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
        self._packed = packed
        self._make_decompressor = make_decompressor
        self._decompressor = make_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        plain = b""
        while not plain:
            data = b""
            if self._decompressor.eof:
                data = self._skip_padding()
                if not data:
                    return 0
                self._decompressor = self._make_decompressor()
            elif self._decompressor.needs_input:
                data = self._packed.read(_PACKED_BYTES)
                if not data:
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


@dataclass(frozen=True)
class TextBlock:
    """Whole lines of a text in UTF-8, and the number of the first, counted from 1."""

    data: bytes
    first_line: int
    line_count: int

    def from_line(self, line: int) -> "TextBlock":
        """Return the block without the lines above this one."""
        skipped = min(line - self.first_line, self.line_count)
        start = 0
        with io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="") as lines:
            for _ in range(skipped):
                start += len(lines.readline().encode())
        return TextBlock(self.data[start:], self.first_line + skipped, self.line_count - skipped)


def read_text_blocks(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[TextBlock]:
    """Yield the text of a stream in blocks of about BLOCK_BYTES. Without an `encoding`, it is detected."""
    line = 1
    rest = b""
    try:
        for piece in chain(filter(None, _decode_to_utf8(stream, name, encoding)), [b""]):
            data = rest + piece
            if (nul := data.find(b"\0")) >= 0:
                raise InputError(
                    f"{name}, line {line + _count_line_ends(data[:nul])}: a NUL byte, so this is binary and not "
                    "text. Give a text, Parquet, xlsx, Matrix Market or .npz file, or name its --encoding."
                )
            if len(data) > MAX_LINE_BYTES and not any(end in data[:MAX_LINE_BYTES] for end in (b"\n", b"\r")):
                raise InputError(
                    f"{name}, line {line}: longer than the limit of {MAX_LINE_BYTES:,} bytes. Give one link a line."
                )
            cut = _find_last_row_end(data) if piece else len(data)
            data, rest = data[:cut], data[cut:]
            if data:
                count = _count_line_ends(data) + (not data.endswith((b"\n", b"\r")))
                yield TextBlock(data, line, count)
                line += count
    except UnicodeDecodeError as error:
        line += _count_line_ends(rest + error.object[: error.start].decode(error.encoding, "replace").encode())
        raise InputError(
            f"{name}, line {line}: the bytes {error.object[error.start : error.end]!r} are not "
            f"{encoding or error.encoding} text. Mend that line or, if the whole file is in another "
            "encoding, name it with --encoding."
        ) from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text ({error}). Name another --encoding.") from None


def _decode_to_utf8(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[bytes]:
    """Yield the text of a stream in UTF-8. The encoding is detected on the first piece that is not ASCII."""
    pieces = iter(lambda: stream.read(BLOCK_BYTES), b"")
    piece = b""
    if encoding is None:
        for piece in pieces:
            if not piece.isascii():
                break
            yield piece
        else:
            return
        while piece[-1] > 127 and len(piece) < BLOCK_BYTES + _MAX_EXTRA_BYTES and (more := stream.read(2)):
            piece += more  # end on a whole character
        encoding = _detect_encoding(piece)
        if encoding == "windows-1252" and b"\0" not in piece:
            log.warning(f"{name} is not UTF-8 and was read as {encoding}. --encoding names another.")
            pieces = map(_refuse_utf8, pieces)
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding={encoding} is unknown. Give a name such as utf-8 or cp1251.") from None
    texts = codecs.iterdecode(chain([piece], pieces), encoding)
    yield next(texts, "").removeprefix("\ufeff").encode()
    yield from map(str.encode, texts)


def _detect_encoding(data: bytes) -> str:
    """Return the encoding that a byte-order mark names, else UTF-8 if any letter is in it, else Windows-1252."""
    from bs4 import UnicodeDammit

    # Latin-1 takes any bytes, so the library never goes on to whichever detector happens to be installed.
    encoding = str(UnicodeDammit(data, user_encodings=["utf-8", "latin-1"]).original_encoding)
    if encoding.startswith("utf"):
        return encoding
    return "utf-8" if _UTF8_LETTERS.search(data) else "windows-1252"


def _refuse_utf8(data: bytes) -> bytes:
    """Return a piece of Windows-1252 text, unless it has UTF-8 letters. Two encodings would make two ids of one."""
    if match := _UTF8_LETTERS.search(data):
        raise UnicodeDecodeError("windows-1252", data, match.start(), match.end(), "they are UTF-8")
    return data


def _find_last_row_end(data: bytes) -> int:
    """Return the position after the last line end that stands outside quotes and does not part a CR from its LF."""
    last = cut = _find_line_start(data, len(data) - data.endswith(b"\r"))
    if b'"' in data:
        quotes = np.count_nonzero(np.frombuffer(data, np.uint8, cut) == ord('"'))
        for _ in range(_MAX_QUOTED_LINES):
            if quotes % 2 == 0:
                return cut if cut or len(data) < MAX_LINE_BYTES else last
            earlier = _find_line_start(data, max(cut - 2, 0))
            quotes -= data.count(b'"', earlier, cut)
            cut = earlier
    return last


def _find_line_start(data: bytes, before: int) -> int:
    feed = data.rfind(b"\n", 0, before)
    start = max(feed, data.rfind(b"\r", feed + 1, before)) + 1
    return start + (start > 0 and data[start - 1 : start + 1] == b"\r\n")


def _count_line_ends(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    feeds = codes == ord("\n")
    count = np.count_nonzero(feeds)
    if b"\r" in data:
        lone_returns = (codes[:-1] == ord("\r")) & ~feeds[1:]
        count += np.count_nonzero(lone_returns) + data.endswith(b"\r")
    return int(count)
