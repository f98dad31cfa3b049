"""A stream of bytes as blocks of whole UTF-8 lines."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from simcore.errors import InputError
from simcore.log import log
from simcore.readers.limits import LONGEST_LINE

BLOCK_BYTES = 2**22
# Bytes that are é, ł, “ or two letters of another script in UTF-8, and nonsense in Windows-1252.
_UTF8_LETTERS = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|(?:[\xc6-\xf4][\x80-\xbf]{1,3}){2}")


@dataclass(frozen=True)
class Block:
    data: bytes
    first_line: int
    line_count: int

    def from_line(self, line: int) -> "Block":
        skipped = min(line - self.first_line, self.line_count)
        start = 0
        with io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="") as lines:
            for _ in range(skipped):
                start += len(lines.readline().encode())
        return Block(self.data[start:], self.first_line + skipped, self.line_count - skipped)


def blocks_of(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[Block]:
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
                yield Block(data, line, count)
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
