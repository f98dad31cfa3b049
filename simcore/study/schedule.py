"""The tasks of a study, their order, and how their results come together.

Each task works on one split, and runs in this process or on a cluster's worker. There are two rounds. The first
measures the paper's figures and recurrence, and picks a measure by recurrence. The second looks closely at that one,
and adds repeats if the errors of ρ are still large.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from operator import itemgetter

import numpy as np

from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.data.table import Row, average_with_errors, group_rows
from simcore.engine.backends import pass_seconds
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.log import progress
from simcore.options.records import Resources
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.model import Model
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task, decode_json, encode_json
from simcore.sampling.null_models import make_random_network, reshuffle
from simcore.sampling.permutations import Permuter
from simcore.sampling.precision import count_needed_repeats
from simcore.sampling.splits import Samples, Splitter
from simcore.study import verdict
from simcore.study.curves import CURVE_USERS, PROTOCOLS, compute_filter_curves
from simcore.study.design import (
    INPUT,
    MIN_RECURRENCE_SPLITS,
    NULL_MODELS,
    PAPER_REPEATS,
    RANDOM,
    RESHUFFLED,
    TARGET_ERROR,
    ComparisonOptions,
    Study,
    StudyDesign,
    StudyPlan,
)
from simcore.study.drift import compare_with_noise, default_permutation_count, tabulate_stats
from simcore.study.findings import Findings, add_ranking, collect_findings
from simcore.study.recurrence import (
    EXPECTED,
    SampleLister,
    Tally,
    count_recurring,
    sort_neighbors,
    subsample,
    tally_recurrence,
)
from simcore.study.row_sampling import RowSampler, order_by_degree
from simcore.study.scatter import sample_scatter_points

_USER_SHARES = (1, 0.5, 0.25, 0.125)
_MAX_TRAINING_LINKS = 1_000_000
_MAX_OBJECT_LISTS = 100_000
_PAIRS_AT_ONCE = 4_000_000


class StudyTasks:
    """The worker of a study. Each public method is a task."""

    def __init__(self, study: Study, resources: Resources) -> None:
        self._study, self._options, self._resources = study, study.options, resources
        self._splitter = Splitter(study.network, study.options.seed)
        seed = study.options.seed
        self._lister = SampleLister(study.candidate_spec, resources, seed, self._make_training_sample, study.top_k)
        self._last_sampler: dict[tuple[str, int], RowSampler] = {}
        self._last_null_model: dict[tuple[str, int], Network] = {}

    def similarity(self, network: str, draw: int, eta: float, repeat: int) -> Arrays:
        """Return μ, σ and ρ of each measure, on one split of the input or of one draw of a null model."""
        rows = tabulate_stats(self._compare(self._study.score_spec, eta, repeat, network, draw))
        return encode_json([{"network": network, "eta": eta, "repeat": repeat} | row for row in rows])

    def drift(self, eta: float) -> Arrays:
        """Return, for a split by time, the μ, σ and ρ that noise alone would give."""
        samples = self._split(eta, 0)
        permuter = Permuter(samples, self._options.seed, self._resources)
        count = default_permutation_count(samples)
        score_spec, rule = self._study.score_spec, self._options.objects
        rows = compare_with_noise(samples, permuter, count, score_spec, rule, self._resources)
        wanted = ("mu_noise", "sigma_noise", "rho_noise")
        return encode_json({row["measure"]: {key: row[key] for key in row if key.startswith(wanted)} for row in rows})

    def first_split_details(self, eta: float, subject: str) -> Arrays:
        """Return, from the first split, the points of the scatter plot and, as JSON, ρ in each band of degree."""
        study, bands = self._study, self._study.bands
        score_spec = study.score_spec if subject in study.score_spec.keys else study.candidate_spec
        comparison = self._compare(score_spec, eta, 0)
        order = order_by_degree(study.network) if study.is_sampled else slice(None)
        correlations = []
        for band in range(len(bands.sizes)):
            within, upwards = (
                comparison.compute_stats(subsample(objects, study.network, self._splitter)[order])[0]
                for objects in (bands.of_objects == band, bands.of_objects >= band)
            )
            correlations.append({key: {"rho": within[key].rho, "rho_from_here": upwards[key].rho} for key in within})
        return sample_scatter_points(comparison, self._options.seed, self._resources) | encode_json(correlations)

    def recurrence(self, name: str, share: float, repeat: int, keys: list[str], by_overlap: bool) -> Arrays:
        """Return the tallies between two samples with this share of the users each. A share of 1 gives one sample."""
        network, bands = self._get_network(name, repeat), self._study.bands
        samples = [network] if share == 1 else self._splitter.split_independently(network, repeat, share)
        return tally_recurrence(samples, keys, bands, bands.sample(self._splitter, repeat), self._lister, by_overlap)

    def every_object(self, repeat: int, key: str, examples: list[int]) -> Arrays:
        """Return every object's counts of recurring neighbors and, as JSON, the two lists of each example."""
        network = self._study.network
        halves = self._splitter.split_independently(network, repeat)
        counts = []
        shown: dict[int, list[list[int]]] = {}
        step = _PAIRS_AT_ONCE // self._study.top_k
        for first in range(0, len(network.objects), step):
            rows = np.arange(first, min(first + step, len(network.objects)))
            lists = [self._lister.lists(half, [key], rows)[key] for half in halves]
            counts.append(count_recurring(*lists).astype(np.int16))
            shown |= {row: [sort_neighbors(half, row - first) for half in lists] for row in examples if row in rows}
        return {"counts": np.hstack(counts)} | encode_json([shown[example] for example in examples])

    def ranking(self, eta: float, repeat: int, measure: int) -> Arrays:
        """Return the mean rank of the measure at this position, on one split."""
        model = Model(self._study.score_spec.specs[measure], self._study.score_spec.controls)
        row = compare_rankings(self._split(eta, repeat), model, self._options, self._resources)
        return encode_json([{"network": INPUT, "eta": eta, "repeat": repeat, "measure": model.spec.key} | row])

    def filters(self, eta: float, repeat: int, measure: int, protocol: str) -> Arrays:
        """Return the curves of one protocol's filters, for the measure at this position."""
        options, resources = self._options, self._resources
        samples = self._split(eta, repeat)
        score_spec = replace(self._study.score_spec, specs=(self._study.score_spec.specs[measure],))
        comparison = RankComparison(
            samples, options.length, resources, options.sample_users or CURVE_USERS, options.seed
        )
        rows = compute_filter_curves(
            samples, score_spec, protocol, options.objects, comparison, self._splitter, repeat, resources
        )
        return encode_json([{"measure": score_spec.keys[0], "eta": eta, "repeat": repeat} | row for row in rows])

    def _compare(
        self, score_spec: ScoreSpec, eta: float, repeat: int, name: str = INPUT, draw: int = 0
    ) -> SampleComparison:
        """Return the comparison of one split's samples: on all pairs, or on a sample of rows."""
        if not self._study.is_sampled:
            return SampleComparison(
                self._split(eta, repeat, name, draw), score_spec, self._options.objects, self._resources
            )
        if (name, draw) not in self._last_sampler:
            self._last_sampler.clear()
            by_user = self._study.split == "users"
            self._last_sampler[name, draw] = RowSampler(self._get_network(name, draw), self._splitter, by_user)
        samples, row_weights = self._last_sampler[name, draw].split(eta, repeat)
        return SampleComparison(samples, score_spec, self._options.objects, self._resources, row_weights)

    def _get_network(self, name: str, draw: int) -> Network:
        # Tasks come grouped by network, so a null model is kept only until another network is asked for.
        if (name, draw) not in self._last_null_model:
            self._last_null_model.clear()
            if name == INPUT:
                return self._study.network
            make = reshuffle if name == RESHUFFLED else make_random_network
            self._last_null_model[name, draw] = make(self._study.network, self._options.seed, draw, self._resources)
        return self._last_null_model[name, draw]

    def _split(self, eta: float, repeat: int, name: str = INPUT, draw: int = 0) -> Samples:
        if self._study.split == "time":
            return self._splitter.split_by_time(self._study.network, eta)
        split = self._splitter.split_users if self._study.split == "users" else self._splitter.split_links
        return split(self._get_network(name, draw), repeat, eta)

    def _make_training_sample(self) -> Network:
        """Return a half, or less of a large network, because fitting holds several samples of it at once."""
        network = self._study.network
        return self._splitter.split_independently(network, 0, min(0.5, _MAX_TRAINING_LINKS / network.link_count))[0]


Costs = dict[Task[StudyTasks], float]
"""Tasks in their order, each with its rough cost in passes over the network."""
Results = dict[Task[StudyTasks], Arrays]


def compare_rankings(samples: Samples, model: Model, options: ComparisonOptions, resources: Resources) -> Row:
    """Return a model's mean rank between two samples."""
    comparison = RankComparison(samples, options.length, resources, options.sample_users, options.seed)
    return comparison.compare_model(model, options.seed)


def run_study(
    study: Study, design: StudyDesign, named: Sequence[str], settings: Row, runner: Runner[StudyTasks]
) -> Findings:
    """Run all tasks, and return the findings. `named` are the user's own choice of measures; `settings` is recorded."""
    network = study.network
    plan = design.plan(network)
    first_round = _plan_first_round(study, design, plan)
    total = sum(first_round.values()) + sum(_plan_second_round(study, design, plan, "").values())
    seconds = total * pass_seconds(network, len(study.score_spec.specs), runner.resources) / runner.worker_count
    cheaper = "Use fewer --eta or --measures." if plan.is_sampled else "Without --exact and --repeats it samples."
    with progress("Studying", total, seconds=seconds, cheaper=cheaper) as advance:
        results = _run_tasks(runner, first_round, advance)
        halves, reshuffled = _stack_tallies(results, INPUT)[0.5], _stack_tallies(results, RESHUFFLED)[0.5]
        recurrence = verdict.tabulate_recurrence(halves, reshuffled)
        pick, subject = verdict.choose_measure(recurrence, named)
        added = _plan_added_repeats(results, design.etas[-1], plan.last_repeats) if plan.is_sampled else {}
        results |= _run_tasks(runner, added | _plan_second_round(study, design, plan, subject), advance)

    by_share = _stack_tallies(results, INPUT)
    (details,) = _select(results, StudyTasks.first_split_details)
    degrees = verdict.tabulate_bands(study.bands, halves, reshuffled, decode_json(details))
    of_objects = _select(results, StudyTasks.every_object)
    examples = zip(verdict.choose_examples(network), decode_json(of_objects[0]), strict=True)
    answers = verdict.Verdict(
        pick,
        subject,
        verdict.find_reliable_degree([row for row in degrees if row["measure"] == subject]),
        recurrence,
        degrees,
        verdict.tabulate_growth(by_share),
        verdict.tabulate_forecast(by_share, int(np.count_nonzero(network.user_degrees))),
        [verdict.describe_example(network, position, lists) for position, lists in examples],
        verdict.tabulate_objects(network, subject, np.sum([arrays["counts"] for arrays in of_objects], axis=0)),
    )
    repeats, filters = _collect_repeats(results), _select_rows(results, StudyTasks.filters)
    findings = collect_findings(settings, network, study.score_spec.shifted, repeats, filters, answers, details)
    for noise in map(decode_json, _select(results, StudyTasks.drift)):
        for row in findings.ranked:
            row |= noise[row["measure"]]
    return findings


def repeats_by_share(plan: StudyPlan) -> dict[float, int]:
    """Return how many splits measure recurrence at each share of the users.

    The whole input differs only in the objects that are drawn, and an eighth of it only extends the plot.
    """
    return dict(zip(_USER_SHARES, (2, plan.recurrence_splits, plan.recurrence_splits, 2), strict=True))


def _plan_first_round(study: Study, design: StudyDesign, plan: StudyPlan) -> Costs:
    etas, repeats = design.etas, range(plan.repeats)
    passes = 0.5 if plan.is_sampled else 2
    tasks: Costs = {}

    def add_similarity(network: str, draw: int, some_etas: list[float], some_repeats: Sequence[int]) -> None:
        for repeat in some_repeats:
            tasks.update({Task(StudyTasks.similarity, network, draw, eta, repeat): passes * eta for eta in some_etas})

    for repeat in repeats:
        add_similarity(INPUT, 0, etas, [repeat])
        for measure, spec in enumerate(study.score_spec.specs if study.options.ranking else ()):
            tasks[Task(StudyTasks.ranking, etas[-1], repeat, measure)] = 2
            # `pa` has M² candidates, and gives every user the same order whatever is kept.
            if repeat < design.filter_repeats and not study.score_spec.is_dense(spec):
                tasks |= {Task(StudyTasks.filters, etas[-1], repeat, measure, protocol): 6 for protocol in PROTOCOLS}
    add_similarity(INPUT, 0, etas[-1:], range(plan.repeats, plan.last_repeats))
    if study.split == "time":
        tasks[Task(StudyTasks.drift, etas[-1])] = 4
    null_etas = {"none": [], "largest": etas[-1:], "all": etas}[design.null_models]
    for draw in range(plan.recurrence_splits):
        keys = _keys_for_repeat(study.candidate_keys, draw)
        tasks[Task(StudyTasks.recurrence, INPUT, 0.5, draw, keys, not study.network.one_mode)] = 1
        tasks[Task(StudyTasks.recurrence, RESHUFFLED, 0.5, draw, keys, False)] = 1
        add_similarity(RESHUFFLED, draw, null_etas, repeats[draw :: plan.recurrence_splits])
    add_similarity(RANDOM, 0, null_etas, repeats)
    return tasks


def _plan_added_repeats(results: Results, eta: float, done: int) -> Costs:
    """Return the repeats that bring the standard error of every ρ at this η down to the target."""
    rows = [row for arrays in _select(results, StudyTasks.similarity, INPUT, 0, eta) for row in decode_json(arrays)]
    error = max(average_with_errors(group, ["rho"])["rho_error"] or 0 for group in group_rows(rows, ["measure"]))
    needed = count_needed_repeats(done, error, TARGET_ERROR, PAPER_REPEATS)
    return {Task(StudyTasks.similarity, INPUT, 0, eta, repeat): 0 for repeat in range(done, needed)}


def _plan_second_round(study: Study, design: StudyDesign, plan: StudyPlan, subject: str) -> Costs:
    network = study.network
    tasks: Costs = {}
    if not network.one_mode:  # a forecast is about more users, and a one-mode network has none but its objects
        keys = list(dict.fromkeys([*study.candidate_spec.keys, subject]))
        for share, repeats in repeats_by_share(plan).items():
            for repeat in range(0 if share == 0.5 else repeats):  # the first round had the halves
                by_overlap = share > _USER_SHARES[-1]
                task = Task(StudyTasks.recurrence, INPUT, share, repeat, _keys_for_repeat(keys, repeat), by_overlap)
                tasks[task] = 2 * min(share, 0.5)
    tasks[Task(StudyTasks.first_split_details, design.etas[-1], subject.removesuffix(EXPECTED))] = 3
    examples = verdict.choose_examples(network)
    max_repeats = MIN_RECURRENCE_SPLITS if subject.endswith(EXPECTED) else plan.recurrence_splits
    repeats = min(max(_MAX_OBJECT_LISTS // len(network.objects), 1), max_repeats)
    return tasks | {Task(StudyTasks.every_object, repeat, subject, examples): 1 for repeat in range(repeats)}


def _keys_for_repeat(keys: list[str], repeat: int) -> list[str]:
    """Leave out ranking by `expected` in the later repeats. It costs as much as all the other lists together."""
    return [key for key in keys if repeat < MIN_RECURRENCE_SPLITS or not key.endswith(EXPECTED)]


def _run_tasks(runner: Runner[StudyTasks], tasks: Costs, advance: Callable[[float], object]) -> Results:
    results = {}
    with closing(runner.results(list(tasks))) as outcomes:
        for (task, cost), arrays in zip(tasks.items(), outcomes, strict=True):
            results[task] = arrays
            advance(cost)
    return results


def _select(results: Results, method: Callable[..., Arrays], *leading: object) -> list[Arrays]:
    """Return the results of the tasks with this method, whose arguments start with `leading`."""
    return [results[task] for task in results if task.method is method and task.arguments[: len(leading)] == leading]


def _select_rows(results: Results, method: Callable[..., Arrays]) -> list[Row]:
    return [row for arrays in _select(results, method) for row in decode_json(arrays)]


def _stack_tallies(results: Results, network: str) -> dict[float, dict[str, Tally]]:
    """Return a network's stacks of tallies, by share of the users and by measure."""
    stacks = {}
    for share in _USER_SHARES:
        if repeats := _select(results, StudyTasks.recurrence, network, share):
            stacks[share] = {
                key: np.stack([tallies[key] for tallies in repeats if key in tallies]) for key in repeats[0]
            }
    return stacks


def _collect_repeats(results: Results) -> list[Row]:
    """Return a row for each network, repeat, η and measure, with its mean rank where there is one."""
    get_key = itemgetter("network", "eta", "repeat", "measure")
    rows = {get_key(row): row for row in _select_rows(results, StudyTasks.similarity)}
    for row in _select_rows(results, StudyTasks.ranking):
        rows[get_key(row)] = add_ranking(rows[get_key(row)], row)
    return sorted(rows.values(), key=lambda row: ([INPUT, *NULL_MODELS].index(row["network"]), row["repeat"]))
