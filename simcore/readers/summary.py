"""What a run records and says about its input."""

from dataclasses import replace

import numpy as np

from simcore.data.network import Network
from simcore.errors import shortened
from simcore.log import log
from simcore.options.read_options import ReadOptions, is_none

_FEW_USERS = 10
_LEAST_HEAVY_DEGREE = 50


def with_usable_ratings(network: Network, options: ReadOptions) -> Network:
    if is_none(options.time):
        network = replace(network, times=None, repeats=None)
    if is_none(options.rating) and options.duplicates != "sum":
        return _without_ratings(network)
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


def _without_ratings(network: Network) -> Network:
    if repeats := network.repeats:
        if repeats.min_rating is not None:  # nothing would tell any more which pairs fell short
            links = network.link_users().astype(np.int64) << 32 | network.link_objects
            repeats = repeats.keeping(np.isin(repeats.keys(), links))
        repeats = replace(repeats, ratings=None, min_rating=None)
    return replace(network, ratings=None, repeats=repeats)


def counted(network: Network, options: ReadOptions) -> Network:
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


def announce(network: Network, options: ReadOptions) -> None:
    source = network.source
    how = [str(source.get("layout", "network"))]
    how += [f"{key} {source[key]}" for key in ("sheet", "delimiter") if key in source]
    if "header" in source:
        how.append("header" if source["header"] == "yes" else "no header")
    if source.get("transposed") == "yes":
        how.append("transposed")
    roles = [role for role in ("user", "object", "rating", "time") if f"{role}_column" in source]
    columns = ", ".join(f"{role} = {source[f'{role}_column']}" for role in roles)
    log.info(f"Read {source.get('file', 'the input')} ({', '.join(how)}){': ' * bool(columns)}{columns}")
    summary = f"{describe_size(network)}, {source.get('merged_repeats', 0):,} repeats merged"
    if network.ratings is None:
        summary += ", no ratings"
    log.info(summary)
    if options.max_user_degree is None and "max_user_degree" not in source:
        _note_heavy_users(network)


def describe_size(network: Network) -> str:
    """Return the network's counts, for a message."""
    if network.one_mode:
        return f"{len(network.objects):,} nodes, {network.link_count // 2:,} links"
    return f"{len(network.users):,} users, {len(network.objects):,} objects, {network.link_count:,} links"


def _note_heavy_users(network: Network) -> None:
    """A user with k links makes k * k pairs, so one robot can outweigh everybody else, in time and in scores."""
    degrees = network.user_degrees
    largest, most = int(degrees.max(initial=0)), min(_FEW_USERS, len(degrees) // 10)
    if largest < _LEAST_HEAVY_DEGREE or not most:
        return
    work = float(np.square(degrees, dtype=np.float64).sum())
    if 2 * most * largest**2 <= work:
        return
    top = np.argpartition(degrees, -most - 1)[-most - 1 :]
    top = top[np.lexsort((top, -degrees[top]))]
    sizes = degrees[top].astype(np.float64)
    shares, steps = np.cumsum(sizes[:-1] ** 2) / work, sizes[:-1] / np.maximum(sizes[1:], 1)
    # They end at the steepest step down, among the groups that hold over half.
    count = int(np.argmax(np.where(shares > 0.5, steps, 0))) + 1
    if shares[count - 1] <= 0.5 or steps[count - 1] < 1.5 or sizes[count - 1] < 5 * np.median(degrees[degrees > 0]):
        return
    who = ", ".join(f"{shortened(network.users[user])} ({degrees[user]:,} links)" for user in top[:count].tolist())
    kind = "node" if network.one_mode else "user"
    log.warning(
        f"{shares[count - 1]:.0%} of the work comes from {count} {kind}{'s' * (count > 1)}: {who}. Such {kind}s slow "
        f"the run and can sway the scores. --max-user-degree={max(int(sizes[count]), 1)} leaves them out."
    )
