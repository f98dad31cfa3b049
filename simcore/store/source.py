"""A result file opened for reading: each way in which it can be wrong becomes one clear error."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.runtime.atomic_writes import PathLike
from simcore.store import checksums, schema

# What h5py and NumPy raise on bytes that are not what they should be.
SIGNS_OF_DAMAGE = (OSError, KeyError, RuntimeError, ValueError, TypeError, IndexError, AttributeError)
# Holds the gzip chunks of a row; larger, plain chunks bypass it and are read only in part.
CHUNK_CACHE_BYTES = 600 << 10


class Source:
    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        self.file = self._open()
        try:
            with self.reading("its header"):
                self.format_version = self._check_format()
                self.contents: list[str] = self.file.attrs[schema.CONTENTS_ATTRIBUTE].split("\n")
        except BaseException:
            self.file.close()
            raise

    def damage(self, part: str) -> InputError:
        return InputError(f"{self.path} is damaged in {part}. Copy or compute it again.")

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        if not self.file:
            raise InputError(f"{self.path} has been closed. Read it inside the `with` block.")
        try:
            yield
        except InputError:
            raise
        except SIGNS_OF_DAMAGE as error:
            raise self.damage(part) from error

    def numbers(self, path: str) -> NDArray[Any]:
        """A whole dataset, checked and read-only."""
        with self.reading(f"/{path}"):
            values = np.asarray(self.file[path][()])
            self._expect(path, checksums.of_numbers(values))
        values.flags.writeable = False
        return values

    def texts(self, path: str) -> Ids:
        with self.reading(f"/{path}"):
            dataset, step = self.file[path], checksums.PIECE_TEXTS
            pieces = (b"\0".join([*dataset[at : at + step], b""]) for at in range(0, len(dataset), step))
            data = np.frombuffer(b"".join(pieces), np.uint8)
            self._expect(path, checksums.of_numbers(data))
        ends = np.flatnonzero(data == 0)
        offsets = np.concatenate([[0], ends - np.arange(len(ends))])
        return Ids(len(ends), (offsets, data[data != 0]))

    def scalar(self, path: str) -> Any:
        with self.reading(f"/{path}"):
            value = self.file[path][()]
            self._expect(path, checksums.of_dataset(self.file[path]))
            return value.decode() if isinstance(value, bytes) else value.item()

    def damaged(self, paths: list[str]) -> list[str]:
        """The datasets that are missing, unreadable or unlike their checksums."""
        verdicts: dict[h5py.Dataset, bool] = {}  # hard links are read once
        failed = []
        with self.reading("its header"):
            for path in paths:
                try:
                    dataset = self.file[path]
                    if dataset not in verdicts:
                        checksum = checksums.of_dataset(dataset, self._stored_rows(dataset))
                        verdicts[dataset] = checksum == dataset.attrs[schema.CHECKSUM_ATTRIBUTE]
                    sound = verdicts[dataset]
                except SIGNS_OF_DAMAGE:
                    sound = False
                if not sound:
                    failed.append(f"/{path}")
        return failed

    def _stored_rows(self, dataset: h5py.Dataset) -> NDArray[np.int64] | None:
        if dataset.ndim == 2 and "obs/computed" in self.contents:
            return np.flatnonzero(self.file["obs/computed"][()])
        return None

    def _expect(self, path: str, checksum: int) -> None:
        if checksum != self.file[path].attrs[schema.CHECKSUM_ATTRIBUTE]:
            raise self.damage(f"/{path}")

    def _open(self) -> h5py.File:
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise InputError(f"{self.path} is not a file. Give a file made by `simcore compute`.")
        try:
            return h5py.File(self.path, "r", rdcc_nbytes=CHUNK_CACHE_BYTES)
        except FileNotFoundError:
            raise InputError(f"There is no file {self.path}. Make it with `simcore compute`.") from None
        except BlockingIOError:
            raise InputError(f"{self.path} is open for writing in another program. Close it there.") from None
        except SIGNS_OF_DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"Cannot read {self.path}: {os.strerror(error.errno)}.") from error
            if not h5py.is_hdf5(self.path):
                raise self._foreign("is not an HDF5 file") from error
            if "truncated" in str(error):
                raise InputError(f"{self.path} is truncated. Copy or compute it again.") from error
            raise self.damage("its header") from error

    def _check_format(self) -> int:
        if str(self.file.attrs.get(schema.NAME_ATTRIBUTE)) != schema.FORMAT_NAME:
            raise self._foreign("is an HDF5 file, but not a simcore result")
        version = int(self.file.attrs[schema.VERSION_ATTRIBUTE])
        if version > schema.FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this simcore reads up to "
                f"{schema.FORMAT_VERSION}. Upgrade simcore."
            )
        return version

    def _foreign(self, finding: str) -> InputError:
        return InputError(f"{self.path} {finding}. Give a file made by `simcore compute`.")
