"""Finds objects whose rows are alike: those with the same single user, and the same rating if that matters.

In a long-tailed network they are most of the objects, and their users are the heavy ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.engines import arrangement
from simcore.kernels.rows.arguments import Graph


def twins_among(
    rows: Positions, degrees: Positions, work: Positions, graph: Graph, ratings: NDArray[Any] | None
) -> tuple[Positions, Positions]:
    """Positions in `rows`, group by group, and where each group starts. `degrees` and `work` are those rows'."""
    single = (degrees == 1) & (work > 1)
    singles = np.flatnonzero(single)
    if work[singles].sum() <= arrangement.TUNING.twin_share * work.sum():
        each = np.arange(len(rows) + 1)
        return each[:-1], each
    others, places = np.flatnonzero(~single), graph.object_starts[rows[singles]]
    users = graph.object_users[places]
    values = np.zeros(len(places), np.float32) if ratings is None else ratings[graph.object_links[places]]
    # Sorting by the rating in float32 brings equal ones together; the exact values then part the groups.
    with np.errstate(all="ignore"):
        order = np.argsort(users.astype(np.int64) << 32 | values.astype(np.float32).view(np.uint32), kind="stable")
    users, values = users[order], values[order]
    changes = 1 + np.flatnonzero((users[1:] != users[:-1]) | (values[1:] != values[:-1]))
    groups = np.concatenate([np.arange(len(others) + 1), len(others) + changes, [len(rows)]])
    return np.concatenate([others, singles[order]]), groups
