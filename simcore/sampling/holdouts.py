"""Splits an input into training links and held-out links, for `evaluate` and `advise`.

The split comes first, on the unfiltered input. The training rows then become the very network that `recommend` would
read from them, with --min-rating and the limits on degrees applied to those rows alone. So no held-out row can
change a list, and the lists that are scored are those that `recommend` gives.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import (
    count_distinct_links,
    locate_ids,
    pad_network,
    reindex,
    sample_links,
    shared_links_mask,
)
from simcore.data.events import EventLog, drop_pairs, keep_ids
from simcore.data.filters import filter_by_rating, filter_network
from simcore.data.network import Network
from simcore.data.timeline import Clock
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.options.records import Options, option
from simcore.sampling.splits import RandomStream, Samples, Splitter

_MIN_RETURNING_USERS = 100


@dataclass(frozen=True, kw_only=True)
class HoldoutOptions(Options):
    """Which links a recommender must find."""

    split: Literal["auto", "random", "time"] = option(
        "auto", "Hold out links at random, or the latest rows; by default the latter, if the input has times."
    )
    test: Any = option(None, "Hold out the links of this file, and train on INPUT.")
    test_subset: bool | None = option(
        None, "Whether --test marks links of INPUT, which then leave training; by default, if all of them are in it."
    )
    test_share: float = option(0.1, "The share of the links to hold out.", minimum=1e-6, maximum=0.99)
    include_seen: bool = option(False, "Let lists hold what the user already has, so that repeat purchases count.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test is None and self.test_subset is not None:
            raise InputError("--test-subset says what the file of --test is. Give that file, or leave it out.")


class Holdout(NamedTuple):
    """Training and held-out links on the same users and objects. They share a link only with `include_seen`."""

    training: Network
    held_out: Network
    include_seen: bool = False
    seen: Network | None = None
    """The training links before the filters, if those dropped any."""


@dataclass(frozen=True, eq=False)
class HoldoutSplitter:
    """The hold-outs of one unfiltered network. It holds no file, so it can be sent to a cluster.

    The methods take a `Splitter` of `network`.
    """

    network: Network
    share: float
    """The share of the links to hold out."""
    include_seen: bool = False
    input_filters: ReadOptions = field(default_factory=ReadOptions)
    """--min-rating and the limits on degrees."""
    fixed: Samples | None = None
    """The only split, unless splits are drawn at random. See `_split`."""
    stream: RandomStream = RandomStream.TEST

    def holdout(self, splitter: Splitter, repeat: int = 0) -> Holdout:
        """Return one hold-out. Every object of the input is in it, so that all are ranked."""
        unfiltered, held_out = self._split(splitter, repeat)
        filtered = filter_network(unfiltered, self.input_filters)
        training = pad_network(filtered, self.network, held_out)
        held_out = reindex(held_out, training.users, training.objects)
        seen = unfiltered if filtered.link_count < unfiltered.link_count else None
        return Holdout(training, held_out, self.include_seen, seen)

    def for_validation(self, splitter: Splitter) -> "HoldoutSplitter":
        """Return random hold-outs of the first split's training rows. They know nothing of its held-out rows."""
        training_rows, _ = self._split(splitter, 0)
        return replace(self, network=training_rows, fixed=None, stream=RandomStream.VALIDATION)

    def by_time(self) -> "HoldoutSplitter":
        """Return these with the latest rows held out. Repeated pairs are merged within each side of the cut."""
        events = EventLog(self.network, "--split=time")
        cut = _find_cut(events.times, self.share)
        is_early = events.times < cut
        start, end = map(Clock(cut, dated=False).describe, (cut, events.times.max()))
        log.info(f"Held out by time, from {start} to {end}: {np.count_nonzero(~is_early):,} of {len(is_early):,} rows.")
        earlier, later = events.network(is_early), events.network(~is_early)
        return self.with_split(earlier, self.keep_liked(later))

    def by_time_if_possible(self) -> "HoldoutSplitter | None":
        """Return `by_time`, or None if there are no times. If they cannot serve, also say why."""
        if self.network.times is None:
            return None
        try:
            holdouts = self.by_time()
            earlier, later = cast(Samples, holdouts.fixed)
            positions = locate_ids(later.users, earlier.users)[later.user_degrees > 0]
            returning = np.count_nonzero(earlier.user_degrees[positions[positions >= 0]])
            if returning >= _MIN_RETURNING_USERS:
                return holdouts
            obstacle = f"Only {returning} users of the latest rows have an earlier link"
        except InputError as error:
            obstacle = error.message.partition(". ")[0]
        log.warning(f"{obstacle}. So links are held out at random, and the figures do not forecast the next period.")
        return None

    def with_split(self, training: Network, held_out: Network) -> "HoldoutSplitter":
        """Return these with a fixed split. `training` is on the users and objects of `network`."""
        if not self.include_seen:
            held_out = _drop_repeats(held_out, training)
        return replace(self, fixed=(self._drop_held_out_ids(training), held_out))

    def keep_liked(self, held_out: Network) -> Network:
        """Return the held-out links that pass --min-rating. Only those count as hits."""
        if self.input_filters.min_rating is not None:
            held_out = filter_by_rating(held_out, self.input_filters.min_rating)
        if not held_out.link_count:
            raise InputError("No held-out link passes --min-rating. Lower it, or hold out more.")
        return held_out

    def _split(self, splitter: Splitter, repeat: int) -> tuple[Network, Network]:
        """Return the training rows, as if they had been read alone and not filtered yet, and the links to find."""
        if self.fixed:
            return self.fixed
        is_held_out = splitter.draw_for_links(self.network, repeat, self.stream) > 1 - self.share
        if is_held_out.all() or not is_held_out.any():
            amount = "all" if is_held_out.any() else "none"
            raise InputError(
                f"Of the {count_distinct_links(self.network):,} links, {amount} would be held out. "
                "Change --test-share, or give a larger network."
            )
        held_out = sample_links(self.network, is_held_out)
        # Only `drop_pairs` keeps the rows of repeated pairs, which --repeat-weight and `history` count.
        counts_rows = self.include_seen and self.network.repeats is not None
        training = drop_pairs(self.network, held_out) if counts_rows else sample_links(self.network, ~is_held_out)
        return self._drop_held_out_ids(training), self.keep_liked(held_out)

    def _drop_held_out_ids(self, training: Network) -> Network:
        """Drop the users and objects that only held-out rows name. A matrix or a graph keeps its empty ones."""
        whole = self.network
        users = (training.user_degrees > 0) | (whole.user_degrees == 0)
        objects = (training.object_degrees > 0) | (whole.object_degrees == 0)
        if whole.source.get("layout") in ("edges", "baskets", "adjacency") and not (users.all() and objects.all()):
            training = keep_ids(training, users, objects)
        return replace(training, is_sample=whole.is_sample)


def _find_cut(times: NDArray[np.float64], share: float) -> float:
    """Return the first moment to hold out. Rows of one moment stay together."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise InputError("The input has too few different times to split it by time. Give --split=random.")
    later_counts = len(times) - np.cumsum(counts)[:-1]
    misses = np.abs(later_counts - share * len(times))
    best = int(misses.argmin())
    nearest = later_counts[best] / len(times)
    is_near = share / 2 <= nearest <= 2 * share and 1 - nearest >= (1 - share) / 2
    if misses[best] > 1 and not is_near:
        raise InputError(
            f"The times are too coarse to hold out {share:g} of the rows: the nearest cut holds out {nearest:.2g}. "
            f"Give --test-share={min(nearest, 0.99):.2g}, or finer times, or --split=random."
        )
    return float(moments[best + 1])


def _drop_repeats(held_out: Network, training: Network) -> Network:
    """Drop the held-out links that are in training too, liked or not. No list may hold them."""
    new = sample_links(held_out, ~shared_links_mask(held_out, training))
    if not new.link_count:
        raise InputError("Every held-out link repeats a training link. Give --include-seen to test on repeats.")
    if repeated := count_distinct_links(held_out) - count_distinct_links(new):
        log.info(f"{repeated:,} held-out links repeat a training link, and are not scored without --include-seen.")
    return new
