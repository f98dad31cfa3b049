"""A computed result, in a file or in memory, and the questions that it answers.

`Result` looks up ids, checks what was asked, and reads rows from the store. It answers `recommend` through a
`ListServer`. A key names one stored matrix: a measure such as `jac`, or a statistic of it such as `jac@confidence`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore.catalog.methods import describe_methods
from simcore.catalog.pair_statistics import describe_forecasts
from simcore.data.csr import Csr, Positions, Strip
from simcore.data.id_entries import Id, IdList
from simcore.data.id_index import By, IdIndex
from simcore.data.ids import Ids
from simcore.data.table import Table
from simcore.data.timeline import Trend
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.checks import check_number, check_switch, check_whole, check_word
from simcore.options.records import Resources
from simcore.recommender.serving import MAX_POWER, MAX_TREND_POWER, MIN_POWER, ListServer, RecommendedList
from simcore.runtime.outputs import PathLike, atomic_output
from simcore.store.in_memory import MemoryStore, load_file
from simcore.store.result_file import ResultFile
from simcore.store.schema import REQUESTED, find_measure, missing_statistic_error
from simcore.store.stored_matrices import (
    DegreeProducts,
    KnownPatterns,
    Matrix,
    SparseMatrix,
    computed_rows,
    read_block,
    read_scipy_matrix,
    split_into_batches,
)
from simcore.store.writer import write_copy

if TYPE_CHECKING:
    from scipy.sparse import csr_array


# A server with a power holds its own copy of the scores.
_MAX_SERVERS = 16


class Result:
    """Similarities with their labels, from `simcore.compute` or `simcore.open`. Threads may share one.

    From a file, only the rows that are asked for are read, and they are checked as they are read.
    An object is given by its id or display name; `by="id"` or `by="name"` says which, where both fit.
    The default measure is `jac`, or else the first.
    """

    def __init__(self, path: PathLike | MemoryStore) -> None:
        self._store = store = path if isinstance(path, MemoryStore) else ResultFile(path)
        self.label: str = store.path or "The result"
        """What messages call it."""
        self.provenance: dict[str, Any] = store.provenance
        self.measures: list[str] = store.measures
        self.degrees: NDArray[np.int64] = store.degrees
        self.computed: NDArray[np.bool_] | None = store.computed
        self.candidates: NDArray[np.bool_] | None = store.candidates
        self.trend: Trend | None = store.trend
        """With --trend, each object's `recent` links and its value among the `trends`."""
        self._servers: dict[tuple[str | None, float, float, str], ListServer] = {}

    @property
    def path(self) -> str | None:
        """The file that it was opened from, if any."""
        return self._store.path

    @property
    def objects(self) -> Ids:
        """The ids of the objects, in the order of rows and columns."""
        return self._store.objects

    @property
    def names(self) -> Ids | None:
        """The display name of each object, if the input had any."""
        return self._store.names

    def load(self) -> Self:
        """Read and check the whole file, hold it in memory from now on, and let go of the file.

        Returns:
            This result.

        Example:
            >>> result = simcore.open("films.h5").load()
        """
        if isinstance(file := self._store, ResultFile):
            self._store, self._servers = load_file(file), {}
            file.close()
        return self

    def save(self, file: PathLike, *, force: bool = False, compression: Literal["none", "gzip"] = "none") -> None:
        """Write a result file, which appears whole or not at all. `force` replaces one that exists."""
        check_switch("--force", force)
        check_word("--compression", compression, ("none", "gzip"))
        with atomic_output(file, force=force) as target:
            write_copy(target.draft, self._store, gzip=compression == "gzip")
            target.publish()

    @property
    def complete(self) -> bool:
        """Whether an unlisted pair of a computed row and a candidate column is known to score 0."""
        return self._is_uncut and "pairs" not in self.provenance

    @property
    def _is_uncut(self) -> bool:
        cuts = self.provenance
        return not (cuts.get("top_k") or "min_score" in cuts or cuts.get("min_overlap", 0) > 1)

    def position(self, object: Id, *, by: By = None) -> int:
        """Return the object's row and column."""
        return self._index.position(object, by)

    def key(self, measure: str | None = None) -> str:
        """Return the stored key for a measure, or for a figure such as `jaccard@confidence`."""
        if measure is None:
            return "jac" if "jac" in self.measures else self.measures[0]
        if measure in self._store.keys:
            return measure
        name, at, figure = str(measure).partition("@")
        key = find_measure(self.label, name, self.measures)
        if at and f"{key}@{figure}" not in self._store.keys:
            raise missing_statistic_error(self.label, key, figure, self.figures(key), self.provenance)
        return key + at + figure

    def figures(self, measure: str | None = None) -> list[str]:
        """Return the figures that are stored about a measure's pairs, such as overlap and confidence."""
        start = f"{self.key(measure)}@"
        return [key.removeprefix(start) for key in self._store.keys if key.startswith(start)]

    def order_key(self, measure: str | None = None) -> str:
        """Return the key by which a measure's neighbors are ordered: its own, or that of its expected score."""
        key = self.key(measure)
        by_expected = self.provenance.get("rank_by") == "expected" and f"{key}@expected" in self._store.keys
        return f"{key}@expected" if by_expected else key

    def neighbors(self, object: Id, measure: str | None = None, top_k: int = 10, *, by: By = None) -> Table:
        """The objects with the largest positive scores in this one's row. Ties go to the earlier object.

        A result computed with `rank_by="expected"` orders them by their expected scores.

        Returns:
            Rows with `object` and `score`, and with `name` and the figures where those are stored.

        Example:
            >>> result.neighbors("Toy Story (1995)", top_k=5).to_pandas()
        """
        check_whole("--top-k", top_k)
        key = self.key(measure)
        keys = {"score": key} | {figure: f"{key}@{figure}" for figure in self.figures(key)}
        blocks = self._read(keys.values(), self._check_row(self.position(object, by=by)))
        positive = np.flatnonzero(blocks[key].data > 0)
        self._warn_of_limits(top_k, len(positive))
        best = positive[np.argsort(-blocks[self.order_key(key)].data[positive], kind="stable")[:top_k]]
        positions = blocks[key].indices[best].tolist()
        cells = {"object": [self.objects[position] for position in positions]}
        if (names := self.names) is not None:
            cells["name"] = [names[position] for position in positions]
        cells |= {heading: _to_python_numbers(blocks[stored].data[best]) for heading, stored in keys.items()}
        rows = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
        caption = describe_forecasts(self.provenance) if "confidence" in cells else ""
        return Table(rows, {"object": self.objects}, list(cells), caption)

    def recommend(
        self,
        history: IdList,
        measure: str | None = None,
        *,
        length: int = 10,
        exclude: IdList | None = None,
        only: IdList | None = None,
        include_seen: bool = False,
        fill: bool = False,
        reasons: int = 0,
        power: float = 1.0,
        trend_power: float = 1.0,
        boost: Any = None,
        repeat_weight: float = 0.0,
        by: By = None,
        engine: Literal["numba", "numpy"] = "numba",
    ) -> RecommendedList:
        """Recommend to one person the objects most similar to those in a history. Fastest on a result in memory.

        Args:
            history: The ids or names of what the person has, or a dict or Series that gives each a weight.
            measure: The measure whose scores are added up. By default md, or else jac, or else the first.
            length: The most objects in the list.
            exclude: Never recommend these.
            only: Recommend only these: ids, or True or False for each id (a dict or Series) or for each of `objects`.
            include_seen: Also recommend what is in the history.
            fill: Complete a short list with the most popular objects or, if the result has a trend, with the recent
                bestsellers. Those rows are marked as `filled`.
            reasons: How many objects of the history to name as the reasons for each.
            power: Add up the scores to this power, from 0.1 to 1.
            trend_power: If the result was computed with a trend, multiply each score by that to this power.
            boost: Multiply some objects' scores: a dict or Series by id, or an array in the order of `objects`.
            repeat_weight: With `include_seen`, the share of a score that comes from the object's weight in the history.
            by: Whether objects are given by id or by name. By default ids are tried first.
            engine: numpy gives the same list without compiling anything.

        Returns:
            Rows with `rank`, `object` and `score`, best first. Unknown objects are skipped, and those of
            the history are listed in the answer's `unknown`.

        Example:
            >>> result.recommend({"1": 5.0, "260": 0.5}, length=10, only=in_stock, fill=True)
        """
        if type(length) is not int or type(reasons) is not int or length < 1 or reasons < 0:  # the checks are slow
            check_whole("--length", length)
            check_whole("--reasons", reasons, 0)
        if type(include_seen) is not bool or type(fill) is not bool:
            check_switch("--include-seen", include_seen)
            check_switch("--fill", fill)
        if repeat_weight != 0:
            check_number("--repeat-weight", repeat_weight, 0, 1)
            if not include_seen:
                raise InputError("--repeat-weight offers what a user already has. Add --include-seen, or leave it out.")
        settings = measure, power, trend_power, engine
        server = self._servers.get(settings) or self._make_server(*settings)
        index = self._index
        parsed = index.history(history, by)
        excluded = [] if include_seen else parsed.positions
        if exclude is not None:
            excluded = excluded + index.select(exclude, "--exclude", by)[0]
        if self.computed is not None:
            parsed = parsed.within(self.computed, self.objects)
        allowed = None if only is None else index.mask(only, "--only", by)
        boost = None if boost is None else index.factors(boost, "boost", by)
        return server.answer(parsed, excluded, allowed, boost, length, reasons, fill, repeat_weight)

    def has_neighbors(self, measure: str | None = None) -> NDArray[np.bool_]:
        """Mark the objects whose row lists any pair. A dense layout lists all."""
        matrix = self._matrix(self.key(measure))
        if isinstance(matrix, SparseMatrix):
            return np.diff(matrix.pattern.indptr) > 0
        return np.ones(len(self.degrees), np.bool_)

    def row(self, object: Id, measure: str | None = None, *, by: By = None) -> NDArray[Any]:
        """Return s(object, b) for every b in object order; 0 where no score is listed."""
        return self.block([object], None, measure, by=by)[0]

    def pair(self, source: Id, target: Id, measure: str | None = None, *, by: By = None) -> float | None:
        """Return s(source, target); None where a cut or a choice of columns left it unknown."""
        key = self.key(measure)
        row, column = self.position(source, by=by), self.position(target, by=by)
        block = self._read([key], self._check_row(row))[key]
        listed = block.data[block.indices == column]
        if len(listed):
            return _to_python_numbers(listed)[0]
        scored = self.complete and "@" not in key and (self.candidates is None or self.candidates[column])
        if REQUESTED in self._store.keys and self._is_uncut:
            scored = column in self._read([REQUESTED], self._check_row(row))[REQUESTED].indices
        return 0.0 if scored or row == column else None

    def block(
        self,
        rows: IdList,
        columns: IdList | None = None,
        measure: str | None = None,
        *,
        by: By = None,
        max_size: str | int = "5GB",
    ) -> NDArray[Any]:
        """Return a dense array of the given rows and columns, in the order given; 0 where no score is listed."""
        size = len(self.degrees)
        wanted_rows = self._positions(rows, "--rows", by)
        wanted_columns = np.arange(size) if columns is None else self._positions(columns, "--columns", by)
        self._check_rows(wanted_rows)
        return read_block(self._matrix(self.key(measure)), wanted_rows, wanted_columns, size, max_size)

    def matrix(self, measure: str | None = None, *, max_size: str | int = "5GB") -> "csr_array":
        """Return one whole matrix, objects x objects. Rows that were not computed are empty: see `computed`."""
        key = self.key(measure)
        matrix = read_scipy_matrix(
            self._matrix(key), self._check_rows(None), len(self.degrees), f"The matrix of {key}", max_size
        )
        if self.computed is not None and not self.computed.all():
            log.warning(
                "Only %d of %d rows were computed; the others are empty.", self.computed.sum(), len(self.degrees)
            )
        return matrix

    def strips(self, keys: Sequence[str], rows: ArrayLike | None = None) -> Iterator[Strip]:
        """Yield the matrices a few rows at a time, in CSR form. `rows` are positions; by default, all computed rows."""
        return (Strip(*strip) for strip in self.sparse_strips(keys, rows))

    def sparse_strips(
        self, keys: Sequence[str], rows: ArrayLike | None = None
    ) -> Iterator[tuple[NDArray[np.int64], dict[str, Csr]]]:
        """Yield the same as `strips`, each as its rows and its blocks."""
        stored = {typed: self.key(typed) for typed in keys}
        for batch in split_into_batches(map(self._matrix, stored.values()), self._check_rows(rows)):
            blocks = self._read(stored.values(), batch)
            yield batch, {typed: blocks[key] for typed, key in stored.items()}

    def layout(self, measure: str | None = None) -> str:
        """Return how a measure is stored: sparse, dense or factor."""
        return self._matrix(self.key(measure)).layout

    def dtype(self, measure: str | None = None) -> np.dtype[Any]:
        """Return the type of a measure's stored values."""
        return self._matrix(self.key(measure)).dtype

    def info(self) -> dict[str, Any]:
        """Return what the result holds and how it was made, as plain values."""
        size = len(self.degrees)
        matrices = []
        for key in self.measures:
            stored = self._matrix(key)
            facts = {"layout": stored.layout, "dtype": stored.dtype.name, "entries": stored.entries}
            matrices.append({"measure": key, **facts, "figures": self.figures(key)})
        return {
            "file": self.path,
            "bytes": self._store.bytes,
            "format_version": self._store.format_version,
            "objects": size,
            "computed_rows": len(self._check_rows(None)),
            "candidates": size if self.candidates is None else int(self.candidates.sum()),
            "names": self._store.has_names,
            "measures": matrices,
            "provenance": {name: value for name, value in self.provenance.items() if name != "trust_model"},
            "methods": describe_methods(self.provenance, self.measures),
        }

    def damaged(self) -> list[str]:
        """Read everything, and return the paths of the datasets that fail their checksums."""
        return self._store.damaged()

    def close(self) -> None:
        """Let go of the file. A result in memory goes on answering."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = "in memory" if self.path is None else repr(self.path)
        return f"Result({place}, {len(self.degrees):,} objects, measures={self.measures})"

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self._store, ResultFile):
            raise InputError(
                f"A result that reads from {self.path} cannot be pickled. "
                "Call its load() first, or send the path and open it on the other side."
            )
        return vars(self) | {"_servers": {}}  # they hold addresses in this process

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.objects, self.names, owner=self.label)

    def _make_server(
        self, measure: str | None, power: float, trend_power: float, engine: Literal["numba", "numpy"]
    ) -> ListServer:
        check_number("--trend-power", trend_power, 0, MAX_TREND_POWER)
        if self.trend is None and trend_power != 1:
            raise InputError(f"{self.label} holds no trend for --trend-power. Compute it with one, such as --trend=7d.")
        check_number("--power", power, MIN_POWER, MAX_POWER)
        if "pairs" in self.provenance:
            raise InputError(f"{self.label} holds only some pairs, which would give wrong lists. Compute whole rows.")
        matrix = self._matrix(self.key("md" if measure is None and "md" in self.measures else measure))
        resources = Resources(engine=engine)
        whole = matrix.in_memory if isinstance(matrix, SparseMatrix) else None
        counts, factors = (self.trend.recent, self.trend.trends**trend_power) if self.trend else (self.degrees, None)
        if self.candidates is not None:
            factors = np.where(self.candidates, 1.0 if factors is None else factors, 0.0)
        server = ListServer(
            self.objects, self.names, counts, factors, lambda rows: matrix.read(rows, {}), power, whole, resources
        )
        # A new dict, as other threads may be reading the old one.
        newest = list(self._servers.items())[1 - _MAX_SERVERS :]
        self._servers = dict(newest) | {(measure, power, trend_power, engine): server}
        return server

    def _positions(self, objects: IdList, option: str, by: By) -> Positions:
        return np.array([self.position(each, by=by) for each in self._index.parse_list(objects, option, by)], np.int64)

    def _check_rows(self, positions: ArrayLike | None) -> Positions:
        """Return the distinct rows, ascending, or for None all that were computed."""
        size = len(self.degrees)
        if positions is None:
            return computed_rows(size, self.computed)
        rows = np.unique(np.asarray(positions, np.int64))
        for row in rows[(rows < 0) | (rows >= size)]:
            raise InputError(f"{self.label} has no row {row}. Its rows run from 0 to {size - 1}.")
        if self.computed is not None and not self.computed[rows].all():
            self._check_row(rows[self.computed[rows].argmin()])
        return rows

    def _check_row(self, position: int) -> Positions:
        """Return the position as an array of rows. Raise InputError if that row was not computed."""
        if self.computed is not None and not self.computed[position]:
            raise InputError(
                f"{self.label} holds only some rows. That of {short_repr(self.objects[position])} was not computed, so "
                "its neighbors are unknown. Compute again with that object among the rows."
            )
        return np.array([position])

    def _matrix(self, key: str) -> Matrix:
        if key == "pa" and key not in self._store.keys:
            return DegreeProducts(self.degrees, self.candidates, self.provenance["dtype"])
        return self._store.matrix(key)

    def _read(self, keys: Iterable[str], rows: Positions) -> dict[str, Csr]:
        known: KnownPatterns = {}
        return {key: self._matrix(key).read(rows, known) for key in keys}

    def _warn_of_limits(self, top_k: int, listed: int) -> None:
        if "pairs" in self.provenance:
            log.warning("%s scores only a given list of pairs; closer neighbors may exist.", self.label)
        if self.candidates is not None and np.count_nonzero(~self.candidates) > self.provenance.get("excluded", 0):
            log.warning("%s scores only %d chosen candidates.", self.label, self.candidates.sum())
        if top_k > listed == self.provenance.get("top_k") and listed:
            log.warning("%s keeps only the top %d of each row.", self.label, listed)


def _to_python_numbers(values: NDArray[Any]) -> list[Any]:
    """Return the shortest Python numbers that stand for stored ones: 0.4, not 0.4000000059604645."""
    if values.dtype != np.float32:
        return values.tolist()
    return [each.item() if each.is_integer() else float(str(each)) for each in values]


@contextmanager
def open_result(file: PathLike | Result) -> Iterator[Result]:
    """Yield a result. A path is opened and closed again, and a `Result` stays as it is."""
    if isinstance(file, Result):
        yield file
        return
    with Result(file) as result:
        yield result
