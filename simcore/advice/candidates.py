"""The recommenders that `advise` can try: where the search starts, and the values that each setting can take."""

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.timeline import Timeline
from simcore.options.command_lines import format_command
from simcore.options.records import Controls
from simcore.readers.inputs import get_read_options
from simcore.recommender.baselines import BASELINES
from simcore.recommender.model import Model, Neighborhood
from simcore.recommender.recency import TimeOptions

ParamGrid = dict[str, Sequence[Any]]
"""For each setting that is tuned, the values that it can take, in order."""

_EXPONENTS: ParamGrid = {
    "beta": [step / 10 for step in range(13)],
    "gamma": [step / 5 for step in range(8)],
    "alpha": [step / 4 for step in range(7)],
}
_TOP_KS, _FIRST_TOP_K = (10, 20, 50, 100, 200, 500, 2000), 200
_SHRINKAGES, _FIRST_SHRINKAGE = (0.0, 1.0, 5.0, 25.0, 100.0), 5.0
_POWERS = (0.5, 0.75, 1.0)
_LAMBDAS = [step * 10.0**power for power in range(6) for step in (1, 2, 5)]
_FEWER_OBJECTS = (1500, 3000, 6000)
# Accuracy has ridges along which no single step gains, so the search starts near md, hybrid, rp3beta and sal.
_DIFFUSION_STARTS = [
    {"alpha": 1.0, "beta": 0.1, "gamma": 0.8},
    {"alpha": 0.75, "beta": 0.4, "gamma": 0.6},
    {"alpha": 1.0, "beta": 0.6, "gamma": 1.0, "shrinkage": 25.0},
    {"alpha": 0.5, "beta": 0.5, "gamma": 0.6, "power": 0.5},
]
TIME_SETTINGS = ("trend", "trend_power", "history_half_life", "repeat_weight")
# Half-lives, as shares of the time that the links cover.
_TREND_HALF_LIVES = [2.0**-power for power in range(8, 1, -1)]
_HISTORY_HALF_LIVES = [2.0**-power for power in range(5, -1, -1)]
_TREND_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
_REPEAT_WEIGHTS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.97)
_EASE_STARTS = [{"lambda": 500.0}, {"lambda": 100.0, "alpha": 0.5, "beta": 0.1}]
_REQUEST_SETTINGS = ("length", "power", "trend_power", "include_seen", "repeat_weight", "fill")
_SERVED_FILE = "similar.h5"


class Candidate(NamedTuple):
    """A recommender, in the words of `recommend`'s options."""

    measure: str
    """Its key, with any parameters, such as `diffusion:alpha=1:beta=0.1:gamma=0.8`; or the name of a baseline."""
    shrinkage: float = 0.0
    top_k: int | None = None
    power: float = 1.0
    filter: Literal["none", "similarity", "stability"] = "none"
    top_n: int | None = None
    trend: str | None = None
    trend_power: float = 1.0
    history_half_life: str | None = None
    repeat_weight: float = 0.0
    fill: bool = False

    @property
    def time(self) -> TimeOptions:
        """Its settings of time."""
        return TimeOptions(**{name: getattr(self, name) for name in TIME_SETTINGS})

    @property
    def timeless(self) -> "Candidate":
        """The candidate with only the settings that shape its matrix."""
        return self._replace(**{name: self._field_defaults[name] for name in (*TIME_SETTINGS, "fill")})

    @property
    def name(self) -> str:
        """The measure's name, without its parameters."""
        return self.measure.partition(":")[0]

    @property
    def options(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults.get(name)}

    @property
    def settings(self) -> dict[str, Any]:
        """The measure's parameters and the fields. An exponent that the key leaves out is 0."""
        written = (parameter.split("=") for parameter in self.measure.split(":")[1:])
        parameters = {name: float(text) for name, text in written}
        return {"alpha": 0.0, "beta": 0.0, "gamma": 0.0} | parameters | self._asdict()

    def __str__(self) -> str:
        shown = {name: value for name, value in self.options.items() if name not in ("measure", "fill")}
        others = [f"{name}={value}".removesuffix(".0") for name, value in shown.items()]
        return " ".join([self.measure, *others])

    def with_settings(self, changes: dict[str, Any]) -> "Candidate":
        """Return a candidate with other values for these fields, or for these parameters of the measure."""
        fields = {name: value for name, value in changes.items() if name in self._fields}
        if len(fields) < len(changes):
            settings = self.settings | changes
            parameters = [f"{name}={value!r}" for name, value in settings.items() if name not in self._fields]
            fields["measure"] = parse_spec(":".join([self.name, *parameters])).key
        return self._replace(**fields)

    def to_model(self, specs: Sequence[MeasureSpec]) -> Model:
        """Return the model. `specs` holds the user's own functions, if there are any."""
        spec = next((spec for spec in specs if spec.key == self.measure), None) or parse_spec(self.measure)
        neighborhood = Neighborhood(top_k=self.top_k, power=self.power, filter=self.filter, top_n=self.top_n)
        return Model(spec, Controls(shrinkage=self.shrinkage), neighborhood)


class SearchSpace(NamedTuple):
    """What is tried for one measure that the user named."""

    starts: list[Candidate]
    grid: ParamGrid
    size_grid: ParamGrid
    """The size of the model. It is tuned last, because a step up makes every later trial dearer."""


def make_search_space(spec: MeasureSpec, object_count: int) -> SearchSpace:
    """Return the space for a network with this many linked objects. A parameter that the user set is not tuned."""

    def drop_fixed(settings: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name not in spec.given}

    plain = Candidate(spec.key)
    if spec.measure.is_ease:
        sizes = [*(size for size in _FEWER_OBJECTS if size < 0.75 * object_count), plain.settings["objects"]]
        starts = [plain.with_settings(drop_fixed(start | {"objects": sizes[0]})) for start in _EASE_STARTS]
        return SearchSpace(starts, drop_fixed({"lambda": _LAMBDAS, **_EXPONENTS}), drop_fixed({"objects": sizes}))
    plain = plain._replace(top_k=_FIRST_TOP_K if object_count > _FIRST_TOP_K else None)
    grid: ParamGrid = {"power": _POWERS, "shrinkage": _SHRINKAGES}
    size_grid: ParamGrid = {"top_k": [*(k for k in _TOP_KS if k < object_count), None]}
    if spec.name == "diffusion":
        starts = [plain.with_settings(drop_fixed(start)) for start in _DIFFUSION_STARTS]
        return SearchSpace(starts, drop_fixed(_EXPONENTS) | grid, size_grid)
    # Without a little shrinkage, pairs with one shared user would sink most measures before they are tuned.
    return SearchSpace([plain._replace(shrinkage=_FIRST_SHRINKAGE)], grid, size_grid)


def make_time_grid(timeline: Timeline | None, include_seen: bool) -> ParamGrid:
    """Return the settings of time that are tuned. There is a timeline only where the split is by time."""
    grid: ParamGrid = {"repeat_weight": _REPEAT_WEIGHTS} if include_seen else {}
    if timeline is None:
        return grid

    def format_all(shares: list[float]) -> list[str]:
        return list(dict.fromkeys(timeline.clock.format(share * timeline.span) for share in shares))

    grid |= {"trend_power": _TREND_POWERS, "trend": format_all(_TREND_HALF_LIVES)}
    return grid | {"history_half_life": [*format_all(_HISTORY_HALF_LIVES), None]}


def add_time(space: SearchSpace, grid: ParamGrid, half_life: str | None) -> SearchSpace:
    """Return the space with these settings of time, which are tuned first. The trend starts at `half_life`."""
    start: dict[str, Any] = {"repeat_weight": 0.7} if "repeat_weight" in grid else {}
    if half_life:  # what a user buys again follows the season less than what is new to the user
        start |= {"trend": half_life, "trend_power": 0.25 if start else 0.75, "fill": True}
    return SearchSpace([each.with_settings(start) for each in space.starts], grid | space.grid, space.size_grid)


def add_filters(candidate: Candidate, object_count: int) -> list[Candidate]:
    """Return the candidate with each top-n filter in place of top-k, at a tenth and a hundredth of the objects."""
    filters: tuple[Literal["similarity", "stability"], ...] = ("similarity", "stability")
    sizes = [max(1, object_count // divisor) for divisor in (10, 100)]
    return [candidate._replace(top_k=None, filter=name, top_n=size) for name in filters for size in sizes]


def format_commands(
    candidate: Candidate, specs: Sequence[MeasureSpec], input: Any, length: int, seed: int, options: dict[str, Any]
) -> dict[str, str | None]:
    """Return the `command` that makes a candidate's lists, and the `compute_command` and the `request` that serve them.

    `options` are those of `advise`, and an input that is no file is written INPUT. A top-n filter cannot be served.
    """
    path = os.fsdecode(input) if isinstance(input, str | os.PathLike) else "INPUT"
    common = {name: options[name] for name in ("memory",) if options.get(name)} | get_read_options(options)
    if not isinstance(common.get("names", ""), str):
        common = {name: value for name, value in common.items() if name not in ("names", "name_column")}
    is_baseline = candidate.measure in BASELINES
    measure = candidate.measure if is_baseline else candidate.to_model(specs).spec.typed
    settings = candidate.options | {"measure": measure, "length": length}
    if seed and candidate.filter == "stability":
        settings["seed"] = seed
    if options.get("include_seen"):
        settings["include_seen"] = True
    command = format_command("recommend", [path], settings | common)
    if candidate.filter != "none":
        return {"command": command, "compute_command": None, "request": None}

    stored = {"measures": measure} | {
        name: settings[name] for name in ("shrinkage", "top_k", "trend") if name in settings
    }
    asked = {name: settings[name] for name in _REQUEST_SETTINGS if name in settings}
    history = "history"
    if is_baseline:  # its lists need no similarity, only the popularity that any result holds
        stored |= {"measures": "cn", "top_k": 1}
        if candidate.measure == "history":
            asked["repeat_weight"] = 1
        else:
            history = "[]" if "include_seen" in asked else "[], exclude=history"
    arguments = ", ".join([history, *(f"{name}={value!r}" for name, value in asked.items())])
    return {
        "command": command,
        "compute_command": format_command("compute", [path, _SERVED_FILE], stored | common),
        "request": f"simcore.open({_SERVED_FILE!r}).load().recommend({arguments})",
    }
