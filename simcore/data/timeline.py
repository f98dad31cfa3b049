"""The ages of a network's links, durations such as `7d`, and what follows from them: recent counts and trends.

A link's age is the time from its latest row to the latest row of the network. With a half-life H it weighs 2^(-age/H).
"""

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import link_keys
from simcore.data.csr import search_sorted_keys
from simcore.data.network import Network
from simcore.errors import InputError, short_repr

Floats = NDArray[np.float64]
Duration = str | float
"""Hours, days or weeks, as in `36h`, `7d` and `8w`; or a number in the unit of the times."""

DURATION = re.compile(r"(\d+\.?\d*|\.\d+) ?([hdw])", re.IGNORECASE)
_SECONDS = {"h": 3600, "d": 86_400, "w": 604_800}
_MIN_SECONDS, _MAX_SECONDS = 1e8, 4.1e9  # the years 1973 and 2100
_MAX_SHOWN_SECONDS = 1e10  # a later time is shown as a number
# Both counts of a trend get this many links, so that the trend of a rare object stays near 1.
_PRIOR_LINKS = 5
# No weight is halved more often, so that an old history does not round to nothing.
_MAX_HALVINGS = 600
_SAMPLED_TIMES = 50_000


def units_per_second(count: float) -> int:
    """Return the units per second that put this count since 1970 between 1973 and 2100, or 0 if none does."""
    return next((units for units in (1, 10**3, 10**6, 10**9) if _MIN_SECONDS <= count / units < _MAX_SECONDS), 0)


def format_time(time: float, units: int) -> str:
    """Return a count since 1970, in these units per second, as a date and a time. With 0 units it stays a number."""
    if not units or abs(time / units) > _MAX_SHOWN_SECONDS:
        return f"{time:.15g}"
    return f"{datetime.fromtimestamp(time / units, UTC):%Y-%m-%d %H:%M}"


class Clock:
    """The unit of some times: dates, counts since 1970, digits such as 20240131, or plain numbers."""

    def __init__(self, median: float, dated: bool) -> None:
        """`median` is that of the times, and `dated` says that they were written as dates."""
        self._units = 1 if dated else units_per_second(median)
        self._digits = 0
        if not self._units and re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?", digits := f"{median:.0f}"):
            self._units, self._digits = 1, len(digits)
        self._takes_numbers = not (dated or self._digits)

    def to_linear(self, times: Floats) -> Floats:
        """Return times whose differences are durations. Only digits such as 20240131 need any change, to seconds."""
        if not self._digits:
            return times
        date, time = np.divmod(times * 10 ** (14 - self._digits), 10**6)
        months = np.nan_to_num((date // 10**4 - 1970) * 12 + date // 100 % 100 - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]").astype(np.float64) + date % 100 - 1
        seconds: Floats = days * 86_400 + time // 10**4 * 3600 + time // 100 % 100 * 60 + time % 100
        return seconds

    def describe(self, time: float) -> str:
        """Return a time as a date, if its unit is known."""
        return format_time(self.to_linear(np.array([time]))[0], self._units).partition(" ")[0]

    def parse(self, flag: str, duration: Duration) -> float:
        """Return a duration in the unit of the linear times. `flag` is the option that gave it."""
        text = str(duration).strip()
        if (match := DURATION.fullmatch(text)) and self._units:
            value = float(match[1]) * _SECONDS[match[2].lower()] * self._units
        elif re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text) and self._takes_numbers:
            value = float(text)
        else:
            value = 0
        if 0 < value < math.inf:
            return value
        if self._units:
            raise InputError(f"{flag} is {short_repr(duration)}. Give hours, days or weeks, such as 36h, 7d or 8w.")
        raise InputError(f"{flag} is {short_repr(duration)}, but the times are plain numbers. Give a number above 0.")

    def format(self, duration: float) -> str:
        """Return a duration as a user would write it, rounded to about two digits."""
        if not self._units:
            return f"{float(f'{duration:.2g}'):g}"
        hours = duration / self._units / _SECONDS["h"]
        if hours < 48:
            return np.format_float_positional(hours, 2, fractional=False, trim="-") + "h"
        return f"{round(hours / 24)}d"


class Trend(NamedTuple):
    """Two figures for each object, at one half-life."""

    recent: Floats
    """The sum of the weights of its links."""
    trends: Floats
    """Its share of those recent links over its share of all links, drawn towards 1 if it is rare."""


def has_all_times(network: Network) -> bool:
    """Return whether every link has a time."""
    return network.times is not None and not np.isnan(network.times).any()


class Timeline:
    """The ages of one network's links. `flag` is the option that needs them, for the error if some are missing."""

    def __init__(self, network: Network, flag: str) -> None:
        if network.times is None:
            raise InputError(f"{flag} needs a time on every link. Name the column of times with --time.")
        if missing := np.count_nonzero(np.isnan(network.times)):
            raise InputError(
                f"{flag} needs a time on every link, and {missing:,} have none. Fill them in, or give --since."
            )
        self._network = network
        some = network.times[:: network.link_count // _SAMPLED_TIMES + 1] if network.link_count else np.zeros(1)
        median = np.quantile(some, 0.5, method="lower", keepdims=True)
        self.clock = Clock(float(median[0]), network.source.get("times") == "dates")
        self._times = self.clock.to_linear(network.times)
        self._latest = self._times.max(initial=-np.inf)
        self.span = max(2 * float(self._latest - self.clock.to_linear(median)[0]), 0) or 1.0
        """About how long a time the links cover. It is taken from the median, so that a few old rows do not count."""

    def weigh_links(self, half_life: float) -> Floats:
        """Return each link's weight."""
        return self._decay(self._times, half_life)

    def weigh_rows(self, half_life: float) -> Floats:
        """Return, for each link, the sum of the weights of all its rows. A row without a time weighs nothing."""
        weights = self.weigh_links(half_life)
        links, times = _find_repeated_rows(self._network)
        weights[links] = 0
        return weights + np.bincount(
            links, np.nan_to_num(self._decay(self.clock.to_linear(times), half_life)), len(weights)
        )

    def compute_trend(self, half_life: float) -> Trend:
        """Return each object's recent links, and its trend."""
        network = self._network
        degrees = network.object_degrees
        recent = np.bincount(network.link_objects, self.weigh_links(half_life), len(degrees)).astype(np.float64)
        usual = recent.sum() / network.link_count if network.link_count else 1.0
        return Trend(recent, (recent / usual + _PRIOR_LINKS) / (degrees + _PRIOR_LINKS))

    def _decay(self, times: Floats, half_life: float) -> Floats:
        weights: Floats = np.exp2(np.maximum((times - self._latest) / half_life, -_MAX_HALVINGS))
        return weights


def compute_trend(network: Network, half_life: Duration) -> Trend:
    """Return the trend that --trend asks for."""
    timeline = Timeline(network, "--trend")
    return timeline.compute_trend(timeline.clock.parse("--trend", half_life))


def count_rows(network: Network) -> Floats:
    """Return how many rows each link has. A network keeps count of them only if it has times."""
    return np.maximum(np.bincount(_find_repeated_rows(network)[0], minlength=network.link_count), 1.0)


def _find_repeated_rows(network: Network) -> tuple[NDArray[np.int64], Floats]:
    """Return the link and the time of each row of a repeated pair."""
    if network.repeats is None or network.one_mode:
        return np.empty(0, np.int64), np.empty(0)
    links, is_link = search_sorted_keys(link_keys(network), network.repeats.keys())
    return links[is_link], network.repeats.times[is_link]
