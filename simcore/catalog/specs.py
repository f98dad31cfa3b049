"""A user's own measure: a Python function of c, k_a and k_b.

From what the user names to measures with their parameters.
"""

import hashlib
import itertools
import re
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from simcore.catalog.measures import CATALOGUE, FIFTEEN, OWN, Measure, Sum
from simcore.errors import InputError, suggest_nearest
from simcore.log import log
from simcore.options.checks import check_number

OwnFunction = Callable[[float, float, float], float]
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba"}


def load_function(path: str, name: str) -> Any:
    try:
        defined = runpy.run_path(path)
    except Exception as error:
        raise InputError(f"Cannot load {path}: {error}. Give a measure of your own as file.py:function.") from None
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}.{suggest_nearest(name, defined)}")
    return defined[name]


def check_function(name: str, function: Any) -> OwnFunction:
    """Tries the function once, so that a slip in it shows before any work."""
    try:
        float(function(2.0, 5.0, 7.0))
    except ZeroDivisionError:
        pass
    except Exception as error:
        raise InputError(
            f"The measure {name!r} failed for c=2, k_a=5, k_b=7: {error}. "
            "Give a measure's name, or a function that takes these three numbers and returns one."
        ) from None
    return cast(OwnFunction, function)


def hash_function(function: OwnFunction) -> str:
    """A hash of the function's code, of the values that it reads from outside, and of its results on a grid."""
    seen = list(_closure_values(function, (), set()))
    for c, ka, kb in itertools.product([1.0, 2.0, 3.0, 7.0, 19.0, 101.0, 997.0, 1e5], repeat=3):
        try:
            seen.append(float(function(c, c + ka - 1, c + kb - 1)))
        except Exception:
            seen.append(None)
    return hashlib.sha256(repr(seen).encode()).hexdigest()


def _closure_values(value: Any, names: tuple[str, ...], met: set[int]) -> Iterator[object]:
    """The code and data behind a value. Of a module or an instance, only the attributes with these names."""
    value = getattr(value, "py_func", value)
    parts: Iterable[Any] = ()
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, Number | str):
        yield value
    elif id(value) in met:
        return
    elif isinstance(value, tuple | list | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        parts = value.co_consts
    elif isinstance(value, FunctionType):
        codes = [value.__code__, *(each for each in value.__code__.co_consts if isinstance(each, CodeType))]
        names = tuple(name for code in codes for name in code.co_names)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, *cells, *map(value.__globals__.get, names)]
    elif not isinstance(value, ModuleType) or value.__name__.partition(".")[0] not in _LIBRARIES:
        parts = map(getattr(value, "__dict__", {}).get, names)
    met.add(id(value))
    for part in parts:
        yield from _closure_values(part, names, met)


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
        return f"{self.key}={hash_function(self.function)}" if self.function else self.key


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


def parse_measures(measures: MeasureList) -> Selection:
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


def parse_one_measure(measure: MeasureList) -> Selection:
    selection = parse_measures(measure)
    if len(selection.specs) > 1:
        raise InputError(f"{measure!r} names {len(selection.specs)} measures. Give one here, such as jac.")
    return selection


def canonical_key(text: str) -> str:
    """The key under which a result file holds the measure typed as `text`. Never runs a user's code."""
    return parse_spec(text).key


def parse_spec(text: str) -> MeasureSpec:
    typed, *settings = (part.strip() for part in text.split(":"))
    name = re.sub(r"[_ ]", "-", typed.lower())
    if name not in _NAMES:
        raise InputError(
            f"There is no measure {typed!r}.{suggest_nearest(name, [*_NAMES, 'all'])} `simcore measures` lists them."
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
    return replace(_own(name, load_function(path, name)), file=path) if path.endswith(".py") else parse_spec(item)


def _own(name: str, function: Any) -> MeasureSpec:
    checked = check_function(name, function)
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
            ranges = [f"{each.name} (from {each.minimum:g} to {each.maximum:g})" for each in known.values()]
            takes = f"{' and '.join(ranges)}, once, as in :name=0.5" if known else "no parameters"
            raise InputError(f"{measure.name} cannot take {setting!r}. It takes {takes}.")
        value: Any = text
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text):
            value = float(text) + 0.0
        check_number(f"{name} of {measure.name}", value, known[name].minimum, known[name].maximum)
        if known[name].whole and value % 1:
            raise InputError(f"{name} of {measure.name} is {text}. Give a whole number.")
        given[name] = value
    return {name: given.get(name, float(parameter.default)) for name, parameter in known.items()}
