"""The last step of reading: from `Events` to a `Network`, shaped by the options, with a summary of what was read.

--since and --until cut the events, --transpose and --one-mode orient them, and --duplicates merges their repeats. A
source that is already a network is taken apart into events for this. The summary goes to the log and into
`Network.source`, and from there into result files. What needs pyarrow is imported late, so that a matrix is read
without it.
"""

from dataclasses import replace

import numpy as np

from simcore.data.csr import pair_keys
from simcore.data.events import Events, merge_events, merge_undirected_events
from simcore.data.filters import describe_size, filter_by_rating
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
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


_MAX_HEAVY_USERS = 10
_USERS_PER_HEAVY_USER = 10  # no more than one user in so many can stand out
_MIN_HEAVY_DEGREE = 50
# A heavy user has at least so many times the links of the next user, and of the median user.
_MIN_RATIO_TO_NEXT, _MIN_RATIO_TO_MEDIAN = 1.5, 5


def record_counts(network: Network, options: ReadOptions) -> Network:
    """Return the network with its size, its orientation and the rule for repeats in its `source`."""
    source = {
        **network.source,
        "users": len(network.users),
        "objects": len(network.objects),
        "links": network.link_count // (2 if network.one_mode else 1),
    }
    if options.transpose and not network.one_mode:
        source["transposed"] = "no" if source.get("transposed") == "yes" else "yes"
    if options.merge_rule != "merge":
        source["duplicates"] = options.duplicates
    return replace(network, source=source)


def report_input(network: Network, options: ReadOptions) -> None:
    """Log what was read and how."""
    source = network.source
    details = [str(source.get("layout", "network"))]
    details += [f"{key} {source[key]}" for key in ("sheet", "delimiter") if key in source]
    if "header" in source:
        details.append("header" if source["header"] == "yes" else "no header")
    if source.get("transposed") == "yes":
        details.append("transposed")
    roles = [role for role in ("user", "object", "rating", "time") if f"{role}_column" in source]
    columns = ", ".join(f"{role} = {source[f'{role}_column']}" for role in roles)
    message = f"Read {source.get('file', 'the input')} ({', '.join(details)})"
    log.info(f"{message}: {columns}" if columns else message)
    summary = f"{describe_size(network)}, {source.get('merged_repeats', 0):,} repeats merged"
    if network.ratings is None:
        summary += ", no ratings"
    log.info(summary)
    if options.max_user_degree is None and "max_user_degree" not in source:
        _note_heavy_users(network)


def _note_heavy_users(network: Network) -> None:
    """Warn if a few users make over half of the work. A user with k links makes k * k pairs."""
    degrees = network.user_degrees
    max_degree = int(degrees.max(initial=0))
    max_count = min(_MAX_HEAVY_USERS, len(degrees) // _USERS_PER_HEAVY_USER)
    if max_degree < _MIN_HEAVY_DEGREE or not max_count:
        return
    work = float(np.square(degrees, dtype=np.float64).sum())
    if 2 * max_count * max_degree**2 <= work:
        return
    top = np.argpartition(degrees, -max_count - 1)[-max_count - 1 :]
    top = top[np.lexsort((top, -degrees[top]))]
    top_degrees = degrees[top].astype(np.float64)
    shares = np.cumsum(top_degrees[:-1] ** 2) / work
    ratios = top_degrees[:-1] / np.maximum(top_degrees[1:], 1)
    # They end at the steepest step down, among the groups that hold over half.
    last = int(np.argmax(np.where(shares > 0.5, ratios, 0)))
    if shares[last] <= 0.5 or ratios[last] < _MIN_RATIO_TO_NEXT:
        return
    if top_degrees[last] < _MIN_RATIO_TO_MEDIAN * np.median(degrees[degrees > 0]):
        return
    heavy = [f"{short_repr(network.users[user])} ({degrees[user]:,} links)" for user in top[: last + 1].tolist()]
    kind = "node" if network.one_mode else "user"
    counted = f"{len(heavy)} {kind}s" if len(heavy) > 1 else f"1 {kind}"
    log.warning(
        f"{shares[last]:.0%} of the work comes from {counted}: {', '.join(heavy)}. Such {kind}s slow the run and can "
        f"sway the scores. --max-user-degree={max(int(top_degrees[last + 1]), 1)} leaves them out."
    )
