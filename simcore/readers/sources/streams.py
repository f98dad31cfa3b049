"""A path or standard input as a stream of bytes, unpacked."""

import bz2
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
from typing import Any

from simcore.errors import InputError, suggestion
from simcore.readers.limits import check_unpacked

_PACKED_BYTES = 2**16


def name_of(path: str) -> str:
    return "standard input" if path == "-" else os.path.basename(os.path.abspath(path))


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    """Whatever goes wrong while it is being read is an InputError."""
    try:
        if path == "-":
            yield unpacked(_standard_input(), name_of(path))
        else:
            with open(path, "rb") as stream:
                yield unpacked(stream, name_of(path))
    except FileNotFoundError:
        folder, name = os.path.split(path)
        others = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        hint = suggestion(name, others) or " Check the path."
        raise InputError(f"The file {path} does not exist.{hint}") from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}. Give a readable file.") from None
        if "requires too much memory" in str(error):
            raise InputError(
                f"{name_of(path)} was packed with too long a Zstandard window. Unpack it with `zstd -d --long=31`."
            ) from None
        raise InputError(f"{name_of(path)} is damaged or cut short ({error}). Get a new copy.") from None


def unpacked(stream: Any, name: str) -> io.BufferedReader:
    start = stream.peek(10)
    unpack = next((unpack for magic, unpack in _UNPACKERS.items() if re.match(magic, start)), None)
    if unpack is None:
        return stream
    packed = _Metered(stream)
    plain = _Metered(unpack(io.BufferedReader(packed)), lambda size: check_unpacked(name, packed.count, size))
    return io.BufferedReader(plain)


def forward_only(stream: Any) -> io.BufferedReader:
    """For a member of a zip archive, which each seek backwards would unpack anew."""
    return io.BufferedReader(_Metered(stream))


def seekable(stream: io.BufferedReader) -> Any:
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
