"""A similarity job: its options, the plain data that they make with a network, and its worker.

`make_job` resolves the chosen rows, columns and pairs. `add_trust_models` then fits what --trust, --rank-by and --fdr
need. `StripMaker` computes the job's strips, in this process or on a cluster's workers. A strip is some consecutive
rows of every matrix of the result. Under --trust or --fdr, each statistic of the listed pairs is a further matrix.
"""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import FORECASTS, PAIR_STATISTICS, FreshSample, PairStatistic
from simcore.catalog.specs import Selection
from simcore.data.csr import (
    Arrays,
    Block,
    Csr,
    Positions,
    indptr_from_lengths,
    slice_rows,
    to_arrays,
    to_dense,
)
from simcore.data.groups import merge_groups
from simcore.data.id_entries import IdList, id_text
from simcore.data.id_index import IdIndex
from simcore.data.network import Network
from simcore.data.timeline import Trend
from simcore.engine.group_tests import make_engine
from simcore.engine.score_spec import ScoreSpec, keep_scored
from simcore.engine.similarity import make_score_spec
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import parse_size
from simcore.options.read_options import GROUPS_HELP, Groups
from simcore.options.records import Controls, Options, Resources, option
from simcore.readers.inputs import read_id_file, read_required_ids
from simcore.runtime.outputs import PathLike
from simcore.runtime.runner import Runner
from simcore.store.schema import REQUESTED
from simcore.trust.calibration import Calibration, Calibrator, calibrate, fit_rankers
from simcore.trust.neighbor_lists import NeighborLister, compute_pair_statistics
from simcore.trust.samples import check_split, choose_fresh_sample, describe_dependent_users, make_root_sample
from simcore.trust.significance import Discoveries, find_discoveries, find_min_overlaps, fit_configuration_model
from simcore_fallback.forecasts import NeighborLists
from simcore_fallback.significance import ConfigurationModel

if TYPE_CHECKING:
    from simcore.runtime.cluster import Cluster


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """Which scores are kept, and in what form."""

    top_k: int | None = option(None, "Keep each row's k largest positive scores; by default, all scores.", minimum=1)
    rank_by: Literal["score", "expected"] = option(
        "score", "With --top-k, expected keeps the neighbors that would score best in a fresh sample."
    )
    fdr: float | None = option(
        None, "Keep only pairs that beat chance, at this false discovery rate, such as 0.05.", minimum=0, maximum=1
    )
    split: Literal["auto", "users", "time"] = option(
        "auto", "Whether forecasts are about new users or the next period; by default the latter, if there are times."
    )
    groups: Groups | None = option(None, GROUPS_HELP, compare=False)
    seed: int = option(0, "The seed of the samples that --trust and --rank-by=expected learn from.")
    layout: Literal["sparse", "dense"] = option("sparse", "dense holds every pair, zeros too.")
    dtype: Literal["float32", "float64"] = option("float32", "The precision of the scores.")
    max_size: str | float = option("5GB", "Refuse a result larger than this.")
    rows: IdList | None = option(None, "Compute only these objects' rows: ID,ID.")
    rows_file: PathLike | None = option(None, "The same from a file, one id a line.")
    columns: IdList | None = option(None, "Allow only these objects as neighbors: ID,ID.")
    columns_file: PathLike | None = option(None, "The same from a file, one id a line.")
    exclude: IdList | None = option(
        None, "Never list these objects as neighbors, such as the codes for postage: ID,ID."
    )
    pairs: Any = option(None, "Score only the pairs in this file, two ids a line.")

    def __post_init__(self) -> None:
        if isinstance(self.dtype, np.dtype | type) and self.dtype in (np.float32, np.float64, float):
            object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        parse_size(self.max_size, "--max-size")
        super().__post_init__()
        if self.fdr in (0, 1):
            raise InputError(f"--fdr={self.fdr:g} tests nothing. Give a rate between 0 and 1, such as --fdr=0.05.")
        if self.rank_by == "expected":
            self.check_lists("--rank-by=expected")
        check_split(self.split, self.groups)
        if self.pairs is not None and self.layout == "dense":
            raise InputError("With --layout=dense, pairs not in --pairs would read as 0. Leave one of them out.")

    @property
    def max_bytes(self) -> int:
        """--max-size, in bytes."""
        return parse_size(self.max_size, "--max-size")

    def check_use(self, trust: bool) -> None:
        """Raise InputError if --split or --groups is given, and nothing would use it."""
        has_forecasts = trust or self.rank_by == "expected"
        if self.split != "auto" and not has_forecasts:
            raise InputError("--split applies to --trust and --rank-by=expected. Add one of them, or leave it out.")
        if self.groups is not None and not (has_forecasts or self.fdr):
            raise InputError("--groups applies to --trust, --rank-by=expected and --fdr. Add one, or leave it out.")

    def check_lists(self, flag: str) -> None:
        """Raise InputError unless the result will be top-k lists, which the option `flag` needs."""
        if self.top_k is None or self.layout == "dense" or self.pairs is not None:
            raise InputError(
                f"{flag} is about each object's K best neighbors. Give it with --top-k=K, "
                "and without --layout=dense or --pairs."
            )


@dataclass(frozen=True, eq=False)
class SimilarityJob:
    """All that is needed to compute any strip of a result."""

    network: Network
    score_spec: ScoreSpec
    rows: NDArray[np.int64]
    """The objects whose rows are computed, ascending."""
    top_k: int | None = None
    dense: frozenset[str] = frozenset()
    """Keys of the measures that are wanted as dense blocks."""
    pairs: Csr | None = None
    """The only pairs to score; one row for each of `rows`."""
    calibration: Calibration = field(default_factory=Calibration)
    fresh_sample: FreshSample | None = None
    """What the forecasts are about, under --trust or --rank-by=expected."""
    null_model: ConfigurationModel | None = None
    """For `chance` and `log10_p`. It is there only if the pairs get statistics."""
    discoveries: Discoveries | None = None
    """What --fdr found."""
    trend: Trend | None = None
    """What --trend stores beside the scores."""

    def statistics(self, key: str) -> list[PairStatistic]:
        """Return the statistics of pairs that are stored for a measure."""
        if self.null_model is None:
            return []
        is_stored = dict.fromkeys(FORECASTS, key in self.calibration.forecasters)
        is_stored |= {"group_overlap": self.network.user_groups is not None, "log10_q": self.discoveries is not None}
        return [statistic for name, statistic in PAIR_STATISTICS.items() if is_stored.get(name, True)]


def make_job(network: Network, selection: Selection, controls: Controls, output: OutputOptions) -> SimilarityJob:
    """Return the job for these options, as yet without any model of trust."""
    objects = network.objects
    index = IdIndex(objects, network.names)
    rows = find_chosen_rows(network, output)
    candidates = None
    if (columns := read_required_ids(index, "--columns", output.columns, output.columns_file)) is not None:
        candidates = np.zeros(len(objects), np.bool_)
        candidates[index.positions(columns, "--columns")] = True
    if output.exclude is not None:
        candidates = np.ones(len(objects), np.bool_) if candidates is None else candidates
        candidates[index.select_known(output.exclude, "--exclude")] = False
    score_spec = replace(make_score_spec([network], selection, controls), dtype=output.dtype, candidates=candidates)
    dense = frozenset(score_spec.keys if output.layout == "dense" else ())
    top_k = None if output.top_k is None else int(output.top_k)
    if output.pairs is None:
        rows = np.arange(len(objects)) if rows is None else np.unique(rows)
        return SimilarityJob(network, score_spec, rows, top_k, dense)
    if rows is not None or candidates is not None:
        raise InputError(
            "--pairs already says which rows and columns to score. Leave out --rows, --columns and --exclude."
        )
    sources, pattern = _read_pairs(output.pairs, index)
    return SimilarityJob(network, score_spec, sources, top_k, pairs=pattern)


def find_chosen_rows(network: Network, output: OutputOptions) -> NDArray[np.int64] | None:
    """Return the objects of --rows in the order given, or None for all."""
    index = IdIndex(network.objects, network.names)
    rows = read_required_ids(index, "--rows", output.rows, output.rows_file)
    return None if rows is None else index.positions(rows, "--rows")


def _read_pairs(pairs: Any, index: IdIndex) -> tuple[NDArray[np.int64], Csr]:
    """Return the sources of --pairs, ascending, and a row of targets for each."""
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
    job: SimilarityJob,
    output: OutputOptions,
    resources: Resources,
    cluster: "Cluster | None" = None,
    *,
    trust: bool = False,
    resamples: int = 0,
) -> SimilarityJob:
    """Return the job with the models that --trust, --rank-by=expected and --fdr need.

    They are fitted to the whole network, so a row is the same whichever others are computed with it.
    """
    network, score_spec = job.network, job.score_spec
    ranked = output.rank_by == "expected"
    if not (trust or ranked or output.fdr):
        return job
    for spec in score_spec.specs:
        if spec.measure.is_ease:
            raise InputError(
                f"--trust, --rank-by=expected and --fdr judge a pair by its shared users, but {spec.key} depends on "
                "all other objects too. Compute it in a run without them."
            )
    kind = choose_fresh_sample(network, output.split) if trust or ranked else None
    if sign := describe_dependent_users(network):
        log.warning("%s", sign)
    if trust or output.fdr:
        job = _add_null_model(job, output.fdr, resources, cluster)
    if job.top_k is None or kind is None:
        return job
    level = job.discoveries.level if job.discoveries else None
    make_root = partial(make_root_sample, network, kind, score_spec, job.top_k, seed=output.seed, level=level)
    runner = Runner(partial(Calibrator, make_root), resources, cluster)
    calibration = calibrate(runner, resamples, ranked=ranked) if trust else Calibration(fit_rankers(runner.worker.root))
    return replace(job, calibration=calibration, fresh_sample=kind)


def _add_null_model(
    job: SimilarityJob, rate: float | None, resources: Resources, cluster: "Cluster | None"
) -> SimilarityJob:
    """Return the job with its null model and, for a false discovery rate, with the overlaps that pairs must reach."""
    tested = merge_groups(job.network)
    job = replace(job, null_model=(model := fit_configuration_model(tested)))
    if not rate:
        return job
    discoveries = find_discoveries(tested, model, rate, resources, cluster)
    if discoveries.pairs:
        among = "" if tested is job.network else " among the groups,"
        log.info(f"{discoveries.pairs:,} pairs beat chance{among} at a false discovery rate of {rate:g}.")
    else:
        log.warning(f"No pairs beat chance at a false discovery rate of {rate:g}.")
    score_spec = replace(job.score_spec, min_overlaps=find_min_overlaps(model, discoveries.level, resources))
    return replace(job, score_spec=score_spec, discoveries=discoveries)


def choose_attachment_layout(job: SimilarityJob, selection: Selection) -> SimilarityJob:
    """Decide how an uncut `pa`, which has no zeros, is stored: densely if it was named, and else as the degrees."""
    score_spec = job.score_spec
    is_uncut = job.top_k is None and job.pairs is None and not job.dense and score_spec.controls.min_score is None
    attachment = [spec for spec in score_spec.specs if score_spec.is_dense(spec) and not spec.measure.is_ease]
    if not (is_uncut and attachment):
        return job
    if attachment[0].key not in selection.implied:
        return replace(job, dense=frozenset([attachment[0].key]))
    log.info("pa is non-zero everywhere, so the file holds its factor, the degrees; simcore rebuilds its rows.")
    others = tuple(spec for spec in score_spec.specs if spec not in attachment)
    return replace(job, score_spec=replace(score_spec, specs=others))


class StripMaker:
    """The worker of a similarity job. `strip` is its task."""

    def __init__(self, job: SimilarityJob, resources: Resources) -> None:
        self.job = job
        if job.fresh_sample or job.null_model:
            k = job.top_k if job.top_k and job.fresh_sample else 0
            self.lister = NeighborLister(job.network, job.score_spec, k, resources, by_time=job.fresh_sample == "time")
            self.engine = self.lister.engine
        else:
            top_only = job.top_k is not None and job.pairs is None
            self.engine = make_engine(job.network, job.score_spec, resources, top_only=top_only)

    def strip(self, first: int, stop: int) -> Arrays:
        """Return the job's rows from `first` up to `stop`."""
        job = self.job
        rows = job.rows[first:stop]
        if job.pairs is not None:
            return to_arrays(self._score_given_pairs(rows, slice_rows(job.pairs, first, stop)))
        if job.fresh_sample:
            return to_arrays(self._make_blocks(self.lister.list_neighbors(rows, job.calibration.rankers)))
        if job.null_model:
            return to_arrays(self._make_blocks(self.lister.list_rows(rows, job.top_k)))
        return to_arrays(self.engine.compute_blocks(rows, job.top_k, job.dense))

    def _make_blocks(self, all_lists: dict[str, NeighborLists]) -> dict[str, Block]:
        """Return a block for each measure's scores, and one for each statistic of its pairs."""
        job = self.job
        blocks: dict[str, Block] = {}
        for key, lists in all_lists.items():
            values = {key: lists.scores}
            if job.null_model is not None:
                models = job.calibration.forecasters.get(key), job.null_model, job.discoveries
                statistics = compute_pair_statistics(lists, *models, self.lister.resources)
                values |= {f"{key}@{each.name}": statistics[each.name] for each in job.statistics(key)}
            for name, data in values.items():
                block = Csr(lists.indptr, lists.indices, data)
                blocks[name] = to_dense(block, len(lists.degrees)) if key in job.dense else block
        return blocks

    def _score_given_pairs(self, rows: Positions, pattern: Csr) -> dict[str, Block]:
        job = self.job
        blocks: dict[str, Block] = {}
        for key, pairs in self.engine.score_pairs(rows, dict.fromkeys(job.score_spec.keys, pattern)).items():
            block, kept = keep_scored(pattern, pairs, job.top_k)
            if job.null_model:
                blocks |= self._make_blocks({key: self.lister.make_lists(rows, block, pairs.overlaps[kept])})
            else:
                blocks[key] = block
        blocks[REQUESTED] = pattern._replace(data=np.ones(len(pattern.indices), np.int8))
        return blocks
