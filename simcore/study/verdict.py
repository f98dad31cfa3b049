"""The answers of a study: which measure to use, for which objects, and what more users would bring.

All come from recurrence. A measure that only lists bestsellers recurs as much on a reshuffled network as on the real
one, so measures are judged by how far their recurrence goes beyond that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.data.table import Row, descending_key
from simcore.study.recurrence import (
    EXPECTED,
    DegreeBands,
    Tally,
    compare_with_reshuffle,
    forecast_recurrence,
    summarise_repeats,
)

MIN_RELIABLE_RECURRENCE, MIN_RELIABLE_GAIN = 0.5, 0.1
"""Lists are reliable where recurrence reaches the first, and passes the reshuffle's by the second."""
# A measure must pass the reshuffle by this much, and by this many standard deviations.
_MIN_GAIN, _MIN_DEVIATIONS = 0.003, 3
_ROUNDING = 1e-12
# The examples are the objects at these shares of all links, counted from the most popular object.
_EXAMPLE_SHARES = (0, 0.15, 0.4, 0.7)


@dataclass(frozen=True)
class Verdict:
    """The answers and their tables. study.json holds these fields under the same names."""

    pick: str | None
    """The measure that recurs most beyond popularity. None if none does so by more than noise."""
    subject: str
    """The measure that the other answers are about: the best of those that the user named, or of all.

    It can differ from the pick, because `llr` is always tried beside the named measures.
    """
    holds_from: int | None
    """The degree from which the subject's lists hold up."""
    recurrence: list[Row]
    degrees: list[Row]
    growth: list[Row]
    """Recurrence as measured between samples of several sizes."""
    forecast: list[Row]
    examples: list[Row]
    objects: list[Row]

    @property
    def ties(self) -> list[str]:
        """The measures that gain as much as the pick, to within one standard deviation between splits."""
        rows = {row["measure"]: row for row in self.recurrence if row["beyond_popularity"] is not None}
        pick = rows.pop(self.pick)
        tied = []
        for key, row in rows.items():
            spread = max(pick["recurrence_sd"] or 0, row["recurrence_sd"] or 0, _ROUNDING)
            if key != "pa" and pick["beyond_popularity"] - row["beyond_popularity"] <= spread:
                tied.append(key)
        return tied

    @property
    def reliable_objects(self) -> tuple[int, int]:
        """How many objects have lists that hold up under the subject, and how many objects there are."""
        bands = [row for row in self.degrees if row["measure"] == self.subject]
        reliable = [row for row in bands if self.holds_from is not None and row["least_degree"] >= self.holds_from]
        count = sum(row["objects"] for row in reliable if row["recurrence"] is not None)
        return count, sum(row["objects"] for row in bands)


def tabulate_recurrence(stacks: Mapping[str, Tally], reshuffled: Mapping[str, Tally]) -> list[Row]:
    """Return a row for each measure, the one that goes furthest beyond popularity first."""
    rows = [{"measure": key} | compare_with_reshuffle(stack, reshuffled[key]) for key, stack in stacks.items()]
    return sorted(rows, key=descending_key("beyond_popularity"))


def choose_measure(rows: list[Row], named: Sequence[str]) -> tuple[str | None, str]:
    """Return the pick and the subject. `named` is empty where the user left the measures open."""
    winners = _find_winners(rows)
    others = sorted((row["measure"] for row in rows), key=lambda key: key == "pa" or key.endswith(EXPECTED))
    pick = winners[0] if winners else None
    return pick, next(key for key in winners + others if not named or key in named)


def _find_winners(rows: list[Row]) -> list[str]:
    """Return the measures that pass the reshuffle by over three standard deviations between splits."""
    # All the lists of `pa` are one list, so it leads or trails by the luck of a few objects.
    rows = [row for row in rows if row["measure"] != "pa" and row["recurrence"]]
    rows = [row for row in rows if row["beyond_popularity"] is not None]
    if not rows:
        return []
    deviations = np.array([max(row["recurrence_sd"] or 0, row["recurrence_reshuffled_sd"] or 0) for row in rows])
    # A few splits can agree by luck, so no deviation is taken to be less than is usual for a share of its size.
    scales = np.sqrt([row["recurrence"] for row in rows])
    deviations = np.maximum(deviations, scales * np.median(deviations / scales))
    margins = np.maximum(_MIN_DEVIATIONS * deviations, _MIN_GAIN)
    return [row["measure"] for row, margin in zip(rows, margins, strict=True) if row["beyond_popularity"] > margin]


def tabulate_bands(
    bands: DegreeBands,
    stacks: Mapping[str, Tally],
    reshuffled: Mapping[str, Tally],
    correlations: Sequence[Mapping[str, Row]],
) -> list[Row]:
    """Return a row for each measure and band of degree. `correlations` has, for each band, each measure's ρ."""
    return [
        {
            "measure": key,
            "least_degree": int(bands.min_degrees[band]),
            "most_degree": int(bands.max_degrees[band]),
            "objects": int(size),
            **compare_with_reshuffle(stack[:, :, band], reshuffled[key][:, :, band]),
            **correlations[band].get(key.removesuffix(EXPECTED), {"rho": None, "rho_from_here": None}),
        }
        for key, stack in stacks.items()
        for band, size in enumerate(bands.sizes)
    ]


def find_reliable_degree(bands: list[Row]) -> int | None:
    """Return the lowest degree of the first band that holds up, if the bands above it do on the whole as well."""
    known = [row for row in bands if row["beyond_popularity"] is not None]
    for position, band in enumerate(known):
        upwards = known[position:]
        mean = np.average([row["recurrence"] for row in upwards], weights=[row["objects"] for row in upwards])
        if min(band["recurrence"], mean) >= MIN_RELIABLE_RECURRENCE and band["beyond_popularity"] >= MIN_RELIABLE_GAIN:
            return int(band["least_degree"])
    return None


def tabulate_growth(stacks: Mapping[float, Mapping[str, Tally]]) -> list[Row]:
    """Return the measured recurrence for each share of the users and each measure."""
    return [
        {"measure": key, "users_factor": share} | summarise_repeats(stack)
        for share in sorted(stacks.keys() - {1})
        for key, stack in stacks[share].items()
    ]


def tabulate_forecast(stacks: Mapping[float, Mapping[str, Tally]], user_count: int) -> list[Row]:
    """Return the forecast recurrence for each measure and each multiple of the users."""
    return [
        {"measure": key, **row, "users": user_count * row["users_factor"]}
        for key, whole in stacks.get(1, {}).items()
        for row in forecast_recurrence(whole, stacks[0.5][key], stacks[0.25][key])
    ]


def tabulate_objects(network: Network, subject: str, counts: NDArray[np.int64]) -> list[Row]:
    """Return each object's own recurrence. `counts` is as `count_recurring` gives it."""
    rows, ids = [], network.objects[:]
    for position, (degree, recurring, listed) in enumerate(np.vstack([network.object_degrees, counts]).T.tolist()):
        row: Row = {"object": ids[position]}
        if network.names:
            row["name"] = network.names[position]
        rows.append(row | {"degree": degree, "measure": subject, "recurrence": recurring / listed if listed else None})
    return rows


def choose_examples(network: Network) -> list[int]:
    """Return the most popular object and a few less so. Only degrees decide, so no example is flattered."""
    order = np.argsort(-network.object_degrees, kind="stable")
    ranks = np.searchsorted(np.cumsum(network.object_degrees[order]), np.array(_EXAMPLE_SHARES) * network.link_count)
    return list(dict.fromkeys(order[ranks].tolist()))


def describe_example(network: Network, position: int, lists: Sequence[Sequence[int]]) -> Row:
    """Return an object with its neighbors in two halves, by name."""
    common = set(lists[0]) & set(lists[1])
    return {
        "object": network.objects[position],
        "name": object_label(network, position),
        "degree": int(network.object_degrees[position]),
        "halves": [[{"name": object_label(network, b), "recurs": b in common} for b in half] for half in lists],
    }


def object_label(network: Network, position: int) -> str:
    """Return an object's display name, or else its id."""
    return (network.names[position] if network.names else "") or network.objects[position]
