"""What a run records and says about the input that it has read.

The counts go into `Network.source`, and from there into result files. The log gets two lines, and a note if a few
users, such as robots, make most of the work.
"""

from dataclasses import replace

import numpy as np

from simcore.data.filters import describe_size
from simcore.data.network import Network
from simcore.errors import short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions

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
