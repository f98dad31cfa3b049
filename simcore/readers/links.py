"""--transpose, --one-mode, --since and --until for input that is already a network.

Whether the rows that are rated 0 in a list of links are links.

Usually they are, since 0 is a point on many scales. But a list of yes-or-no outcomes, or a table that was written out
with a row for each cell, uses 0 to say that there is no link.

Counts with negative entries, such as the quantities in a shop's log of sales and returns.

The latest row of a pair is then not its rating: the return of one piece would erase a purchase of ten.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.events import Events, merge_events, merge_undirected_events
from simcore.data.filters import filter_by_rating
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.labels import names_count, names_opinion


def build_network(rows: Events, options: ReadOptions) -> Network:
    """Uses `rows` up. For a one-mode network, its users and objects must be the same ids."""
    if options.since is not None or options.until is not None:
        _keep_window(rows, options)
    source: dict[str, str | int] = {"times": "dates"} if rows.dated else {}
    if rows.absent_count:
        source["absent_rows"] = rows.absent_count
        rows.keep(np.asarray(rows.ratings != 0))
        if not len(rows.link_users):
            raise InputError(
                "Every row in the window is rated 0, which marks no link. Widen it with --since or --until."
            )
    if options.transpose and not options.one_mode:
        rows.swap_sides()
    network = (
        merge_undirected_events(rows, options.merge_rule)
        if options.one_mode
        else merge_events(rows, options.merge_rule)
    )
    return replace(network, source={**network.source, **source})


def _keep_window(rows: Events, options: ReadOptions) -> None:
    """As if the input held no other rows: their users and objects go too."""
    from simcore.data.id_order import drop_unused_ids
    from simcore.readers.times import time_window_mask

    rows.keep(time_window_mask(rows.times, rows.dated, options))
    if options.one_mode:
        rows.users, places = drop_unused_ids(rows.users, np.concatenate([rows.link_users, rows.link_objects]))
        rows.objects, (rows.link_users, rows.link_objects) = rows.users, np.split(places, 2)
    else:
        rows.users, rows.link_users = drop_unused_ids(rows.users, rows.link_users)
        rows.objects, rows.link_objects = drop_unused_ids(rows.objects, rows.link_objects)


def apply_orientation_and_window(network: Network, options: ReadOptions) -> Network:
    windowed = options.since is not None or options.until is not None
    if not windowed and (network.one_mode or not (options.transpose or options.one_mode)):
        return network
    rows = Events.of(network)
    if options.one_mode and network.users != network.objects:
        if network.source.get("layout") == "matrix":
            raise InputError(
                f"--one-mode needs a square matrix with the same nodes on both sides, and this one has "
                f"{len(network.users):,} users and {len(network.objects):,} objects. Leave the option out."
            )
        _share_nodes(rows)
    repeats = network.repeats
    duplicates = repeats.duplicates if repeats else "merge"
    turned = build_network(rows, replace(options, one_mode=options.one_mode or network.one_mode, duplicates=duplicates))
    if repeats and repeats.min_rating is not None:
        turned = filter_by_rating(turned, repeats.min_rating)
    if network.names is not None and (network.one_mode or not (options.transpose or options.one_mode)):
        places = network.objects.positions
        turned = replace(turned, names=Ids.of(network.names[places[text]] for text in turned.objects))
    return replace(turned, source={**turned.source, **network.source})


def _share_nodes(rows: Events) -> None:
    from simcore.data.id_order import sort_ids

    nodes = Ids.of(sort_ids({*rows.users, *rows.objects}))
    rows.link_users = np.array([nodes.positions[text] for text in rows.users], np.int32)[rows.link_users]
    rows.link_objects = np.array([nodes.positions[text] for text in rows.objects], np.int32)[rows.link_objects]
    rows.users = rows.objects = nodes


def count_absent_rows(rows: Events, name: str, options: ReadOptions) -> int:
    """Return the number of rows rated 0 if they stand for no link, and say so. Otherwise return 0."""
    if rows.ratings is None or (options.min_rating is not None and options.min_rating <= 0):
        return 0
    zeros = int(np.count_nonzero(rows.ratings == 0))
    if zeros == len(rows.ratings):
        raise InputError(f"{name}: every row is rated 0, which marks no link. If they are links, give --min-rating=0.")
    if not zeros or zeros + np.count_nonzero(np.isnan(rows.ratings)) == len(rows.ratings):
        return 0
    if are_zeros_and_ones(rows.ratings):
        reason = "the ratings are only 0 and 1"
    elif has_every_pair(rows, options.one_mode):
        reason = "there is a row for every pair"
    else:
        return 0
    log.warning(f"{name}: rows rated 0 are no links, because {reason}: {zeros:,}. --min-rating=0 keeps them.")
    return zeros


def are_zeros_and_ones(ratings: NDArray[np.float64]) -> bool:
    """Return whether both occur, and no other rating does."""
    zeros, ones = ratings == 0, ratings == 1
    return bool(zeros.any() and ones.any() and np.all(zeros | ones | np.isnan(ratings)))


def has_every_pair(rows: Events, one_mode: bool) -> bool:
    """Return whether each user has a row with each object. Two nodes need one row, in either direction."""
    user_count, object_count = len(rows.users), len(rows.objects)
    pair_count = user_count * (user_count - 1) // 2 if one_mode else user_count * object_count
    if len(rows.link_users) < pair_count:
        return False
    listed = np.zeros((user_count, object_count), np.bool_)
    listed[rows.link_users, rows.link_objects] = True
    if one_mode:
        listed = listed | listed.T
        np.fill_diagonal(listed, True)
    return bool(listed.all())


def refuse_returns(rows: Events, repeat_count: int, name: str, label: str) -> None:
    """Stop if the ratings of these unmerged rows, of which some are negative, are counts."""
    assert rows.ratings is not None
    if not repeat_count or names_opinion(label) or not (names_count(label) or _offset_purchases(rows, repeat_count)):
        return
    row = int(np.argmax(rows.ratings < 0))
    pair = f"{short_repr(rows.users[rows.link_users[row]])}, {short_repr(rows.objects[rows.link_objects[row]])}"
    raise InputError(
        f"{name}: pairs are repeated, and {short_repr(label)} seems to be a count with negative entries, such as "
        f"{rows.ratings[row]:g} for {pair}. Give --duplicates=sum for each pair's net count, or --duplicates=merge "
        "for its latest row (without times, the mean)."
    )


def _offset_purchases(rows: Events, repeat_count: int) -> bool:
    """Return whether these are whole numbers, and most negative rows only take back what the same pair has."""
    assert rows.ratings is not None
    negative = rows.ratings < 0
    are_counts = np.nanmax(rows.ratings) > 1 and not np.any(rows.ratings % 1 > 0)
    if not are_counts or 2 * repeat_count <= np.count_nonzero(negative):
        return False
    pairs = np.unique(rows.link_users.astype(np.int64) << 32 | rows.link_objects, return_inverse=True)[1]
    net = np.bincount(pairs, np.nan_to_num(rows.ratings))
    return bool(np.mean(net[pairs[negative]] >= 0) > 0.5)
