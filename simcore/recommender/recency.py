"""What time adds to a recommender: objects' trends, the fading of a history, and a user's own repeat purchases.

None of it changes a similarity. It all goes into `Histories`, as a factor for each object, a weight for each link, and
the user's repeats. So one matrix serves every setting.
"""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, take_rows
from simcore.data.network import Network
from simcore.data.timeline import Timeline, Trend, compute_trend, count_rows
from simcore.errors import InputError
from simcore.options.records import Options, option
from simcore.recommender.histories import Histories
from simcore.recommender.serving import MAX_TREND_POWER

Floats = NDArray[np.float64]
# The half-life of the baseline `recent`, where none is given, as a share of the time that the links cover.
_USUAL_HALF_LIFE = 1 / 32


@dataclass(frozen=True, kw_only=True)
class TimeOptions(Options):
    """How the times of the links change the lists. A half-life is written 36h, 7d or 8w, or in the times' own unit."""

    trend: str | float | None = option(None, "Favour objects that are rising, counted with this half-life, such as 7d.")
    trend_power: float = option(1.0, "Multiply scores by the trend to this power.", minimum=0, maximum=MAX_TREND_POWER)
    history_half_life: str | float | None = option(None, "Let a user's older objects fade, by half in this time.")
    repeat_weight: float = option(
        0.0, "With --include-seen, the share of a score that comes from the user's own purchases.", minimum=0, maximum=1
    )

    def __post_init__(self) -> None:
        for name in ("trend", "history_half_life"):
            if isinstance(duration := getattr(self, name), timedelta):
                object.__setattr__(self, name, f"{duration.total_seconds() / 3600:f}h")
        super().__post_init__()

    def check_use(self, include_seen: bool, has_stored_trend: bool = False) -> None:
        """Raise InputError for a setting that would have no effect."""
        if self.repeat_weight and not include_seen:
            raise InputError("--repeat-weight offers what a user already has. Add --include-seen, or leave it out.")
        if self.trend_power != 1 and self.trend is None and not has_stored_trend:
            raise InputError("--trend-power needs a trend. Add one, such as --trend=7d.")


class Recency:
    """Applies any time options to the histories of one network's users."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.get_trend = lru_cache(8)(partial(compute_trend, network))

    def apply(
        self, histories: Histories, users: Positions | None, options: TimeOptions, stored: Trend | None = None
    ) -> Histories:
        """Return the histories with these options. A `stored` trend serves unless the options ask for one.

        `users` are the histories' positions in the network, or None for someone new, whose objects have no times.
        """
        trend = stored if options.trend is None else self.get_trend(options.trend)
        factors = None if trend is None else trend.trends**options.trend_power
        half_life = math.inf
        if options.history_half_life is not None:
            if users is None:
                raise InputError("--history has no times for --history-half-life. Give weights instead: ID=1,ID=0.5.")
            timeline = Timeline(self._network, "--history-half-life")
            half_life = timeline.clock.parse("--history-half-life", options.history_half_life)
            histories = histories.scale_weights(self._take(timeline.weigh_links(half_life), users))
        if options.repeat_weight:
            amounts = histories.weights if users is None else self.count_rows(users, half_life)
            amounts = amounts if factors is None else amounts * factors[histories.history.indices]
            repeats = histories.history._replace(data=amounts)
            histories = replace(histories, repeats=repeats, repeat_weight=float(options.repeat_weight))
        if trend is not None and histories.fill_counts is not None:
            histories = replace(histories, fill_counts=trend.recent)
        return histories.scale_objects(factors)

    def count_rows(self, users: Positions, half_life: float = math.inf) -> Floats:
        """Return how many rows each link of these users has, each weighted by its age."""
        return self._take(
            count_rows(self._network) if half_life == math.inf else self.timeline.weigh_rows(half_life), users
        )

    @cached_property
    def timeline(self) -> Timeline:
        """The ages of the links."""
        return Timeline(self._network, "--trend")

    @property
    def usual_half_life(self) -> str:
        """A half-life that suits the time that the links cover."""
        return self.timeline.clock.format(self.timeline.span * _USUAL_HALF_LIFE)

    def _take(self, of_links: Floats, users: Positions) -> Floats:
        return take_rows(Csr(self._network.user_starts, self._network.link_objects, of_links), users).data
