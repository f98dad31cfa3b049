"""From what the user names to measures with their parameters."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simcore.catalog.formulas import CATALOGUE, FIFTEEN, OWN
from simcore.catalog.measure import Measure, Sum
from simcore.catalog.own_measures import OwnFunction, behaviour_of, checked_function, function_in_file
from simcore.errors import InputError, suggestion
from simcore.log import log
from simcore.options.checks import check_number

MeasureList = str | Callable[..., Any] | Iterable[Any]
_NAMES = {name: measure for measure in CATALOGUE.values() for name in (measure.name, *measure.aliases)}


@dataclass(frozen=True)
class MeasureSpec:
    """A measure with its parameters set."""

    key: str
    name: str
    parameters: tuple[float, ...] = ()
    function: OwnFunction | None = None
    file: str | None = None
    """Where the user said that the function is."""

    @property
    def measure(self) -> Measure:
        return OWN if self.function else CATALOGUE[self.name]

    @property
    def sums(self) -> tuple[Sum, ...]:
        return self.measure.sums(*self.parameters)

    @property
    def needs_ratings(self) -> bool:
        return any(each.own for each in self.sums)

    @property
    def symmetric(self) -> bool:
        """Whether s(a, b) = s(b, a). Some measures are symmetric only at certain values of their parameters."""
        if self.measure.factorises and self.measure.powers:
            source_power, target_power = self.measure.powers(*self.parameters)
            return source_power == target_power
        if self.name == "tversky":
            alpha, beta = self.parameters
            return alpha == beta
        return self.measure.symmetric

    def normaliser(self, total: float, absolute_total: float, pairs: int) -> float:
        """What s + shift is divided by, from Σ s and Σ |s| over these many pairs."""
        shift = self.measure.shift
        return (total if shift else absolute_total) / pairs + shift if pairs else 0.0

    @property
    def typed(self) -> str:
        """As the command line takes it."""
        return f"{self.file or 'FILE.py'}:{self.key}" if self.function else self.key

    @property
    def fingerprint(self) -> str:
        return f"{self.key}={behaviour_of(self.function)}" if self.function else self.key


@dataclass(frozen=True)
class Selection:
    """The measures asked for, checked before any input is read."""

    specs: tuple[MeasureSpec, ...]
    implied: frozenset[str]
    """Keys that are there only through `all`."""

    def available(self, rated: bool) -> tuple[MeasureSpec, ...]:
        """The choices that a network with or without ratings allows."""
        lacking = [] if rated else [spec.key for spec in self.specs if spec.needs_ratings]
        if named := [key for key in lacking if key not in self.implied]:
            raise InputError(
                f"{named[0]} needs ratings, and the input has none. Use sal, the cosine of a network "
                "without ratings, or name the column of ratings with --rating."
            )
        if lacking:
            log.info("No ratings, so %s are left out.", " and ".join(lacking))
        return tuple(spec for spec in self.specs if spec.key not in lacking)


def select(measures: MeasureList) -> Selection:
    """Takes `"cn,jac"`, a function, a list of names and functions, or a mapping from names to functions."""
    specs: dict[str, MeasureSpec] = {}
    named = set()
    for item in _items(measures):
        if isinstance(item, str) and item.lower() == "all":
            for measure in FIFTEEN:
                specs.setdefault(measure.name, MeasureSpec(measure.name, measure.name))
            continue
        spec = _choose(item)
        if specs.setdefault(spec.key, spec) != spec:
            raise InputError(f"Two functions are called {spec.key!r}. Name them: {{'one': f, 'other': g}}.")
        named.add(spec.key)
    if not specs:
        raise InputError("No measure is named. Give some, such as --measures=cn,jac, or --measures=all.")
    return Selection(tuple(specs.values()), frozenset(specs.keys() - named))


def select_one(measure: MeasureList) -> Selection:
    selection = select(measure)
    if len(selection.specs) > 1:
        raise InputError(f"{measure!r} names {len(selection.specs)} measures. Give one here, such as jac.")
    return selection


def canonical_key(text: str) -> str:
    """The key under which a result file holds the measure typed as `text`. Never runs a user's code."""
    return from_catalogue(text).key


def from_catalogue(text: str) -> MeasureSpec:
    typed, *settings = (part.strip() for part in text.split(":"))
    name = re.sub(r"[_ ]", "-", typed.lower())
    if name not in _NAMES:
        raise InputError(
            f"There is no measure {typed!r}.{suggestion(name, [*_NAMES, 'all'])} `simcore measures` lists them."
        )
    measure = _NAMES[name]
    values = _parameter_values(measure, settings)
    unsaid = {each.name for each in measure.parameters if each.optional and values[each.name] == each.default}
    spelled = [f"{each}={value!r}".removesuffix(".0") for each, value in values.items() if each not in unsaid]
    return MeasureSpec(":".join([measure.name, *spelled]), measure.name, tuple(values.values()))


def _items(measures: Any) -> list[Any]:
    if isinstance(measures, str):
        return [part.strip() for part in measures.split(",") if part.strip()]
    if isinstance(measures, Mapping):
        return [_own(str(name), function) for name, function in measures.items()]
    if isinstance(measures, Iterable):
        return [item for each in measures for item in _items(each)]
    return [measures]


def _choose(item: Any) -> MeasureSpec:
    if isinstance(item, MeasureSpec):
        return item
    if not isinstance(item, str):
        name = getattr(item, "__name__", "own")
        return _own("own" if name == "<lambda>" else name, item)
    path, _, name = item.rpartition(":")
    return (
        replace(_own(name, function_in_file(path, name)), file=path) if path.endswith(".py") else from_catalogue(item)
    )


def _own(name: str, function: Any) -> MeasureSpec:
    checked = checked_function(name, function)
    if name.lower().replace("_", "-") in (*_NAMES, "all") or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f"Your function cannot be called {name!r}. Give it a name of letters, digits, _ and - that no "
            "built-in measure has, for example with {'my_measure': function}."
        )
    return MeasureSpec(name, OWN.name, function=checked)


def _parameter_values(measure: Measure, settings: list[str]) -> dict[str, float]:
    known = {parameter.name: parameter for parameter in measure.parameters}
    given: dict[str, float] = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.partition("="))
        if name not in known or name in given:
            ranges = [f"{each.name} (from {each.least:g} to {each.most:g})" for each in known.values()]
            takes = f"{' and '.join(ranges)}, once, as in :name=0.5" if known else "no parameters"
            raise InputError(f"{measure.name} cannot take {setting!r}. It takes {takes}.")
        value: Any = text
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text):
            value = float(text) + 0.0
        check_number(f"{name} of {measure.name}", value, known[name].least, known[name].most)
        if known[name].whole and value % 1:
            raise InputError(f"{name} of {measure.name} is {text}. Give a whole number.")
        given[name] = value
    return {name: given.get(name, float(parameter.default)) for name, parameter in known.items()}
