"""Which measure to use, for which objects, and what more users would bring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.data.table import Row, descending_key
from simcore.study.recurrence import EXPECTED, Tally, compare_with_reshuffle, forecast_recurrence, summarise_repeats

HOLDING, HOLDING_BEYOND = 0.5, 0.1
"""Lists hold up where recurrence reaches the first, and passes the reshuffle's by the second."""
_LEAST_GAIN, _SPREADS = 0.003, 3
_ROUNDING = 1e-12
_EXAMPLE_PLACES = (0, 0.15, 0.4, 0.7)


@dataclass(frozen=True)
class Verdict:
    pick: str | None
    """What recurs most beyond popularity. None if nothing does so by more than noise."""
    subject: str
    """What the other answers are about: the pick, or else the best of the measures that the user named."""
    holds_from: int | None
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
    def holding_objects(self) -> tuple[int, int]:
        """How many objects have lists that hold up under the subject, and how many objects there are."""
        bands = [row for row in self.degrees if row["measure"] == self.subject]
        holding = [row for row in bands if self.holds_from is not None and row["least_degree"] >= self.holds_from]
        count = sum(row["objects"] for row in holding if row["recurrence"] is not None)
        return count, sum(row["objects"] for row in bands)


def tabulate_recurrence(stacks: Mapping[str, Tally], reshuffled: Mapping[str, Tally]) -> list[Row]:
    """The best first."""
    rows = [{"measure": key} | compare_with_reshuffle(stack, reshuffled[key]) for key, stack in stacks.items()]
    return sorted(rows, key=descending_key("beyond_popularity"))


def _beyond_popularity(rows: list[Row]) -> list[str]:
    """The measures that pass the reshuffle by more than one reshuffle differs from the next."""
    # All the lists of `pa` are one list, so it leads or trails by the luck of a few objects.
    rows = [
        row for row in rows if row["measure"] != "pa" and row["recurrence"] and row["beyond_popularity"] is not None
    ]
    spreads = np.array([max(row["recurrence_sd"] or 0, row["recurrence_reshuffled_sd"] or 0) for row in rows])
    # A few splits can agree by luck, so no spread is taken to be less than is usual for a share of its size.
    scales = np.sqrt([row["recurrence"] for row in rows])
    spreads = np.maximum(spreads, scales * np.median(spreads / scales) if rows else 0)
    margins = np.maximum(_SPREADS * spreads, _LEAST_GAIN)
    return [row["measure"] for row, margin in zip(rows, margins, strict=True) if row["beyond_popularity"] > margin]


def choose_measure(rows: list[Row], named: Sequence[str]) -> tuple[str | None, str]:
    """The pick and the subject. `named` is empty where the user left the measures open."""
    winners = _beyond_popularity(rows)
    others = sorted((row["measure"] for row in rows), key=lambda key: key == "pa" or key.endswith(EXPECTED))
    return next(iter(winners), None), next(key for key in winners + others if not named or key in named)


def find_reliable_degree(bands: list[Row]) -> int | None:
    """The least degree of the first band that holds up, if the bands above it do on the whole as well."""
    known = [row for row in bands if row["beyond_popularity"] is not None]
    for place, row in enumerate(known):
        above = [[each["recurrence"] for each in known[place:]], [each["objects"] for each in known[place:]]]
        reaching = min(row["recurrence"], np.average(above[0], weights=above[1])) >= HOLDING
        if reaching and row["beyond_popularity"] >= HOLDING_BEYOND:
            return int(row["least_degree"])
    return None


def tabulate_growth(stacks: Mapping[float, Mapping[str, Tally]]) -> list[Row]:
    """From each size's tallies."""
    return [
        {"measure": key, "users_factor": share} | summarise_repeats(stack)
        for share in sorted(stacks.keys() - {1})
        for key, stack in stacks[share].items()
    ]


def tabulate_forecast(stacks: Mapping[float, Mapping[str, Tally]], users: int) -> list[Row]:
    return [
        {"measure": key} | row | {"users": users * row["users_factor"]}
        for key, whole in stacks.get(1, {}).items()
        for row in forecast_recurrence(whole, stacks[0.5][key], stacks[0.25][key])
    ]


def choose_examples(network: Network) -> list[int]:
    """The most popular object and a few less so. They are chosen before anything is measured, so none is flattered."""
    order = np.argsort(-network.object_degrees, kind="stable")
    places = np.searchsorted(np.cumsum(network.object_degrees[order]), np.array(_EXAMPLE_PLACES) * network.link_count)
    return list(dict.fromkeys(order[places].tolist()))


def object_label(network: Network, place: int) -> str:
    return (network.names[place] if network.names else "") or network.objects[place]


def describe_example(network: Network, place: int, lists: Sequence[Sequence[int]]) -> Row:
    row = {"object": network.objects[place], "name": object_label(network, place)}
    halves = [
        [{"name": object_label(network, each), "recurs": each in lists[0] and each in lists[1]} for each in half]
        for half in lists
    ]
    return row | {"degree": int(network.object_degrees[place]), "halves": halves}


def tabulate_objects(network: Network, subject: str, counts: NDArray[np.int64]) -> list[Row]:
    """`counts` has, for each object, how many of its listed neighbors recurred; and how many were listed."""
    names = network.names or [None] * len(network.objects)
    columns = network.objects, names, network.object_degrees.tolist(), *counts.tolist()
    return [
        {"object": text}
        | ({} if name is None else {"name": name})
        | {"degree": degree, "measure": subject, "recurrence": recurring / listed if listed else None}
        for text, name, degree, recurring, listed in zip(*columns, strict=True)
    ]
