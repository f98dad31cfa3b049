"""Parts an input into training links and held-out ones."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, entry_keys, places_in
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.options.records import Options, option
from simcore.readers.inputs import read_had_and_seen, read_input
from simcore.sampling.alignment import aligned, onto
from simcore.sampling.splits import Splitter, Stream, sample_of


@dataclass(frozen=True, kw_only=True)
class HoldoutOptions(Options):
    """Which links a recommender must find."""

    split: Literal["random", "time"] = option("random", "Hold out links at random, or the latest rows of the input.")
    test: Any = option(None, "Hold out the links of this file, and train on INPUT.")
    test_share: float = option(0.1, "The share of the links to hold out.", least=1e-6, most=0.99)
    include_seen: bool = option(False, "Let lists hold what the user already has, so that repeat purchases count.")

    @property
    def is_random(self) -> bool:
        return self.test is None and self.split == "random"


class Holdout(NamedTuple):
    """Two networks on the same users and objects. They share a link only with `include_seen`."""

    training: Network
    held_out: Network
    include_seen: bool = False
    repeats: NDArray[np.int64] | None = None
    """How many rows stand behind each training link, where that is known."""
    disliked: Network | None = None
    """Further pairs that no list may hold."""


@dataclass(frozen=True, eq=False)
class Holdouts:
    """The hold-outs of one input. It holds only networks, so it can be sent to a cluster."""

    network: Network
    share: float
    include_seen: bool = False
    fixed: tuple[Holdout, ...] = ()
    """The test and then the validation, as far as they are not drawn at random."""
    disliked: Network | None = None

    def test(self, splitter: Splitter, repeat: int = 0) -> Holdout:
        """`splitter` is one of `self.network`."""
        return self.fixed[0] if self.fixed else self._at_random(self.network, splitter, repeat, Stream.TEST)

    def validation(self, splitter: Splitter, repeat: int = 0) -> Holdout:
        """Parts the training links of the first test again. No test link has a say in it."""
        if len(self.fixed) > 1:
            return self.fixed[1]
        return self._at_random(self.test(splitter).training, splitter, repeat, Stream.VALIDATION)

    def _at_random(self, network: Network, splitter: Splitter, repeat: int, stream: int) -> Holdout:
        return Holdout(
            *at_random(network, splitter, self.share, repeat, stream), self.include_seen, None, self.disliked
        )


def read_holdouts(input: Any, options: dict[str, Any], chosen: HoldoutOptions, *, validating: bool = False) -> Holdouts:
    """Reads the input with the reading options among `options`.

    `validating` is for choosing a recommender: `validation` will be used, and lists are to be those of `recommend`,
    which offers nothing that --min-rating drops.
    """
    share, include_seen, disliked = float(chosen.test_share), chosen.include_seen, None
    if validating and not include_seen and options.get("min_rating") is not None:
        network, seen = read_had_and_seen(input, options)
        seen = onto(seen, network.users, network.objects)
        disliked = seen.keeping(~_also_in(seen, network))
    else:
        network = read_input(input, options)
    if chosen.is_random:
        if include_seen:
            log.warning("A random split holds out no repeat, so --include-seen finds none. Add --split=time.")
        return Holdouts(network, share, include_seen, (), disliked)
    by_time = chosen.split == "time"
    if chosen.test is None:
        fixed = _by_time(network, share, include_seen, 1 + validating)
    else:
        fixed = [_as_given(network, _read_test(chosen.test, network, options), include_seen)]
        training = fixed[0].training
        disliked = disliked and onto(disliked, training.users, training.objects)
        if validating and by_time:
            whole = training.link_count == network.link_count  # and so still has its rows
            (inner,) = _by_time(network if whole else training, share, include_seen, 1)
            fixed.append(_moved(inner, training.users, training.objects))
    if disliked:
        timed = [chosen.test is None, True]
        fixed = [
            each._replace(disliked=_known_in(each, disliked, late)) for each, late in zip(fixed, timed, strict=False)
        ]
    return Holdouts(fixed[0].training, share, include_seen, tuple(fixed), disliked)


def _known_in(holdout: Holdout, disliked: Network, by_time: bool) -> Network:
    known = ~_also_in(disliked, holdout.held_out)
    if by_time and disliked.times is not None and holdout.held_out.times is not None:
        known &= disliked.times < holdout.held_out.times.min()
    return disliked.keeping(known)


def _parted(network: Network, held_out: NDArray[np.bool_]) -> tuple[Network, Network]:
    if held_out.all() or not held_out.any():
        raise InputError(
            f"Of the {link_count(network):,} links, {'all' if held_out.any() else 'none'} would be held out. "
            "Change --test-share, or give a larger network."
        )
    return sample_of(network, ~held_out), sample_of(network, held_out)


def link_count(network: Network) -> int:
    """A one-mode network holds each of its links twice."""
    return network.link_count // (2 if network.one_mode else 1)


def at_random(network: Network, splitter: Splitter, share: float, repeat: int, stream: int) -> tuple[Network, Network]:
    return _parted(network, splitter.marks(network, repeat, stream, 1 - share, 1))


def _by_time(network: Network, share: float, include_seen: bool, count: int) -> list[Holdout]:
    """Cuts the rows, and merges repeats within each side. Each further hold-out cuts the training rows of the last."""
    from simcore.readers.event_log import EventLog

    events, end, found = EventLog(network, "--split=time"), np.inf, []
    for _ in range(count):
        start = _nearest_cut(events.times[events.times < end], share)
        earlier = events.times < start
        training, later = events.network(earlier), events.network(~earlier & (events.times < end))
        if not (training.link_count and later.link_count):
            raise InputError("--min-rating leaves no link on one side of --split=time. Lower it.")
        # What --min-rating drops was seen too.
        seen = events.network(earlier, with_low_ratings=True) if "min_rating" in network.source else training
        held_out = later if include_seen else _not_repeating(later, seen)
        found.append(Holdout(training, held_out, include_seen, _row_counts(training, network, start)))
        end = start
    return found


def _nearest_cut(times: NDArray[np.float64], share: float) -> float:
    """The first moment to hold out. Rows of one moment stay together."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise InputError("--split=time needs more different times than the input has. Leave it out.")
    later, wanted = len(times) - np.cumsum(counts)[:-1], share * len(times)
    best = int(np.abs(later - wanted).argmin())
    found = later[best] / len(times)
    if abs(later[best] - wanted) > 1 and not (share / 2 <= found <= 2 * share and 1 - found >= (1 - share) / 2):
        raise InputError(
            f"The times are too coarse to hold out {share:g} of the rows: the nearest cut holds out {found:.2g}. "
            f"Give --test-share={min(found, 0.99):.2g}, or finer times, or leave out --split."
        )
    log.info("The cut in time holds out %s of %s rows.", f"{later[best]:,}", f"{len(times):,}")
    return float(moments[best + 1])


def _row_counts(part: Network, whole: Network, end: float = np.inf) -> NDArray[np.int64] | None:
    """For each link of `part`, its rows before `end`."""
    if whole.repeats is None or whole.one_mode:
        return None
    places, found = places_in(link_keys(part), whole.repeats.keys()[~(whole.repeats.times >= end)])
    return np.maximum(np.bincount(places[found], minlength=part.link_count), 1)


def _moved(holdout: Holdout, users: Ids, objects: Ids) -> Holdout:
    """Onto more users and objects, which may come in another order."""
    training, held_out, include_seen, repeats, _ = holdout
    if repeats is not None:
        counted = onto(training.changed(ratings=repeats.astype(np.float64)), users, objects)
        repeats = np.asarray(counted.ratings, np.int64)
    return Holdout(onto(training, users, objects), onto(held_out, users, objects), include_seen, repeats)


def link_keys(network: Network) -> NDArray[np.int64]:
    return entry_keys(CsrPattern(network.user_starts, network.link_objects))


def _also_in(network: Network, other: Network) -> NDArray[np.bool_]:
    return places_in(link_keys(other), link_keys(network))[1]


def _as_given(network: Network, test: Network, include_seen: bool) -> Holdout:
    training, test = aligned(network, test)
    if not _also_in(test, training).all():
        held_out = test if include_seen else _not_repeating(test, training)
        return _moved(Holdout(network, held_out, include_seen, _row_counts(network, network)), test.users, test.objects)
    left = sample_of(training, ~_also_in(training, test))
    if not left.link_count:
        raise InputError("--test leaves no link to train on. Give two files of different links.")
    log.info("All %s links of --test are in the input too, and are left out of training.", f"{link_count(test):,}")
    return Holdout(left, test, include_seen)


def _not_repeating(later: Network, seen: Network) -> Network:
    """A pair on both sides stays in training. No list may hold it, so there is nothing to find in it."""
    new = sample_of(later, ~_also_in(later, seen))
    if not new.link_count:
        raise InputError("Every held-out link repeats a training link. Give --include-seen to test on repeats.")
    if repeated := link_count(later) - link_count(new):
        log.info(f"{repeated:,} held-out links repeat a training link, and are no test. --include-seen counts them.")
    return new


def _read_test(source: Any, training: Network, options: dict[str, Any]) -> Network:
    # Degrees in the test file say nothing of who belongs in the network, and its times follow the input's window.
    of_input = {"min_user_degree", "min_object_degree", "max_user_degree", "since", "until", "member"}
    test = read_input(source, {name: value for name, value in options.items() if name not in of_input})
    _check_spelling(test.users, training.users, "user")
    _check_spelling(test.objects, training.objects, "object")
    if not onto(test, training.users, training.objects).link_count:
        raise InputError(
            "No link of --test joins a user and an object of the input, so nothing could be found. Its first user is "
            f"{shortened(test.users[0])}, and the input's is {shortened(training.users[0])}; the first objects are "
            f"{shortened(test.objects[0])} and {shortened(training.objects[0])}. Give both the same columns and ids."
        )
    # Those that a limit on degrees keeps out of training do not come back through the test file.
    of_users = options.get("min_user_degree") or options.get("max_user_degree")
    of_objects = options.get("min_object_degree")
    if training.one_mode:
        of_users = of_objects = of_users or of_objects
    kept = onto(test, (training if of_users else test).users, (training if of_objects else test).objects)
    if lost := link_count(test) - link_count(kept):
        log.warning(f"Left out {lost:,} test links of users or objects that are outside the limits on degrees.")
    return kept


def _plain(text: str) -> str:
    """An id without what another program may have added or dropped: `.0`, leading zeros, case, a form of Unicode."""
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", unicodedata.normalize("NFKC", text).casefold())


def _check_spelling(tested: Ids, known: Ids, kind: str) -> None:
    unknown = [] if tested == known else [text for text in tested if text not in known.positions]
    if not unknown:
        return
    spellings = {_plain(text): text for text in known if text not in tested.positions}
    alike = [text for text in unknown if _plain(text) in spellings]
    if not alike:
        return
    fault = (
        f"--test has the {kind} {shortened(alike[0])} where the input has {shortened(spellings[_plain(alike[0])])}, "
        f"and ids are matched exactly ({len(alike):,} such {kind}s). If they are the same, write them alike in both."
    )
    # A stray pair may be two ids indeed.
    if len(alike) >= len(tested) - len(unknown) or len(alike) > max(2, len(unknown) / 2):
        raise InputError(fault)
    log.warning("%s", fault)
