"""Decides what kind of fresh sample the forecasts are about, and halves the network in that same way.

A `Sample` is the whole network or a part of it, and can be halved again. Halves are random users, whole groups, the
links of a one-mode network, or an earlier and a later period.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simcore.catalog.pair_statistics import FreshSample
from simcore.data.groups import count_identical_users, merge_groups
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import spell_option
from simcore.options.records import Resources
from simcore.sampling.splits import RandomStream, Splitter
from simcore.trust.neighbor_lists import NeighborLister
from simcore.trust.significance import find_min_overlaps, fit_configuration_model
from simcore_fallback.sampling import make_key

# Times are too coarse if one moment holds more than this share of the rows: quarters would then be far from equal.
_MAX_SHARE_OF_MOMENT = 1 / 8
_SAMPLED_TIMES = 50_000
# With this share of exact copies among the users, they are unlikely to be independent.
_MANY_COPIES = 0.1
# Sets of copies must be this many, and this many times what independent users allow, to prove anything.
_MIN_SETS_OF_COPIES, _EXCESS_OF_COPIES = 20, 5
# The engines of this many samples live at once, and share the memory budget.
_LIVE_SAMPLES = 4


@dataclass(frozen=True)
class SplitContext:
    """What all samples of one network have in common."""

    splitter: Splitter
    kind: FreshSample
    score_spec: ScoreSpec
    level: float | None
    """The largest p-value that --fdr lets pass in the whole network, and so, near enough, in a fresh one."""
    k: int
    """The length of a list."""
    resources: Resources


class Sample:
    """A network, or a part of one. `number` seeds its draws."""

    def __init__(self, network: Network, context: SplitContext, number: int = 0) -> None:
        self.network = network
        self.context = context
        self.seed_key = make_key(context.splitter.seed, number, RandomStream.TRUST)
        self._number = number

    @cached_property
    def lister(self) -> NeighborLister:
        """What lists neighbors in this sample."""
        context = self.context
        score_spec = context.score_spec
        if context.level is not None:
            model = fit_configuration_model(merge_groups(self.network))
            score_spec = replace(score_spec, min_overlaps=find_min_overlaps(model, context.level, context.resources))
        return NeighborLister(self.network, score_spec, context.k, context.resources, by_time=context.kind == "time")

    def select_measures(self, keys: list[str]) -> "Sample":
        """Return the same sample for only these measures."""
        score_spec = self.context.score_spec
        if keys == score_spec.keys:
            return self
        score_spec = replace(score_spec, specs=tuple(spec for spec in score_spec.specs if spec.key in keys))
        return Sample(self.network, replace(self.context, score_spec=score_spec), self._number)

    def split(self, repeat: int) -> tuple["Sample", "Sample"]:
        """Return two halves. Random ones differ for each repeat; those of repeat 0 are cached."""
        return self._make_halves(repeat) if repeat else self._first_halves

    @cached_property
    def _first_halves(self) -> tuple["Sample", "Sample"]:
        return self._make_halves(0)

    def _make_halves(self, repeat: int) -> tuple["Sample", "Sample"]:
        context = self.context
        number = (self._number * 1021 + 2 * repeat + 1) % 2**31  # differs for every path of splits
        if context.kind == "time":
            first, second = context.splitter.split_by_time(self.network)
        else:
            first, second = context.splitter.split_evenly(self.network, number, RandomStream.TRUST)
        return Sample(first, context, number), Sample(second, context, number + 1)


def make_root_sample(
    network: Network,
    kind: FreshSample,
    score_spec: ScoreSpec,
    k: int,
    resources: Resources,
    seed: int,
    level: float | None = None,
) -> Sample:
    """Return the whole network as a sample that can be halved. `level` is as in `SplitContext`."""
    if kind != "time":  # samples are made faster without what they do not need
        network = network.changed(ratings=network.ratings if score_spec.needs_ratings else None, times=None)
    k = min(k, len(network.objects))
    return Sample(
        network, SplitContext(Splitter(network, seed), kind, score_spec, level, k, resources.share(_LIVE_SAMPLES))
    )


def get_random_kind(network: Network) -> FreshSample:
    """Return what a random half of this network is made of."""
    if network.one_mode:
        return "links"
    return "users" if network.user_groups is None else "groups"


def check_split(split: str, groups: object) -> None:
    """Raise InputError if --split and --groups contradict each other."""
    if groups is not None and split == "time":
        raise InputError("--groups keeps each group whole, and --split=time would cut them. Leave one of them out.")


def choose_fresh_sample(network: Network, split: str) -> FreshSample:
    """Return the kind of fresh sample for this --split. Groups go before time, and time before random users."""
    if split == "auto" and network.user_groups is not None and network.times is not None:
        log.warning("With --groups the times are ignored. The next period is often harder to forecast than new groups.")
    if split == "users" or network.user_groups is not None or (split == "auto" and network.times is None):
        return get_random_kind(network)
    obstacle = _describe_unfit_times(network)
    if obstacle is None:
        return "time"
    if split == "time":
        raise InputError(f"--split=time cannot be used: {obstacle}. Name a column with --time, or give --split=users.")
    log.warning(f"The figures do not forecast the next period, as {obstacle}. They are about a random sample.")
    return get_random_kind(network)


def describe_dependent_users(network: Network) -> str | None:
    """Return a sign that the users are not independent, with the option that mends it, or None if there is no sign."""
    if get_random_kind(network) != "users":
        return None
    if column := network.source.get("unused_id_column"):
        option = spell_option("groups", str(column).removeprefix("column "))
        return f"The unused column {short_repr(column)} groups the users. If a group's users are alike, give {option}."
    counts = count_identical_users(network)
    users = int(counts @ np.arange(len(counts)))
    if (copies := users - int(counts.sum())) > _MANY_COPIES * users:
        return f"{copies:,} users have exactly the objects of another. If they are copies or relatives, give --groups."
    return None


def describe_copied_users(network: Network) -> str | None:
    """Return proof that users are listed several times, or None if there is none.

    Halves cannot show this, as a user's copy in the other half passes for a new user. But independent users can be
    identical only so regularly: if N(n) sets of objects belong to n users each, n N(n)² <= (n + 1) N(n - 1) N(n + 1).
    """
    counts = np.append(count_identical_users(network), 0)
    users = counts @ np.arange(len(counts))
    for size in np.flatnonzero(counts[2:] >= _MIN_SETS_OF_COPIES) + 2:
        fewer, sets, more = counts[size - 1 : size + 2].tolist()
        allowed = (size + 1) * (fewer + 1) * (more + 1)
        if size * sets > _MANY_COPIES * users and size * sets**2 > _EXCESS_OF_COPIES * allowed:
            return f"{size * sets:,} users come in sets of {size} exact copies, which independent users would not"
    return None


def _describe_unfit_times(network: Network) -> str | None:
    if network.times is None:
        return "the input has no times"
    if missing := np.count_nonzero(np.isnan(network.times)):
        return f"{missing:,} of the links have no time"
    some = network.times[:: network.link_count // _SAMPLED_TIMES + 1]
    share = np.unique(some, return_counts=True)[1].max() / len(some)
    return (
        f"the times are too coarse, with {share:.0%} of the links at one moment"
        if share > _MAX_SHARE_OF_MOMENT
        else None
    )
