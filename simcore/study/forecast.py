"""How recurrence will grow with more users, from samples of those that there are.

More users help in two ways. Listed pairs come to share more users, and such pairs recur more often: this is known up
to the whole input, whose own lists show their overlaps. And at a given overlap, recurrence drifts with the size: this
is seen from a quarter to a half of the users, and carried on. The two make the step of each doubling, on the probit
scale, where recurrence grows nearly in a line.
"""

from statistics import NormalDist

import numpy as np

from simcore.data.table import Row
from simcore.study.recurrence import Tally, share_of

FACTORS = (1, 2, 4)
# The constants were chosen on public networks; docs/stability.md gives their record.
_DRIFT_KEPT = 0.75
_PRIOR_PAIRS = 3
_DOUBT_PER_DOUBLING, _DOUBT_OF_STEP, _DOUBT_OF_SPREAD = 0.03, 0.3, 1.0
_NORMAL = NormalDist()


def forecast(whole: Tally, halves: Tally, quarters: Tally) -> list[Row]:
    """A row for each factor, from stacks of tallies. None if a quarter of the users is too few to list anything."""
    spread = np.std([_probit(share_of(tally) or 0) for tally in halves])
    whole, halves, quarters = (stack.sum(axis=(0, 2)) for stack in (whole, halves, quarters))
    if not all(tally[1].any() for tally in (whole, halves, quarters)):
        return []
    now = _probit(share_of(halves) or 0)
    by_overlap, drift = _probit(_carried(halves, whole)) - now, now - _probit(_carried(quarters, halves))
    step = max(0.0, by_overlap + _DRIFT_KEPT * drift)
    rows = []
    for doublings, factor in enumerate(FACTORS, 1):
        middle = now + doublings * step
        doubt = doublings * (_DOUBT_PER_DOUBLING + _DOUBT_OF_STEP * step + _DOUBT_OF_SPREAD * spread)
        shares = {"recurrence": middle, "low": middle - doubt, "high": middle + doubt}
        rows.append({"users_factor": factor} | {name: _NORMAL.cdf(float(z)) for name, z in shares.items()})
    return rows


def _carried(smaller: Tally, larger: Tally) -> float:
    """The recurrence of the larger sample's lists, if each class of overlap recurred as in the smaller one."""
    rates = (smaller[0] + _PRIOR_PAIRS * (share_of(smaller) or 0)) / (smaller[1] + _PRIOR_PAIRS)
    return float((rates * larger[1]).sum() / larger[1].sum())


def _probit(share: float) -> float:
    return _NORMAL.inv_cdf(min(max(share, 1e-4), 1 - 1e-4))
