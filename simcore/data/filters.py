"""--min-rating and the bounds on degrees."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network import DuplicateEvents, Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions


def describe_size(network: Network) -> str:
    """Return the network's counts, for a message."""
    if network.one_mode:
        return f"{len(network.objects):,} nodes, {network.link_count // 2:,} links"
    return f"{len(network.users):,} users, {len(network.objects):,} objects, {network.link_count:,} links"


FILTER_OPTIONS = ("min_rating", "max_user_degree", "min_user_degree", "min_object_degree")


def filter_network(network: Network, options: ReadOptions) -> Network:
    """Apply the `FILTER_OPTIONS`, in their order. What each one removed is recorded in the network's `source`."""
    if options.min_rating is not None:
        network = filter_by_rating(network, float(options.min_rating))
        if not network.link_count:
            raise InputError(f"No link is rated {options.min_rating:g} or more. Lower --min-rating.")
    if options.max_user_degree is not None:
        network = _without_heavy_users(network, int(options.max_user_degree))
    least_user, least_object = int(options.min_user_degree), int(options.min_object_degree)
    if network.one_mode:
        least_user = least_object = max(least_user, least_object)
    return _with_degrees(network, least_user, least_object) if least_user or least_object else network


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


def filter_by_rating(network: Network, least: float) -> Network:
    """Return the network without the links that are rated lower, or not rated."""
    if network.ratings is None:
        raise InputError("--min-rating needs ratings, and the input has none. Name their column with --rating.")
    with np.errstate(over="ignore"):
        kept = network.filter_links(network.ratings >= least)
    dropped = (network.link_count - kept.link_count) // (2 if network.one_mode else 1)
    source = {**network.source, "min_rating": repr(least), "below_min_rating": dropped}
    return replace(kept, source=source, repeats=network.repeats and _able_to_reach(network.repeats, least))


def _able_to_reach(repeats: DuplicateEvents, least: float) -> DuplicateEvents:
    """A pair that falls short as a whole may still be a link on one side of a split."""
    least = least if repeats.min_rating is None else max(least, repeats.min_rating)
    assert repeats.ratings is not None
    pairs = np.unique(repeats.keys(), return_inverse=True)[1]
    if repeats.duplicates == "sum":
        able = np.bincount(pairs, np.fmax(repeats.ratings, 0)) >= least
    else:
        able = np.bincount(pairs, repeats.ratings >= least) > 0
    return replace(repeats.filter_rows(able[pairs]), min_rating=least)


def _without_heavy_users(network: Network, most: int) -> Network:
    users = network.user_degrees <= most
    kept = _among(network, users, users if network.one_mode else np.ones(len(network.objects), np.bool_))
    if not kept.link_count:
        raise InputError(f"No link is left by --max-user-degree={most}. Raise it.")
    removed = len(network.users) - len(kept.users)
    return replace(kept, source={**network.source, "max_user_degree": most, "above_max_user_degree": removed})


def _with_degrees(network: Network, least_user: int, least_object: int) -> Network:
    """Removing one side lowers degrees on the other, so this repeats until both minimums hold."""
    link_users, link_objects = network.link_users(), network.link_objects
    while True:
        users = np.bincount(link_users, minlength=len(network.users)) >= least_user
        objects = np.bincount(link_objects, minlength=len(network.objects)) >= least_object
        staying = users[link_users] & objects[link_objects]
        if staying.all():
            break
        link_users, link_objects = link_users[staying], link_objects[staying]
    if not len(link_users):
        raise InputError(
            f"No link is left once users have {least_user} and objects {least_object} links or more. "
            "Lower --min-user-degree or --min-object-degree."
        )
    removed = {"removed_users": int(np.sum(~users)), "removed_objects": int(np.sum(~objects))}
    source = {**network.source, "min_user_degree": least_user, "min_object_degree": least_object, **removed}
    return replace(_among(network, users, objects), source=source)


def _among(network: Network, users: NDArray[np.bool_], objects: NDArray[np.bool_]) -> Network:
    """Only the marked users and objects, and the links between them."""
    kept = network.filter_links(np.repeat(users, network.user_degrees) & objects[network.link_objects])
    user_places, object_places = (np.cumsum(marks, dtype=np.int32) - np.int32(1) for marks in (users, objects))
    if repeats := network.repeats:
        repeats = repeats.filter_rows(users[repeats.users] & objects[repeats.objects])
        repeats = replace(repeats, users=user_places[repeats.users], objects=object_places[repeats.objects])
    object_ids = _marked(network.objects, objects)
    return kept.changed(
        users=object_ids if network.one_mode else _marked(network.users, users),
        objects=object_ids,
        user_starts=np.append(kept.user_starts[:-1][users], kept.link_count),
        link_objects=object_places[kept.link_objects],
        names=None if network.names is None else _marked(network.names, objects),
        repeats=repeats,
    )


def _marked(ids: Ids, marks: NDArray[np.bool_]) -> Ids:
    return ids if marks.all() else ids.some(compress(ids, marks.tolist()))
