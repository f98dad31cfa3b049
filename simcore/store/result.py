"""The reader of result files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore.data.csr import CsrRows, Strip
from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import check_whole
from simcore.options.sizes import format_size, parse_size
from simcore.runtime.atomic_writes import PathLike
from simcore.store.header import FIGURES, index_dtype
from simcore.store.lookup import ObjectFinder, find_measure
from simcore.store.matrix_readers import DegreeProducts, DenseMatrix, KnownPlaces, Matrix, SparseMatrix
from simcore.store.source import Source

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STRIP_ENTRIES = 1 << 20

Object = str | int


class Result:
    """A result file, open for reading. Only the rows that are asked for are read.

    An object is given by its id or display name; `by="id"` or `by="name"` says which, where both fit.
    The default measure is `jac`, or else the file's first.
    """

    def __init__(self, path: PathLike) -> None:
        self._source = source = Source(path)
        self.path = source.path
        self._matrices: dict[str, Matrix] = {}
        self._offsets: dict[Any, NDArray[Any]] = {}
        try:
            self.provenance: dict[str, Any] = {
                path.removeprefix("uns/simcore/"): source.scalar(path)
                for path in source.contents
                if path.startswith("uns/simcore/") and path != "uns/simcore/measures"
            }
            self.measures: list[str] = source.scalar("uns/simcore/measures").split(",")
            self.degrees: NDArray[np.int64] = source.numbers("obs/degree")
            self.computed = self._marks("obs/computed")
            self.candidates = self._marks("obs/candidate")
        except BaseException:
            self.close()
            raise

    @cached_property
    def objects(self) -> Ids:
        return self._source.texts("obs/id")

    @cached_property
    def names(self) -> Ids | None:
        return self._source.texts("obs/name") if "obs/name" in self._source.contents else None

    @property
    def complete(self) -> bool:
        """Whether an unlisted pair of a computed row and a candidate column is known to score 0."""
        return self._uncut and "pairs" not in self.provenance

    @property
    def _uncut(self) -> bool:
        cuts = self.provenance
        return not (cuts.get("top_k") or "min_score" in cuts or cuts.get("min_overlap", 0) > 1)

    def position(self, object: Object, *, by: str | None = None) -> int:
        """The object's row and column."""
        return self._finder.position(object, by)

    def key(self, measure: str | None = None) -> str:
        """The stored key for a measure, or for a figure such as `jaccard@confidence`."""
        if measure is None:
            return "jac" if "jac" in self.measures else self.measures[0]
        if str(measure).startswith("@") and self._stores(measure):  # belongs to no one measure
            return measure
        name, at, figure = str(measure).partition("@")
        key = find_measure(self.path, name, self.measures)
        if at and not self._stores(f"{key}@{figure}"):
            raise InputError(f"{self.path} holds no {figure} for {key}. Compute it with --top-k and --resamples.")
        return key + at + figure

    def figures(self, measure: str | None = None) -> list[str]:
        """Which of overlap, confidence and spread are stored for a measure."""
        key = self.key(measure)
        return [figure for figure in FIGURES if self._stores(f"{key}@{figure}")]

    def neighbors(
        self, object: Object, measure: str | None = None, top_k: int = 10, *, by: str | None = None
    ) -> list[dict[str, Any]]:
        """The objects with the largest positive scores in this one's row. Ties go to the earlier object."""
        check_whole("--top-k", top_k)
        key = self.key(measure)
        keys = {"score": key} | {figure: f"{key}@{figure}" for figure in self.figures(key)}
        blocks = self._read(list(keys.values()), self._rows([self.position(object, by=by)]))
        scores = blocks[key].values
        positive = np.flatnonzero(scores > 0)
        self._note_limits(top_k, len(positive))
        neighbors = []
        for entry in positive[np.argsort(-scores[positive], kind="stable")[:top_k]]:
            column = blocks[key].columns[entry]
            name = {} if self.names is None else {"name": self.names[column]}
            numbers = {label: _plain(blocks[each].values[entry]) for label, each in keys.items()}
            neighbors.append({"object": self.objects[column], **name, **numbers})
        return neighbors

    def row(self, object: Object, measure: str | None = None, *, by: str | None = None) -> NDArray[Any]:
        """s(object, b) for every b in object order; 0 where no score is listed."""
        return self.block([object], None, measure, by=by)[0]

    def pair(
        self, source: Object, target: Object, measure: str | None = None, *, by: str | None = None
    ) -> float | None:
        """s(source, target); None where a cut or a choice of columns left it unknown."""
        key, row, column = self.key(measure), self.position(source, by=by), self.position(target, by=by)
        block = self._read([key], self._rows([row]))[key]
        listed = block.values[block.columns == column]
        if len(listed):
            return _plain(listed[0])
        scored = self.complete and "@" not in key and (self.candidates is None or self.candidates[column])
        if self._stores("@requested") and self._uncut:
            scored = column in self._read(["@requested"], self._rows([row]))["@requested"].columns
        return 0.0 if scored or row == column else None

    def block(
        self,
        rows: Iterable[Object],
        columns: Iterable[Object] | None = None,
        measure: str | None = None,
        *,
        by: str | None = None,
        max_size: str | int = "5GB",
    ) -> NDArray[Any]:
        """A dense array of the given rows and columns, in the order given; 0 where no score is listed."""
        key, size = self.key(measure), len(self.degrees)
        wanted_rows = self._positions(rows, by)
        wanted_columns = np.arange(size) if columns is None else self._positions(columns, by)
        dtype = self._matrix(key).dtype
        _check_size("The block", len(wanted_rows) * len(wanted_columns) * dtype.itemsize, max_size)
        values = np.empty((len(wanted_rows), len(wanted_columns)), dtype)
        for place, row in enumerate(wanted_rows):
            block = self._read([key], self._rows([row]))[key]
            whole = np.zeros(size, dtype)
            whole[block.columns] = block.values
            values[place] = whole[wanted_columns]
        return values

    def matrix(self, measure: str | None = None, *, max_size: str | int = "5GB") -> "csr_array":
        """One whole matrix, objects x objects. Rows that were not computed are empty: see `computed`."""
        from scipy.sparse import csr_array

        key, size = self.key(measure), len(self.degrees)
        stored = self._matrix(key)
        entries = 0
        for count in self._entry_counts(key):
            entries += count
            needed = entries * stored.dtype.itemsize + (entries + size + 1) * index_dtype(entries).itemsize
            _check_size(f"The matrix of {key}", needed, max_size)
        self.check([key])
        if self.computed is not None and not self.computed.all():
            log.warning("Only %d of %d rows were computed; the others are empty.", self.computed.sum(), size)
        data, indices = np.empty(entries, stored.dtype), np.empty(entries, index_dtype(entries))
        indptr, filled = np.zeros(size + 1, indices.dtype), 0
        for rows, blocks in self.sparse_strips([key]):
            block = blocks[key]
            span = slice(filled, filled + len(block.values))
            data[span], indices[span], indptr[rows + 1] = block.values, block.columns, np.diff(block.starts)
            filled = span.stop
        return csr_array((data, indices, np.cumsum(indptr, out=indptr)), shape=(size, size))

    def strips(self, keys: Sequence[str], rows: ArrayLike | None = None) -> Iterator[Strip]:
        """Strips of bounded size, all of CsrRows. `rows` are positions; by default, all computed rows."""
        return (Strip(*strip) for strip in self.sparse_strips(keys, rows))

    def sparse_strips(
        self, keys: Sequence[str], rows: ArrayLike | None = None
    ) -> Iterator[tuple[NDArray[np.int64], dict[str, CsrRows]]]:
        """The same as `strips`, as rows and blocks."""
        stored, wanted = {typed: self.key(typed) for typed in keys}, self._rows(rows)
        costs = np.ones(len(wanted), np.int64)
        for key in stored.values():
            with self._source.reading(f"/obsp/{key}"):
                costs += self._matrix(key).costs(wanted)
        totals = np.cumsum(costs)
        start = 0
        while start < len(wanted):
            limit = totals[start] - costs[start] + STRIP_ENTRIES
            stop = max(start + 1, int(np.searchsorted(totals, limit, "right")))
            blocks = self._read(list(stored.values()), wanted[start:stop])
            yield wanted[start:stop], {typed: blocks[key] for typed, key in stored.items()}
            start = stop

    def layout(self, measure: str | None = None) -> str:
        """How a measure is stored: sparse, dense or factor."""
        return self._matrix(self.key(measure)).layout

    def dtype(self, measure: str | None = None) -> np.dtype[Any]:
        return self._matrix(self.key(measure)).dtype

    def info(self) -> dict[str, Any]:
        """What the file holds and how it was made, as plain values."""
        size = len(self.degrees)
        matrices = []
        for key in self.measures:
            stored = self._matrix(key)
            facts = {"layout": stored.layout, "dtype": stored.dtype.name, "entries": stored.entries}
            matrices.append({"measure": key, **facts, "figures": self.figures(key)})
        return {
            "file": self.path,
            "bytes": os.fstat(self._source.file.id.get_vfd_handle()).st_size,
            "format_version": self._source.format_version,
            "objects": size,
            "computed_rows": len(self._rows(None)),
            "candidates": size if self.candidates is None else int(self.candidates.sum()),
            "names": "obs/name" in self._source.contents,
            "measures": matrices,
            "provenance": dict(self.provenance),
        }

    def damaged(self) -> list[str]:
        """Read everything, and return the paths of the datasets that fail their checksums."""
        return self._source.damaged(self._source.contents)

    def check(self, keys: Sequence[str]) -> None:
        """Raise if one of these stored matrices fails its checksums."""
        homes = [["obsp", key] for key in keys]
        failed = self._source.damaged([path for path in self._source.contents if path.split("/")[:2] in homes])
        if failed:
            raise self._source.damage(", ".join(failed))

    def close(self) -> None:
        self._source.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Result({self.path!r}, {len(self.degrees):,} objects, measures={self.measures})"

    @cached_property
    def _finder(self) -> ObjectFinder:
        return ObjectFinder(self.path, self.objects, self.names)

    def _marks(self, path: str) -> NDArray[np.bool_] | None:
        return self._source.numbers(path) if path in self._source.contents else None

    def _stores(self, key: str) -> bool:
        return f"obsp/{key}" in self._source.contents or f"obsp/{key}/data" in self._source.contents

    def _positions(self, objects: Iterable[Object], by: str | None) -> NDArray[np.int64]:
        each = [objects] if isinstance(objects, str) else objects
        return np.array([self.position(object, by=by) for object in each], np.int64)

    def _rows(self, positions: ArrayLike | None) -> NDArray[np.int64]:
        size = len(self.degrees)
        if positions is None:
            return np.arange(size) if self.computed is None else np.flatnonzero(self.computed)
        rows = np.unique(np.asarray(positions, np.int64))
        for row in rows[(rows < 0) | (rows >= size)]:
            raise InputError(f"{self.path} has no row {row}. Its rows run from 0 to {size - 1}.")
        for row in () if self.computed is None else rows[~self.computed[rows]]:
            raise InputError(
                f"The row of {self.objects[row]!r} was not computed in {self.path}, so its neighbors are "
                "unknown. Compute again with that object among the rows."
            )
        return rows

    def _matrix(self, key: str) -> Matrix:
        if key not in self._matrices:
            source, size = self._source, len(self.degrees)
            with source.reading(f"/obsp/{key}"):
                if f"obsp/{key}" in source.contents:
                    self._matrices[key] = DenseMatrix(source, key, size, len(self._rows(None)))
                elif key == "pa" and not self._stores(key):
                    self._matrices[key] = DegreeProducts(self.degrees, self.candidates, self.provenance["dtype"])
                else:
                    self._matrices[key] = SparseMatrix(source, key, size, self._offsets)
        return self._matrices[key]

    def _read(self, keys: list[str], rows: NDArray[np.int64]) -> dict[str, CsrRows]:
        known: KnownPlaces = {}
        blocks = {}
        for key in keys:
            with self._source.reading(f"/obsp/{key}"):
                blocks[key] = self._matrix(key).read(rows, known)
            if not np.isfinite(blocks[key].values).all():
                raise self._source.damage(f"/obsp/{key}")
        return blocks

    def _entry_counts(self, key: str) -> Iterable[int]:
        if self.layout(key) == "sparse":
            return [self._matrix(key).entries]
        return (len(blocks[key].values) for _, blocks in self.sparse_strips([key]))

    def _note_limits(self, top_k: int, listed: int) -> None:
        if "pairs" in self.provenance:
            log.warning("Only a given list of pairs was scored in %s; closer neighbors may exist.", self.path)
        if self.candidates is not None and not self.candidates.all():
            log.warning("Only %d chosen candidates were scored in %s.", self.candidates.sum(), self.path)
        if top_k > listed == self.provenance.get("top_k") and listed:
            log.warning("%s keeps only the top %d of each row.", self.path, listed)


def _check_size(what: str, needed: int, max_size: str | int) -> None:
    limit = parse_size(max_size, "--max-size")
    if needed > limit:
        raise InputError(
            f"{what} needs more than --max-size={format_size(limit)} of memory (at least "
            f"{format_size(needed)}). Raise the limit, read it in strips, or compute with --top-k."
        )


def _plain(number: np.generic) -> Any:
    """The shortest Python number that stands for a stored one: 0.4, not 0.4000000059604645."""
    return number.item() if number == np.rint(number) else float(str(number))
