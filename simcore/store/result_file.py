"""Opens a result file, and reads its parts on demand.

All that is read is checked. Each way in which a file can be wrong, from a missing file to a flipped bit, becomes one
clear InputError.
"""

import os
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.timeline import Trend
from simcore.errors import InputError
from simcore.runtime import hdf5
from simcore.runtime.hdf5 import TextHeaps, open_hdf5
from simcore.runtime.outputs import PathLike
from simcore.store import schema
from simcore.store.checksums import CheckedArray
from simcore.store.stored_matrices import DenseMatrix, SparseMatrix, StoredMatrix, StoredPattern, computed_rows

# What h5py and NumPy raise on bytes that are not what they should be.
SIGNS_OF_DAMAGE = (OSError, LookupError, RuntimeError, ValueError, TypeError, AttributeError, OverflowError)


class ResultFile:
    """Opening reads the provenance and the degrees. All else is read, and checked, when it is asked for."""

    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        self._matrices: dict[str, StoredMatrix] = {}
        self._patterns: dict[tuple[h5py.Dataset, h5py.Dataset], StoredPattern] = {}
        with ExitStack() as opened:
            self._file = opened.enter_context(self._open())
            with self._reading("its header"):
                self._heaps = opened.enter_context(TextHeaps(self.path))
                self.bytes = self._heaps.size
                self.format_version, self._paths = self._read_contents()
            self.provenance: dict[str, Any] = {
                path.removeprefix("uns/simcore/"): self._read_scalar(path)
                for path in self._paths
                if path.startswith("uns/simcore/")
            }
            with self._reading("its header"):
                self.measures: list[str] = self.provenance.pop("measures").split(",")
                self.degrees: NDArray[np.int64] = self._read_column("obs/degree")
            self.computed = self._read_column("obs/computed") if "obs/computed" in self._paths else None
            self.candidates = self._read_column("obs/candidate") if "obs/candidate" in self._paths else None
            has_trend = "obs/trend" in self._paths
            self.trend = Trend(self._read_column("obs/recent"), self._read_column("obs/trend")) if has_trend else None
            self.close = weakref.finalize(self, opened.pop_all().close)
        stored = dict.fromkeys(path.split("/")[1] for path in self._paths if path.startswith("obsp/"))
        self._matrix_paths = {schema.current_key(key, self.format_version): f"obsp/{key}" for key in stored}
        self.keys = list(self._matrix_paths)
        self.has_names = "obs/name" in self._paths

    @cached_property
    def objects(self) -> Ids:
        """The ids of the objects."""
        return self._read_texts("obs/id")

    @cached_property
    def names(self) -> Ids | None:
        """Their display names, if the file has any."""
        return self._read_texts("obs/name") if self.has_names else None

    def matrix(self, key: str) -> StoredMatrix:
        """Return the matrix with this key. None of its values is read yet."""
        if key not in self._matrices:
            with self._reading(f"/{self._matrix_paths[key]}"):
                self._matrices[key] = (
                    self._open_dense(key) if self._matrix_paths[key] in self._paths else self._open_sparse(key)
                )
        return self._matrices[key]

    def damaged(self) -> list[str]:
        """Return the paths of the datasets that are missing, unreadable or unlike their checksums."""
        intact = set()
        failed = []
        self._check_open()
        for path in self._paths:
            try:
                dataset = self._file[path]
                if dataset in intact:  # a hard link
                    continue
                if dataset.ndim == 0:
                    self._read_scalar(path)
                elif dataset.dtype == object:
                    self._read_texts(path)
                else:
                    self._open_array(path).check()
                intact.add(dataset)
            except SIGNS_OF_DAMAGE:
                failed.append(f"/{path}")
        return failed

    def _open_dense(self, key: str) -> DenseMatrix:
        size, measure = len(self.degrees), key.partition("@")[0]
        if self._file[self._matrix_paths[key]].shape != (size, size):
            raise ValueError("The matrix has the wrong shape.")
        scores = None if measure == key else self._open_dense(measure)
        return DenseMatrix(self._open_array(self._matrix_paths[key]), computed_rows(size, self.computed), scores)

    def _open_sparse(self, key: str) -> SparseMatrix:
        path, size = self._matrix_paths[key], len(self.degrees)
        shared = self._file[f"{path}/indptr"], self._file[f"{path}/indices"]
        if shared not in self._patterns:
            pattern = StoredPattern(self._open_array(f"{path}/indptr"), self._open_array(f"{path}/indices", size))
            self._patterns.setdefault(shared, pattern)
        pattern, values = self._patterns[shared], self._open_array(f"{path}/data")
        indptr = pattern.indptr
        if len(indptr) != size + 1 or indptr[0] < 0 or np.any(indptr[1:] < indptr[:-1]):
            raise ValueError("The offsets do not ascend.")
        if not indptr[-1] == len(pattern.indices) == len(values):
            raise ValueError("The arrays differ in length.")
        return SparseMatrix(pattern, values)

    def _open_array(self, path: str, bound: int | None = None) -> CheckedArray:
        dataset = self._file[path]
        rows = np.flatnonzero(self.computed) if dataset.ndim == 2 and self.computed is not None else None
        return CheckedArray(dataset, partial(self._reading, f"/{path}"), rows, bound)

    def _read_column(self, path: str) -> NDArray[Any]:
        with self._reading(f"/{path}"):
            values = self._open_array(path)[:]
        values.flags.writeable = False
        return values

    def _read_texts(self, path: str) -> Ids:
        with self._reading(f"/{path}"):
            dataset = self._file[path]
            offsets, data = self._heaps.texts(dataset)
            _check_sum(dataset, np.insert(data, offsets[1:], 0))
            return Ids(len(offsets) - 1, (offsets, data), as_text=schema.TEXT_ATTRIBUTE in dataset.attrs)

    def _read_scalar(self, path: str) -> Any:
        with self._reading(f"/{path}"):
            dataset = self._file[path]
            if dataset.dtype == object:
                text = self._heaps.text(dataset)
                _check_sum(dataset, np.frombuffer(text + b"\0", np.uint8))
                return text.decode()
            value = np.asarray(dataset[()])
            _check_sum(dataset, value)
            return value.item()

    @contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        """Turn any sign of damage into the error that names this part of the file."""
        self._check_open()
        try:
            yield
        except InputError:
            raise
        except SIGNS_OF_DAMAGE as error:
            raise self._damage_error(part) from error

    def _check_open(self) -> None:
        if not self._file:
            raise InputError(f"{self.path} has been closed. Read it inside the `with` block, or load() it there.")

    def _open(self) -> h5py.File:
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise InputError(f"{self.path} is not a file. Give a file made by `simcore compute`.")
        try:
            return open_hdf5(self.path)
        except FileNotFoundError:
            raise InputError(f"There is no file {self.path}. Make it with `simcore compute`.") from None
        except BlockingIOError:
            raise InputError(f"{self.path} is open for writing in another program. Close it there.") from None
        except SIGNS_OF_DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"Cannot read {self.path}: {os.strerror(error.errno)}.") from error
            if not h5py.is_hdf5(self.path):
                raise self._not_a_result_error("is not an HDF5 file") from error
            if "truncated" in str(error):
                raise InputError(f"{self.path} is truncated. Copy or compute it again.") from error
            raise self._damage_error("its header") from error

    def _read_contents(self) -> tuple[int, list[str]]:
        """Return the format's version, and the paths of the datasets."""
        if schema.NAME_ATTRIBUTE not in self._file.attrs:
            raise self._not_a_result_error("is an HDF5 file, but not a simcore result")
        version = int(self._file.attrs[schema.VERSION_ATTRIBUTE])
        if version > schema.FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this simcore reads up to "
                f"{schema.FORMAT_VERSION}. Upgrade simcore."
            )
        with h5py.File(self._heaps, "r") as guarded:
            contents = guarded.attrs[schema.CONTENTS_ATTRIBUTE]
        paths = contents.split("\n")
        # The list has no checksum, and damage to it must not hide a dataset.
        listed = {"/".join(path.split("/")[:2]) for path in paths}
        for name in self._file["obsp"]:
            if f"obsp/{name}" not in listed:
                node = self._file["obsp"][name]
                values = node.get("data", node) if isinstance(node, h5py.Group) else node
                if schema.CHECKSUM_ATTRIBUTE in values.attrs:
                    raise self._damage_error("its header")
        if any(path not in self._file for path in listed) or any(path.count("/") > 2 for path in paths):
            raise self._damage_error("its header")
        return version, paths

    def _damage_error(self, part: str) -> InputError:
        return InputError(f"{self.path} is damaged in {part}. Copy or compute it again.")

    def _not_a_result_error(self, finding: str) -> InputError:
        return InputError(f"{self.path} {finding}. Give a file made by `simcore compute`.")


def _check_sum(dataset: h5py.Dataset, values: NDArray[Any]) -> None:
    if zlib.adler32(hdf5.view_bytes(values).data) != dataset.attrs[schema.CHECKSUM_ATTRIBUTE]:
        raise ValueError("A checksum differs.")
