"""A similarity job: checked options first, then the network, then the job that they make together.

Adds to a job what --trust, --rank-by and --fdr need, and says what was found.
"""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import PAIR_STATISTICS, PairStatistic
from simcore.catalog.specs import Selection
from simcore.data.csr import Csr, indptr_from_lengths
from simcore.data.id_index import IdIndex
from simcore.data.id_lists import IdList, id_text
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import make_score_spec
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import parse_size
from simcore.options.records import Controls, Options, Resources, option
from simcore.readers.inputs import read_id_file, read_required_ids
from simcore.runtime.outputs import PathLike
from simcore.trust.calibration import Calibration, calibrate, fit_rankers, make_root_sample
from simcore.trust.significance import Discoveries, find_discoveries, find_min_overlaps, fit_configuration_model
from simcore_fallback.significance import ConfigurationModel


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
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
class SimilarityJob:
    network: Network
    score_spec: ScoreSpec
    rows: NDArray[np.int64]
    """Ascending."""
    top_k: int | None = None
    dense: frozenset[str] = frozenset()
    """Keys of the measures that are wanted as dense blocks."""
    pairs: Csr | None = None
    """The only pairs to score; one row for each of `rows`."""
    calibration: Calibration = field(default_factory=Calibration)
    chance: ConfigurationModel | None = None
    """Only where the neighbors get figures."""
    discoveries: Discoveries | None = None

    def figures(self, key: str) -> list[PairStatistic]:
        """Those that are stored for a measure."""
        forecast = key in self.calibration.forecasters
        return (
            []
            if self.chance is None
            else [each for each in PAIR_STATISTICS.values() if forecast or not each.is_forecast]
        )


def make_job(network: Network, selection: Selection, controls: Controls, output: OutputOptions) -> SimilarityJob:
    objects, index = network.objects, IdIndex(network.objects, network.names)
    rows, candidates = find_chosen_rows(network, output), None
    if (columns := read_required_ids(index, "--columns", output.columns, output.columns_file)) is not None:
        candidates = np.zeros(len(objects), np.bool_)
        candidates[index.positions(columns, "--columns")] = True
    score_spec = replace(make_score_spec([network], selection, controls), dtype=output.dtype, candidates=candidates)
    dense = frozenset(score_spec.keys if output.layout == "dense" else ())
    top_k = None if output.top_k is None else int(output.top_k)
    if output.pairs is None:
        return SimilarityJob(
            network, score_spec, np.arange(len(objects)) if rows is None else np.unique(rows), top_k, dense
        )
    if rows is not None or candidates is not None:
        raise InputError("--pairs already says which rows and columns to score. Leave out --rows and --columns.")
    sources, pattern = _pattern_of(output.pairs, index)
    return SimilarityJob(network, score_spec, sources, top_k, pairs=pattern)


def find_chosen_rows(network: Network, output: OutputOptions) -> NDArray[np.int64] | None:
    """In the order given."""
    index = IdIndex(network.objects, network.names)
    rows = read_required_ids(index, "--rows", output.rows, output.rows_file)
    return None if rows is None else index.positions(rows, "--rows")


def _pattern_of(pairs: Any, index: IdIndex) -> tuple[NDArray[np.int64], Csr]:
    if isinstance(pairs, str | os.PathLike):
        pairs = read_id_file(pairs, 2)
        if len(pairs) > 1 and not index.select(list(pairs[0]), "--pairs")[0]:
            log.info("Taking %s as the header of --pairs.", ", ".join(pairs.pop(0)))
    # As objects, so that ids stay as they are; a data frame converts too, and bare text does not.
    table = np.array(list(pairs) if isinstance(pairs, set | frozenset) else pairs, dtype=object)
    texts = list(map(id_text, table.flat)) if table.shape[1:] == (2,) else []
    if not texts:
        raise InputError("--pairs holds no pairs. Give a file with two ids a line, or a list of (id, id).")
    sources, targets = np.unique(index.positions(texts, "--pairs").reshape(-1, 2), axis=0).T
    rows, lengths = np.unique(sources, return_counts=True)
    return rows, Csr(indptr_from_lengths(lengths), targets.astype(np.int32))


def add_trust_models(
    job: SimilarityJob, output: OutputOptions, resources: Resources, *, trust: bool = False, resamples: int = 0
) -> SimilarityJob:
    """Fits come from the whole network, so a row is the same whichever others are computed with it."""
    ranked, given, rate = output.rank_by == "expected", job.score_spec, output.fdr
    if (trust or ranked or rate) and (solved := [spec.key for spec in given.specs if spec.measure.is_ease]):
        raise InputError(
            f"--trust, --rank-by=expected and --fdr judge a pair by its shared users, but {solved[0]} depends on all "
            "other objects too. Compute it in a run without them."
        )

    model = fit_configuration_model(job.network) if trust or rate else None
    if model and rate:
        found = find_discoveries(job.network, model, rate, resources)
        score_spec = replace(given, min_overlaps=find_min_overlaps(model, found.level, resources))
        job = replace(job, score_spec=score_spec, discoveries=found)
        say = log.info if found.pairs else log.warning
        say("%s pairs beat chance at a false discovery rate of %g.", f"{found.pairs:,}" if found.pairs else "No", rate)
    if job.top_k is None or not (trust or ranked):
        return job
    level = job.discoveries.level if job.discoveries else None
    whole = make_root_sample(job.network, given, job.top_k, resources, output.seed, level)
    calibration = calibrate(whole, resamples, ranked=ranked) if trust else Calibration(fit_rankers(whole))
    return replace(job, calibration=calibration, chance=model if trust else None)
