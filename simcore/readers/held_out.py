"""Reading an input together with the file of --test, and deciding what that file is.

A test file is either later data, whose repeats of the input are no test, or a subset that marks which links of the
input are held out. The decision is made on the two files as they are, before any window of time or filter.
"""

import re
import unicodedata
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simcore.data.alignment import count_distinct_links, link_keys, reindex, sample_links, shared_links_mask
from simcore.data.csr import search_sorted_keys
from simcore.data.events import drop_pairs
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.inputs import read_unfiltered
from simcore.readers.networks import apply_orientation_and_window
from simcore.readers.times import time_window_mask

# A file with more of its pairs in the input than this, but not all, is as likely a subset with a few stray links.
_DOUBTFUL_SHARE = 0.95


class GivenTest(NamedTuple):
    """An input and its test links, before --min-rating and the limits on degrees."""

    network: Network
    """The input, within its window of time."""
    training: Network
    """The same, less the links of a subset."""
    links: Network
    """The test links."""
    is_rated: bool
    """Whether --min-rating applies to `links`. It does not apply to labels, which only say that a link is there."""


def read_with_test(input: Any, test: Any, is_subset: bool | None, options: dict[str, Any]) -> GivenTest:
    """Read an input and its test links. `is_subset` is None to let the pairs that they share decide."""
    window = ReadOptions(**{name: options[name] for name in ("since", "until", "date_order") if name in options})
    all_times = {name: value for name, value in options.items() if name not in ("since", "until")}
    whole = read_unfiltered(input, all_times)
    links = read_unfiltered(test, {name: value for name, value in all_times.items() if name != "member"})
    _check_ids(links, whole)
    network = apply_orientation_and_window(whole, window)
    has_labels = "absent_rows" in links.source and bool(np.all(links.ratings == 1))
    is_rated = links.ratings is not None and not has_labels
    in_input = shared_links_mask(links, whole)
    if is_subset is None:
        is_subset = _is_subset(in_input.mean())
    if not is_subset:
        return GivenTest(network, network, links, is_rated)

    in_window = shared_links_mask(links, network)
    if not in_input.all():  # stray links have only their own times to go by
        strays = ~in_input
        if network is not whole and links.times is not None:
            strays &= time_window_mask(links.times, "times" in links.source, window)
        in_window |= strays
    links = sample_links(links, in_window)
    if not links.link_count:
        raise InputError("No link of --test lies between --since and --until. Widen the window.")
    if not is_rated and network.ratings is not None:
        links = _copy_ratings(links, network)
        is_rated = True
    training = drop_pairs(network, reindex(links, network.users, network.objects))
    if not training.link_count:
        raise InputError("--test leaves no link to train on. Give two files of different links.")
    log.info(
        f"--test is a subset of the input: "
        f"{count_distinct_links(network) - count_distinct_links(training):,} links leave training."
    )
    return GivenTest(network, training, links, is_rated)


def _is_subset(share_in_input: float) -> bool:
    if _DOUBTFUL_SHARE < share_in_input < 1:
        raise InputError(
            f"Nearly all pairs of --test are in the input too ({min(share_in_input, 0.999):.1%}). If the file marks "
            "which links to hold out, give --test-subset=true. If it holds later rows, give --test-subset=false."
        )
    return share_in_input == 1


def _copy_ratings(links: Network, network: Network) -> Network:
    """Give the links of a subset the ratings that the input has for them. A stray link passes any --min-rating."""
    rated = reindex(network, links.users, links.objects)
    positions, in_input = search_sorted_keys(link_keys(rated), link_keys(links))
    ratings = np.full(links.link_count, np.inf)
    ratings[in_input] = np.asarray(rated.ratings)[positions[in_input]]
    return replace(links.changed(ratings=ratings), repeats=None)


def _check_ids(test: Network, network: Network) -> None:
    """Raise InputError unless the test links are about the users and objects of the input."""
    if test.one_mode != network.one_mode:
        raise InputError("Only one of --test and the input is one-mode. Read both with --one-mode, or neither.")
    _check_spelling(test.users, network.users, "user")
    _check_spelling(test.objects, network.objects, "object")
    if not reindex(test, network.users, network.objects).link_count:
        raise InputError(
            "No link of --test joins a user and an object of the input, so nothing could be found. Its first user is "
            f"{short_repr(test.users[0])}, and the input's is {short_repr(network.users[0])}; the first objects are "
            f"{short_repr(test.objects[0])} and {short_repr(network.objects[0])}. Give both the same columns and ids."
        )


def _normalize_id(text: str) -> str:
    """Return an id without what a program may have added or dropped: `.0`, leading zeros, case, a form of Unicode."""
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", unicodedata.normalize("NFKC", text).casefold())


def _check_spelling(tested: Ids, known: Ids, kind: str) -> None:
    """Warn, or stop if there are many, where test ids match the input's ids only once both are normalized."""
    unknown = [] if tested == known else [text for text in tested if text not in known.positions]
    if not unknown:
        return
    spellings = {_normalize_id(text): text for text in known if text not in tested.positions}
    alike = [text for text in unknown if _normalize_id(text) in spellings]
    if not alike:
        return
    known_spelling = spellings[_normalize_id(alike[0])]
    fault = (
        f"--test has the {kind} {short_repr(alike[0])} where the input has {short_repr(known_spelling)}, "
        f"and ids are matched exactly ({len(alike):,} such {kind}s). If they are the same, write them alike in both."
    )
    # A stray pair may be two ids indeed.
    if len(alike) >= len(tested) - len(unknown) or len(alike) > max(2, len(unknown) / 2):
        raise InputError(fault)
    log.warning("%s", fault)
