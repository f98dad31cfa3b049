"""The last step of reading: from `Events` to a `Network`, shaped by the options.

--since and --until cut the events, --transpose and --one-mode orient them, and --duplicates merges their repeats. A
source that is already a network is taken apart into events for this. What needs pyarrow is imported late, so that a
matrix is read without it.
"""

from dataclasses import replace

import numpy as np

from simcore.data.csr import pair_keys
from simcore.data.events import Events, merge_events, merge_undirected_events
from simcore.data.filters import filter_by_rating
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions, is_none


def build_network(events: Events, options: ReadOptions) -> Network:
    """Merge events into a network, and use them up. For --one-mode, their users and objects must be the same ids."""
    if has_time_window(options):
        _keep_window(events, options)
    source: dict[str, str | int] = {"times": "dates"} if events.dated else {}
    if events.absent_count:
        source["absent_rows"] = events.absent_count
        events.keep(np.asarray(events.ratings != 0))
        if not len(events.link_users):
            raise InputError(
                "Every row in the window is rated 0, which marks no link. Widen it with --since or --until."
            )
    if options.transpose and not options.one_mode:
        events.swap_sides()
    merge = merge_undirected_events if options.one_mode else merge_events
    network = merge(events, options.merge_rule)
    return replace(network, source={**network.source, **source})


def has_time_window(options: ReadOptions) -> bool:
    """Return whether --since or --until is given."""
    return options.since is not None or options.until is not None


def _keep_window(events: Events, options: ReadOptions) -> None:
    """Drop the events outside the window of time, and the users and objects that occur only there."""
    from simcore.data.id_order import drop_unused_ids
    from simcore.readers.times import time_window_mask

    events.keep(time_window_mask(events.times, events.dated, options))
    if options.one_mode:
        ends = np.concatenate([events.link_users, events.link_objects])
        events.users, positions = drop_unused_ids(events.users, ends)
        events.objects = events.users
        events.link_users, events.link_objects = np.split(positions, 2)
    else:
        events.users, events.link_users = drop_unused_ids(events.users, events.link_users)
        events.objects, events.link_objects = drop_unused_ids(events.objects, events.link_objects)


def apply_orientation_and_window(network: Network, options: ReadOptions) -> Network:
    """Apply --transpose, --one-mode, --since and --until to a source that is already a network."""
    keeps_objects = network.one_mode or not (options.transpose or options.one_mode)
    if keeps_objects and not has_time_window(options):
        return network
    events = Events.of(network)
    if options.one_mode and network.users != network.objects:
        if network.source.get("layout") == "matrix":
            raise InputError(
                f"--one-mode needs a square matrix with the same nodes on both sides, and this one has "
                f"{len(network.users):,} users and {len(network.objects):,} objects. Leave the option out."
            )
        _share_nodes(events)
    repeats = network.repeats
    duplicates = repeats.duplicates if repeats else "merge"
    options = replace(options, one_mode=options.one_mode or network.one_mode, duplicates=duplicates)
    rebuilt = build_network(events, options)
    if repeats and repeats.min_rating is not None:
        rebuilt = filter_by_rating(rebuilt, repeats.min_rating)
    if network.names is not None and keeps_objects:
        positions = network.objects.positions
        rebuilt = replace(rebuilt, names=Ids.of(network.names[positions[text]] for text in rebuilt.objects))
    return replace(rebuilt, source={**rebuilt.source, **network.source})


def _share_nodes(events: Events) -> None:
    """Renumber the users and the objects as one set of nodes."""
    from simcore.data.id_order import sort_ids

    nodes = Ids.of(sort_ids({*events.users, *events.objects}))
    events.link_users = np.array([nodes.positions[text] for text in events.users], np.int32)[events.link_users]
    events.link_objects = np.array([nodes.positions[text] for text in events.objects], np.int32)[events.link_objects]
    events.users = events.objects = nodes


def drop_unused_values(network: Network, options: ReadOptions) -> Network:
    """Drop the times and ratings that the options decline, and note the links that have no rating."""
    if is_none(options.time):
        network = replace(network, times=None, repeats=None)
    if is_none(options.rating) and options.duplicates != "sum":
        return _drop_ratings(network)
    if network.ratings is None or "rating_column" not in network.source:
        return network
    unrated = int(np.count_nonzero(np.isnan(network.ratings)))
    if unrated == network.link_count:
        source = {key: value for key, value in network.source.items() if key != "rating_column"}
        return replace(network, ratings=None, source=source)
    if unrated:
        unrated //= 2 if network.one_mode else 1
        log.warning(
            f"Links without a rating: {unrated:,}. cos, pc and the other rating measures leave them out; "
            "all other measures count them."
        )
        return replace(network, source={**network.source, "unrated_links": unrated})
    return network


def _drop_ratings(network: Network) -> Network:
    if repeats := network.repeats:
        if repeats.min_rating is not None:  # nothing would tell any more which pairs fell short
            links = pair_keys(network.link_users(), network.link_objects)
            repeats = repeats.filter_rows(np.isin(repeats.keys(), links))
        repeats = replace(repeats, ratings=None, min_rating=None)
    return replace(network, ratings=None, repeats=repeats)
