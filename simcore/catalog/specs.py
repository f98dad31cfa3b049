"""Parses what a user names as measures, such as `jac,hybrid:lambda=0.2` or a Python function, into `MeasureSpec`s.

Each measure gets one canonical key, under which results hold it. A user's own measure is a function of c, k_a and k_b.
It is identified by a hash of its code and of the values that it reads, so that saved work is never taken up after it
has changed.
"""

import hashlib
import itertools
import re
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from simcore.catalog.measures import CATALOGUE, FIFTEEN, OWN, Measure, Sum
from simcore.errors import InputError, suggest_nearest
from simcore.log import log
from simcore.options.checks import check_number

OwnFunction = Callable[[float, float, float], float]
MeasureList = str | Callable[..., Any] | Iterable[Any]
_MEASURES_BY_NAME = {name: measure for measure in CATALOGUE.values() for name in (measure.name, *measure.aliases)}
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba"}


@dataclass(frozen=True)
class MeasureSpec:
    """A measure with its parameters set."""

    key: str
    """The canonical name with the parameters, such as hybrid:lambda=0.5."""
    name: str
    parameters: tuple[float, ...] = ()
    function: OwnFunction | None = None
    """The user's own function, if the measure is one."""
    file: str | None = None
    """Where the user said that the function is."""
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The names of the parameters that the user set, even if to their defaults."""

    @property
    def measure(self) -> Measure:
        """The measure's record in the catalogue."""
        return OWN if self.function else CATALOGUE[self.name]

    @property
    def sums(self) -> tuple[Sum, ...]:
        """The sums over shared users that its formula reads."""
        return self.measure.sums(*self.parameters)

    @property
    def needs_ratings(self) -> bool:
        """Whether its formula reads the ratings."""
        return any(pair_sum.row_value for pair_sum in self.sums)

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
        """Return what s + shift is divided by, from Σ s and Σ |s| over this many pairs."""
        shift = self.measure.shift
        if not pairs:
            return 0.0
        return (total if shift else absolute_total) / pairs + shift

    @property
    def typed(self) -> str:
        """The measure as the command line takes it."""
        return f"{self.file or 'FILE.py'}:{self.key}" if self.function else self.key

    @property
    def fingerprint(self) -> str:
        """The key, and for a user's function its hash."""
        return f"{self.key}={hash_function(self.function)}" if self.function else self.key


@dataclass(frozen=True)
class Selection:
    """The measures asked for, checked before any input is read."""

    specs: tuple[MeasureSpec, ...]
    implied: frozenset[str]
    """Keys that are there only through `all`."""

    def available(self, rated: bool) -> tuple[MeasureSpec, ...]:
        """Return the measures that a network with or without ratings allows. Raise InputError if a named one is not."""
        lacking = [] if rated else [spec.key for spec in self.specs if spec.needs_ratings]
        named = [key for key in lacking if key not in self.implied]
        if named:
            raise InputError(
                f"{named[0]} needs ratings, and the input has none. Use sal, the cosine of a network "
                "without ratings, or name the column of ratings with --rating."
            )
        if lacking:
            log.info("No ratings, so %s are left out.", " and ".join(lacking))
        return tuple(spec for spec in self.specs if spec.key not in lacking)


def parse_measures(measures: MeasureList) -> Selection:
    """Return the measures of `"cn,jac"`, a function, a list of names and functions, or a mapping to functions."""
    specs: dict[str, MeasureSpec] = {}
    named = set()
    for item in _flatten(measures):
        if isinstance(item, str) and item.lower() == "all":
            for measure in FIFTEEN:
                specs.setdefault(measure.name, MeasureSpec(measure.name, measure.name))
            continue
        spec = _parse_item(item)
        if specs.setdefault(spec.key, spec) != spec:
            raise InputError(f"Two functions are called {spec.key!r}. Name them: {{'one': f, 'other': g}}.")
        named.add(spec.key)
    if not specs:
        raise InputError("No measure is named. Give some, such as --measures=cn,jac, or --measures=all.")
    return Selection(tuple(specs.values()), frozenset(specs.keys() - named))


def parse_one_measure(measure: MeasureList) -> Selection:
    """Do as `parse_measures`, and raise InputError if there is more than one."""
    selection = parse_measures(measure)
    if len(selection.specs) > 1:
        raise InputError(f"{measure!r} names {len(selection.specs)} measures. Give one here, such as jac.")
    return selection


def parse_spec(text: str) -> MeasureSpec:
    """Return the built-in measure typed as `name:parameter=value:...`."""
    typed, *settings = (part.strip() for part in text.split(":"))
    name = re.sub(r"[_ ]", "-", typed.lower())
    if name not in _MEASURES_BY_NAME:
        nearest = suggest_nearest(name, [*_MEASURES_BY_NAME, "all"])
        raise InputError(f"There is no measure {typed!r}.{nearest} `simcore measures` lists them.")
    measure = _MEASURES_BY_NAME[name]
    values = _parse_parameters(measure, settings)
    key = measure.name
    for parameter in measure.parameters:
        value = values[parameter.name]
        if not parameter.optional or value != parameter.default:
            key += f":{parameter.name}={value!r}".removesuffix(".0")
    given = frozenset(setting.partition("=")[0].strip() for setting in settings)
    return MeasureSpec(key, measure.name, tuple(values.values()), given=given)


def canonical_key(text: str) -> str:
    """Return the key under which a result file holds the measure typed as `text`. It never runs a user's code."""
    return parse_spec(text).key


def hash_function(function: OwnFunction) -> str:
    """Return a hash of the function's code, of the values that it reads from outside, and of its results on a grid."""
    contents = list(_closure_values(function, (), set()))
    for c, ka, kb in itertools.product([1.0, 2.0, 3.0, 7.0, 19.0, 101.0, 997.0, 1e5], repeat=3):
        try:
            contents.append(float(function(c, c + ka - 1, c + kb - 1)))
        except Exception:
            contents.append(None)
    return hashlib.sha256(repr(contents).encode()).hexdigest()


def _flatten(measures: Any) -> list[Any]:
    """Return a flat list of names, functions and specs."""
    if isinstance(measures, str):
        return [part.strip() for part in measures.split(",") if part.strip()]
    if isinstance(measures, Mapping):
        return [_make_function_spec(str(name), function) for name, function in measures.items()]
    if isinstance(measures, Iterable):
        return [item for member in measures for item in _flatten(member)]
    return [measures]


def _parse_item(item: Any) -> MeasureSpec:
    if isinstance(item, MeasureSpec):
        return item
    if not isinstance(item, str):
        name = getattr(item, "__name__", "own")
        return _make_function_spec("own" if name == "<lambda>" else name, item)
    path, _, name = item.rpartition(":")
    if not path.endswith(".py"):
        return parse_spec(item)
    return replace(_make_function_spec(name, _load_function(path, name)), file=path)


def _parse_parameters(measure: Measure, settings: list[str]) -> dict[str, float]:
    """Return the value of every parameter, from settings such as `alpha=0.5` and from the defaults."""
    known = {parameter.name: parameter for parameter in measure.parameters}
    given: dict[str, float] = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.partition("="))
        if name not in known or name in given:
            ranges = [f"{item.name} (from {item.minimum:g} to {item.maximum:g})" for item in measure.parameters]
            takes = f"{' and '.join(ranges)}, once, as in :name=0.5" if known else "no parameters"
            raise InputError(f"{measure.name} cannot take {setting!r}. It takes {takes}.")
        value: Any = text
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text):
            value = float(text) + 0.0  # which makes -0.0 a plain 0
        check_number(f"{name} of {measure.name}", value, known[name].minimum, known[name].maximum)
        if known[name].is_integer and value % 1:
            raise InputError(f"{name} of {measure.name} is {text}. Give a whole number.")
        given[name] = value
    return {name: given.get(name, float(parameter.default)) for name, parameter in known.items()}


def _make_function_spec(name: str, function: Any) -> MeasureSpec:
    checked = _check_function(name, function)
    if name.lower().replace("_", "-") in (*_MEASURES_BY_NAME, "all") or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f"Your function cannot be called {name!r}. Give it a name of letters, digits, _ and - that no "
            "built-in measure has, for example with {'my_measure': function}."
        )
    return MeasureSpec(name, OWN.name, function=checked)


def _load_function(path: str, name: str) -> Any:
    try:
        defined = runpy.run_path(path)
    except Exception as error:
        raise InputError(f"Cannot load {path}: {error}. Give a measure of your own as file.py:function.") from None
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}.{suggest_nearest(name, defined)}")
    return defined[name]


def _check_function(name: str, function: Any) -> OwnFunction:
    """Call the function once, so that a slip in it shows before any work."""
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


def _closure_values(value: Any, names: tuple[str, ...], visited: set[int]) -> Iterator[object]:
    """Yield the code and data behind a value. Of a module or an instance, only attributes with these names count."""
    value = getattr(value, "py_func", value)
    parts: Iterable[Any] = ()
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, Number | str):
        yield value
    elif id(value) in visited:
        return
    elif isinstance(value, tuple | list | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        parts = value.co_consts
    elif isinstance(value, FunctionType):
        codes = [value.__code__, *(constant for constant in value.__code__.co_consts if isinstance(constant, CodeType))]
        names = tuple(name for code in codes for name in code.co_names)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, *cells, *map(value.__globals__.get, names)]
    elif not isinstance(value, ModuleType) or value.__name__.partition(".")[0] not in _LIBRARIES:
        parts = map(getattr(value, "__dict__", {}).get, names)
    visited.add(id(value))
    for part in parts:
        yield from _closure_values(part, names, visited)
