"""A path or standard input as a stream of bytes, unpacked."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from simcore.errors import InputError, suggestion

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}


def name_of(path: str) -> str:
    return "standard input" if path == "-" else os.path.basename(os.path.abspath(path))


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    try:
        with ExitStack() as stack:
            stream: Any = _standard_input() if path == "-" else stack.enter_context(open(path, "rb"))
            for magic, unpack in _UNPACKERS.items():
                if stream.peek(8).startswith(magic):
                    stream = stack.enter_context(unpack(stream))
            yield stream
    except FileNotFoundError:
        folder, name = os.path.split(path)
        others = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        hint = suggestion(name, others) or " Check the path."
        raise InputError(f"The file {path} does not exist.{hint}") from None
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise InputError(f"{name_of(path)} is damaged or cut short ({error}). Get a new copy.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Give a readable file.") from None


def _standard_input() -> Any:
    stream: Any = sys.stdin.buffer
    return stream if hasattr(stream, "peek") else io.BufferedReader(stream)


def seekable(stream: io.BufferedReader) -> Any:
    """Parquet and zip files are read from their end, which a pipe or a gzip stream cannot give."""
    return stream if isinstance(stream, io.BufferedReader) and stream.seekable() else io.BytesIO(stream.read())
