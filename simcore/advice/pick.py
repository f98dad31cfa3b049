"""The Pareto front of precision and ⟨R⟩, and the rule that picks from it."""

from collections.abc import Sequence

from simcore.data.averages import Row

NEAR_BEST = 0.9
RULE = (
    f"the lowest mean rank among the candidates whose validation precision is at least {NEAR_BEST:.0%} "
    "of the best, and at least that of plain sal"
)


def pareto_front(rows: Sequence[Row]) -> list[int]:
    """Positions, from the most stable to the most precise. Of equal rows, the earlier and simpler counts."""
    front: list[int] = []
    ranked = [place for place, row in enumerate(rows) if row["mean_rank"] is not None]
    for place in sorted(ranked, key=lambda place: (rows[place]["mean_rank"], -rows[place]["precision"])):
        if not front or rows[place]["precision"] > rows[front[-1]]["precision"]:
            front.append(place)
    return front


def pick(rows: Sequence[Row], front: Sequence[int], reference: int) -> int:
    best = rows[front[-1]]["precision"]
    needed = min(best, max(NEAR_BEST * best, rows[reference]["precision"]))
    return next(place for place in front if rows[place]["precision"] >= needed)
