"""How many repeats a default run takes: as many as make its standard error small, within a budget.

This is two-stage sampling (Stein). A first stage shows the standard error, which falls with the root of the repeats,
and so says how many are needed in all. Budgets are counted in operations and never by the clock, so a run gives the
same figures on any machine.
"""

import math


def count_affordable(budget: float, cost: float, minimum: int, maximum: int) -> int:
    """Return how many pieces of work of this cost the budget pays for, within two bounds."""
    return int(min(max(budget // max(cost, 1), minimum), maximum))


def count_needed_repeats(done: int, error: float, target: float, maximum: int) -> int:
    """Return how many repeats in all bring the standard error, which `done` repeats gave, down to the target."""
    if error <= target:
        return done
    return max(done, math.ceil(min(done * (error / target) ** 2, maximum)))


def widen_error(error: float, repeats: int) -> float:
    """Return the standard error of a few repeats, widened by Student's t so that two errors cover 95% of the cases."""
    from scipy.special import stdtrit

    return error * max(float(stdtrit(repeats - 1, 0.975)) / 2, 1)
