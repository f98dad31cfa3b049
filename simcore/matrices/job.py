"""A similarity job: checked options first, then the network, then the job that they make together."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.figures import FIGURES, Figure
from simcore.catalog.specs import Selection
from simcore.data.csr import CsrPattern, starts_of
from simcore.data.id_index import IdIndex
from simcore.data.id_lists import IdList, id_text
from simcore.data.network import Network
from simcore.engines.engine import score_spec_for
from simcore.engines.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.log import log
from simcore.options.records import Controls, Options, option
from simcore.options.sizes import parse_size
from simcore.readers.inputs import id_rows, required_ids
from simcore.runtime.atomic_writes import PathLike
from simcore.trust.calibration import Calibration
from simcore.trust.false_discoveries import Discoveries
from simcore_fallback.chance import ChanceModel


@dataclass(frozen=True, kw_only=True)
class Output(Options):
    """Which scores are kept, and in what form."""

    top_k: int | None = option(None, "Keep each row's k largest positive scores; by default, all scores.", least=1)
    rank_by: Literal["score", "expected"] = option(
        "score", "With --top-k, expected keeps the neighbors that would score best with new users."
    )
    fdr: float | None = option(
        None, "Keep only pairs that beat chance, at this false discovery rate, such as 0.05.", least=0, most=1
    )
    seed: int = option(0, "The seed of the samples that --trust and --rank-by=expected learn from.")
    layout: Literal["sparse", "dense"] = option("sparse", "dense holds every pair, zeros too.")
    dtype: Literal["float32", "float64"] = option("float32", "The precision of the scores.")
    max_size: str | float = option("5GB", "Refuse a result larger than this.")
    rows: IdList | None = option(None, "Compute only these objects' rows: ID,ID.")
    rows_file: PathLike | None = option(None, "The same from a file, one id a line.")
    columns: IdList | None = option(None, "Allow only these objects as neighbors: ID,ID.")
    columns_file: PathLike | None = option(None, "The same from a file, one id a line.")
    pairs: Any = option(None, "Score only the pairs in this file, two ids a line.")

    def __post_init__(self) -> None:
        if any(self.dtype is kind or (isinstance(self.dtype, np.dtype) and self.dtype == kind) for kind in _FLOATS):
            object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        parse_size(self.max_size, "--max-size")
        super().__post_init__()
        if self.fdr in (0, 1):
            raise InputError(f"--fdr={self.fdr:g} tests nothing. Give a rate between 0 and 1, such as --fdr=0.05.")
        if self.rank_by == "expected":
            self.check_lists("--rank-by=expected")
        if self.pairs is not None and self.layout == "dense":
            raise InputError("With --layout=dense, pairs not in --pairs would read as 0. Leave one of them out.")

    def check_lists(self, flag: str) -> None:
        if self.top_k is None or self.layout == "dense" or self.pairs is not None:
            raise InputError(
                f"{flag} is about each object's K best neighbors. Give it with --top-k=K, "
                "and without --layout=dense or --pairs."
            )


_FLOATS = (np.float32, np.float64, float)


@dataclass(frozen=True, eq=False)
class Job:
    network: Network
    score_spec: ScoreSpec
    rows: NDArray[np.int64]
    """Ascending."""
    top_k: int | None = None
    dense: frozenset[str] = frozenset()
    """Keys of the measures that are wanted as dense blocks."""
    pairs: CsrPattern | None = None
    """The only pairs to score; one row for each of `rows`."""
    calibration: Calibration = field(default_factory=Calibration)
    chance: ChanceModel | None = None
    """Only where the neighbors get figures."""
    discoveries: Discoveries | None = None

    def figures(self, key: str) -> list[Figure]:
        """Those that are stored for a measure."""
        forecast = key in self.calibration.forecasters
        return [] if self.chance is None else [each for each in FIGURES.values() if forecast or not each.is_forecast]


def job_for(network: Network, selection: Selection, controls: Controls, output: Output) -> Job:
    objects, index = network.objects, IdIndex(network.objects, network.names)
    rows, candidates = chosen_rows(network, output), None
    if (columns := required_ids(index, "--columns", output.columns, output.columns_file)) is not None:
        candidates = np.zeros(len(objects), np.bool_)
        candidates[index.positions(columns, "--columns")] = True
    score_spec = replace(score_spec_for([network], selection, controls), dtype=output.dtype, candidates=candidates)
    dense = frozenset(score_spec.keys if output.layout == "dense" else ())
    top_k = None if output.top_k is None else int(output.top_k)
    if output.pairs is None:
        return Job(network, score_spec, np.arange(len(objects)) if rows is None else np.unique(rows), top_k, dense)
    if rows is not None or candidates is not None:
        raise InputError("--pairs already says which rows and columns to score. Leave out --rows and --columns.")
    sources, pattern = _pattern_of(output.pairs, index)
    return Job(network, score_spec, sources, top_k, pairs=pattern)


def chosen_rows(network: Network, output: Output) -> NDArray[np.int64] | None:
    """In the order given."""
    index = IdIndex(network.objects, network.names)
    rows = required_ids(index, "--rows", output.rows, output.rows_file)
    return None if rows is None else index.positions(rows, "--rows")


def _pattern_of(pairs: Any, index: IdIndex) -> tuple[NDArray[np.int64], CsrPattern]:
    if isinstance(pairs, str | os.PathLike):
        pairs = id_rows(pairs, 2)
        if len(pairs) > 1 and not index.select(list(pairs[0]), "--pairs")[0]:
            log.info("Taking %s as the header of --pairs.", ", ".join(pairs.pop(0)))
    # As objects, so that ids stay as they are; a data frame converts too, and bare text does not.
    table = np.array(list(pairs) if isinstance(pairs, set | frozenset) else pairs, dtype=object)
    texts = list(map(id_text, table.flat)) if table.shape[1:] == (2,) else []
    if not texts:
        raise InputError("--pairs holds no pairs. Give a file with two ids a line, or a list of (id, id).")
    sources, targets = np.unique(index.positions(texts, "--pairs").reshape(-1, 2), axis=0).T
    rows, lengths = np.unique(sources, return_counts=True)
    return rows, CsrPattern(starts_of(lengths), targets.astype(np.int32))
