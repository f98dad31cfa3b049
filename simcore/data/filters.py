"""The filters on a network: --min-rating and the bounds on degrees.

They run after repeated pairs have been merged. The minimum degrees are applied again and again, which leaves the k-core
of the network. Each filter records what it removed in `Network.source`.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network import DuplicateEvents, Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions

FILTER_OPTIONS = ("min_rating", "max_user_degree", "min_user_degree", "min_object_degree")


def filter_network(network: Network, options: ReadOptions) -> Network:
    """Apply the `FILTER_OPTIONS`, in their order. What each one removed is recorded in the network's `source`."""
    if options.min_rating is not None:
        network = filter_by_rating(network, float(options.min_rating))
        if not network.link_count:
            raise InputError(f"No link is rated {options.min_rating:g} or more. Lower --min-rating.")
    if options.max_user_degree is not None:
        network = _drop_heavy_users(network, int(options.max_user_degree))
    min_user_degree, min_object_degree = int(options.min_user_degree), int(options.min_object_degree)
    if network.one_mode:
        min_user_degree = min_object_degree = max(min_user_degree, min_object_degree)
    if min_user_degree or min_object_degree:
        network = _keep_core(network, min_user_degree, min_object_degree)
    return network


def report_filters(network: Network, *, with_size: bool = True) -> None:
    """Log what the filters have removed from a network, and `with_size` what is left."""
    source = network.source
    if "below_min_rating" in source:
        log.info(f"Links dropped by --min-rating={float(source['min_rating']):g}: {source['below_min_rating']:,}.")
    if "above_max_user_degree" in source:
        removed = source["above_max_user_degree"]
        log.info(f"Users removed by --max-user-degree={source['max_user_degree']}: {removed:,}.")
    if "removed_users" in source:
        users, objects = source["removed_users"], source["removed_objects"]
        log.info(f"Removed by the minimum degrees: {users:,} users, {objects:,} objects.")
    if with_size and source.keys() & {"below_min_rating", "above_max_user_degree", "removed_users"}:
        log.info(f"Left after the filters: {describe_size(network)}.")


def describe_size(network: Network) -> str:
    """Return the network's counts, for a message."""
    if network.one_mode:
        return f"{len(network.objects):,} nodes, {network.link_count // 2:,} links"
    return f"{len(network.users):,} users, {len(network.objects):,} objects, {network.link_count:,} links"


def filter_by_rating(network: Network, min_rating: float) -> Network:
    """Return the network without the links that are rated lower, or not rated."""
    if network.ratings is None:
        raise InputError("--min-rating needs ratings, and the input has none. Name their column with --rating.")
    with np.errstate(over="ignore"):
        kept = network.filter_links(network.ratings >= min_rating)
    dropped = (network.link_count - kept.link_count) // (2 if network.one_mode else 1)
    source = {**network.source, "min_rating": repr(min_rating), "below_min_rating": dropped}
    repeats = network.repeats and _filter_repeats(network.repeats, min_rating)
    return replace(kept, source=source, repeats=repeats)


def _filter_repeats(repeats: DuplicateEvents, min_rating: float) -> DuplicateEvents:
    """Keep the repeated pairs that could reach the rating on one side of a split, if not as a whole."""
    if repeats.min_rating is not None:
        min_rating = max(min_rating, repeats.min_rating)
    assert repeats.ratings is not None
    pairs = np.unique(repeats.keys(), return_inverse=True)[1]
    if repeats.duplicates == "sum":
        can_reach = np.bincount(pairs, np.fmax(repeats.ratings, 0)) >= min_rating
    else:
        can_reach = np.bincount(pairs, repeats.ratings >= min_rating) > 0
    return replace(repeats.filter_rows(can_reach[pairs]), min_rating=min_rating)


def _drop_heavy_users(network: Network, max_degree: int) -> Network:
    users = network.user_degrees <= max_degree
    objects = users if network.one_mode else np.ones(len(network.objects), np.bool_)
    kept = _take_subnetwork(network, users, objects)
    if not kept.link_count:
        raise InputError(f"No link is left by --max-user-degree={max_degree}. Raise it.")
    removed = len(network.users) - len(kept.users)
    return replace(kept, source={**network.source, "max_user_degree": max_degree, "above_max_user_degree": removed})


def _keep_core(network: Network, min_user_degree: int, min_object_degree: int) -> Network:
    """Remove users and objects with too few links. That lowers other degrees, so it repeats until none is left."""
    link_users, link_objects = network.link_users(), network.link_objects
    while True:
        users = np.bincount(link_users, minlength=len(network.users)) >= min_user_degree
        objects = np.bincount(link_objects, minlength=len(network.objects)) >= min_object_degree
        staying = users[link_users] & objects[link_objects]
        if staying.all():
            break
        link_users, link_objects = link_users[staying], link_objects[staying]
    if not len(link_users):
        raise InputError(
            f"No link is left once users have {min_user_degree} and objects {min_object_degree} links or more. "
            "Lower --min-user-degree or --min-object-degree."
        )
    removed = {"removed_users": int(np.sum(~users)), "removed_objects": int(np.sum(~objects))}
    source = {**network.source, "min_user_degree": min_user_degree, "min_object_degree": min_object_degree, **removed}
    return replace(_take_subnetwork(network, users, objects), source=source)


def _take_subnetwork(network: Network, users: NDArray[np.bool_], objects: NDArray[np.bool_]) -> Network:
    """Return the marked users and objects, and the links between them."""
    kept = network.filter_links(np.repeat(users, network.user_degrees) & objects[network.link_objects])
    user_positions, object_positions = (np.cumsum(marks, dtype=np.int32) - np.int32(1) for marks in (users, objects))
    if repeats := network.repeats:
        repeats = repeats.filter_rows(users[repeats.users] & objects[repeats.objects])
        repeats = replace(repeats, users=user_positions[repeats.users], objects=object_positions[repeats.objects])
    object_ids = _filter_ids(network.objects, objects)
    return kept.changed(
        users=object_ids if network.one_mode else _filter_ids(network.users, users),
        objects=object_ids,
        user_starts=np.append(kept.user_starts[:-1][users], kept.link_count),
        link_objects=object_positions[kept.link_objects],
        names=None if network.names is None else _filter_ids(network.names, objects),
        repeats=repeats,
    )


def _filter_ids(ids: Ids, marks: NDArray[np.bool_]) -> Ids:
    return ids if marks.all() else ids.some(compress(ids, marks.tolist()))
