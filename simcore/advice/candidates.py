"""The recommenders that advice can try: where the search starts, and the steps that it can take.

The command line that gives a candidate's lists.
"""

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.options.command_lines import format_command
from simcore.options.records import Controls
from simcore.readers.inputs import get_read_options
from simcore.recommender.model import Model, Neighborhood


class Candidate(NamedTuple):
    """A recommender, in the words of `recommend`'s options."""

    measure: str
    shrinkage: float = 0.0
    top_k: int | None = None
    power: float = 1.0
    filter: Literal["none", "similarity", "stability"] = "none"
    top_n: int | None = None

    @property
    def name(self) -> str:
        return self.measure.partition(":")[0]

    @property
    def options(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults.get(name)}

    def __str__(self) -> str:
        measure, *others = self.options.items()
        return " ".join([measure[1], *(f"{name}={value}".removesuffix(".0") for name, value in others)])

    def model(self, specs: Sequence[MeasureSpec]) -> Model:
        """`specs` holds the user's own functions, if there are any."""
        spec = next((each for each in specs if each.key == self.measure), None) or parse_spec(self.measure)
        kept = Neighborhood(top_k=self.top_k, power=self.power, filter=self.filter, top_n=self.top_n)
        return Model(spec, Controls(shrinkage=self.shrinkage), kept)

    @property
    def settings(self) -> dict[str, Any]:
        """The fields, and the measure's parameters. One that its key leaves out is 0."""
        written = (each.split("=") for each in self.measure.split(":")[1:])
        return (
            {"alpha": 0.0, "beta": 0.0, "gamma": 0.0} | {name: float(text) for name, text in written} | self._asdict()
        )

    def changed(self, changes: dict[str, Any]) -> "Candidate":
        fields = {name: value for name, value in changes.items() if name in self._fields}
        if len(fields) < len(changes):
            given = (self.settings | changes).items()
            key = ":".join([self.name, *(f"{name}={value!r}" for name, value in given if name not in self._fields)])
            fields["measure"] = parse_spec(key).key
        return self._replace(**fields)


ParamGrid = dict[str, Sequence[Any]]
"""For each setting that is tuned, the values that it can take, in order."""


class SearchSpace(NamedTuple):
    """One measure that the user named, with all of its settings."""

    starts: list[Candidate]
    ladders: ParamGrid
    last_ladders: ParamGrid
    """Climbed once, at the end: a step here makes every later trial dearer."""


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
_EASE_STARTS = [{"lambda": 500.0}, {"lambda": 100.0, "alpha": 0.5, "beta": 0.1}]


def make_search_space(spec: MeasureSpec, objects: int) -> SearchSpace:
    """For a network with this many linked objects. A parameter that the user has set stays as it is."""
    plain = Candidate(spec.key)
    fixed = {
        each.name for each, value in zip(spec.measure.parameters, spec.parameters, strict=True) if value != each.default
    }

    def free(settings: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name not in fixed}

    if spec.measure.is_ease:
        sizes = [*(size for size in _FEWER_OBJECTS if size < 0.75 * objects), plain.settings["objects"]]
        starts = [plain.changed(free(start | {"objects": sizes[0]})) for start in _EASE_STARTS]
        return SearchSpace(starts, free({"lambda": _LAMBDAS, **_EXPONENTS}), free({"objects": sizes}))
    plain = plain._replace(top_k=_FIRST_TOP_K if objects > _FIRST_TOP_K else None)
    ladders: ParamGrid = {"power": _POWERS, "shrinkage": _SHRINKAGES}
    top_ks: ParamGrid = {"top_k": [*(k for k in _TOP_KS if k < objects), None]}
    if spec.name == "diffusion":
        return SearchSpace(
            [plain.changed(free(start)) for start in _DIFFUSION_STARTS], free(_EXPONENTS) | ladders, top_ks
        )
    # Without a little shrinkage, pairs with one shared user would sink most measures before they are tuned.
    return SearchSpace([plain._replace(shrinkage=_FIRST_SHRINKAGE)], ladders, top_ks)


def add_filters(candidate: Candidate, objects: int) -> list[Candidate]:
    """With each of the paper's filters in place of top-k, at its n, a tenth of the objects, and at a hundredth."""
    kinds: tuple[Literal["similarity", "stability"], ...] = ("similarity", "stability")
    return [
        candidate._replace(top_k=None, filter=kind, top_n=max(1, objects // part))
        for kind in kinds
        for part in (10, 100)
    ]


def format_recommend_command(
    candidate: Candidate, specs: Sequence[MeasureSpec], input: Any, length: int, seed: int, options: dict[str, Any]
) -> str:
    """`options` are those that advice was given. An input that is no file is written INPUT."""
    settings = candidate.options | {"measure": candidate.model(specs).spec.typed, "length": length}
    settings |= {"seed": seed} if seed and candidate.filter == "stability" else {}
    settings |= {name: options[name] for name in ("include_seen", "memory") if options.get(name)}
    settings |= get_read_options(options)
    if not isinstance(settings.get("names", ""), str):
        settings = {name: value for name, value in settings.items() if name not in ("names", "name_column")}
    path = os.fsdecode(input) if isinstance(input, str | os.PathLike) else "INPUT"
    return format_command("recommend", [path], settings)
