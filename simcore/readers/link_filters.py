"""--min-rating and the minimum degrees."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions


def pruned(network: Network, options: ReadOptions) -> Network:
    if options.min_rating is not None:
        network = _rated_at_least(network, float(options.min_rating))
    least_user, least_object = int(options.min_user_degree), int(options.min_object_degree)
    if network.one_mode:
        least_user = least_object = max(least_user, least_object)
    return _with_degrees(network, least_user, least_object) if least_user or least_object else network


def _rated_at_least(network: Network, least: float) -> Network:
    if network.ratings is None:
        raise InputError("--min-rating needs ratings, and the input has none. Name their column with --rating.")
    with np.errstate(over="ignore"):
        kept = network.keeping(network.ratings >= least)
    if not kept.link_count:
        raise InputError(f"No link is rated {least:g} or more. Lower --min-rating.")
    dropped = (network.link_count - kept.link_count) // (2 if network.one_mode else 1)
    log.info(f"Links dropped by --min-rating={least:g}: {dropped:,}.")
    return replace(kept, source={**network.source, "min_rating": repr(least), "below_min_rating": dropped})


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
    kept = network.keeping(np.repeat(users, network.user_degrees) & objects[network.link_objects])
    removed = {"removed_users": int(np.sum(~users)), "removed_objects": int(np.sum(~objects))}
    log.info("Removed by the minimum degrees: {:,} users, {:,} objects.".format(*removed.values()))
    object_ids = _marked(network.objects, objects)
    return replace(
        kept,
        users=object_ids if network.one_mode else _marked(network.users, users),
        objects=object_ids,
        user_starts=np.append(kept.user_starts[:-1][users], kept.link_count),
        link_objects=(np.cumsum(objects, dtype=np.int32) - np.int32(1))[kept.link_objects],
        names=None if network.names is None else _marked(network.names, objects),
        source={
            **network.source,
            "min_user_degree": least_user,
            "min_object_degree": least_object,
            **removed,
        },
    )


def _marked(ids: Ids, marks: NDArray[np.bool_]) -> Ids:
    return Ids.of(compress(ids, marks.tolist()))
