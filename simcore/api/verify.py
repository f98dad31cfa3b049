"""`verify`, which checks a result against its checksums, its input, and the NumPy reference (verification.py)."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureList, MeasureSpec, parse_measures, parse_spec
from simcore.data.filters import filter_network
from simcore.data.network import Network
from simcore.data.table import Row, Table
from simcore.data.timeline import compute_trend, has_all_times
from simcore.errors import InputError
from simcore.log import log
from simcore.options.checks import check_whole
from simcore.options.read_options import Groups, ReadOptions
from simcore.options.signatures import with_options
from simcore.readers.file_sets import get_paths
from simcore.readers.inputs import get_read_options, read_grouped_input, read_unfiltered
from simcore.result import Result, open_result
from simcore.runtime.outputs import PathLike
from simcore.verification import RowChecker


@dataclass(frozen=True)
class Verification:
    """True if every check passed."""

    checks: Table

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return all(check["ok"] for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok


@with_options(ReadOptions)
def verify(
    file: PathLike | Result,
    input: Any,
    *,
    sample: int = 100,
    seed: int = 0,
    measures: MeasureList | None = None,
    groups: Groups | None = None,
    **options: Any,
) -> Verification:
    """Check a result: every checksum, and sampled rows against the NumPy reference. Exit 1 on a mismatch.

    The input is read with the options that the file records, unless others are given.

    Args:
        file: A result file or, in Python, a result.
        input: The input that it was computed from.
        sample: How many rows to recompute.
        seed: The seed that picks them.
        measures: Check only these. A measure of your own must be given here again.
        groups: The --groups that it was computed with, unless those were a column of the input.

    Returns:
        A verdict that is true if all checks passed. Its `checks` are rows with `check`, `measure`, `ok` and `fault`.

    Example:
        simcore verify similar.h5 ratings.csv
        >>> result = simcore.compute("data/imports.csv", measures="jac", top_k=5)
        >>> assert simcore.verify(result, "data/imports.csv")
    """
    check_whole("--sample", sample)
    check_whole("--seed", seed, 0)
    with open_result(file) as result:
        if damaged := result.damaged():
            return Verification(Table([_make_row("checksums", None, f"damaged: {', '.join(damaged)}")]))
        specs = _choose_specs(result, measures)
        checks = [_make_row("checksums", None, None)]
        if groups is None and not isinstance(input, Network):
            groups = result.provenance.get("groups_column")
        grouping = {"groups": groups} if "groups" in result.provenance else {}
        network = _read_as_recorded(input, result.provenance, get_read_options(options) | grouping)
        same = network.fingerprint == result.provenance["network_sha256"]
        checks.append(_make_row("network", None, None if same else "the file was made from another network"))
        if same:
            faults = RowChecker(result, network).find_faults(specs, _sample_rows(result, sample, seed))
            checks += [_make_row(*name, fault) for name, fault in faults.items()]
        if same and result.trend:
            fits = has_all_times(network) and np.allclose(
                compute_trend(network, result.provenance["trend"]), result.trend
            )
            checks.append(_make_row("trend", None, None if fits else "the input's times give other trends"))
        return Verification(Table(checks))


def _read_as_recorded(input: Any, provenance: dict[str, Any], given: dict[str, Any]) -> Network:
    """Read the input with the result's options. If that gives another network, also with what its reader chose.

    The rules for columns, zeros and totals have changed between releases, and a file records their outcome.
    """
    if isinstance(input, Network):
        return read_grouped_input(input, given)
    recorded = json.loads(provenance["read_options"])
    if any(path == "-" or Path(path).is_fifo() for path in get_paths(input)):  # a pipe can be read only once
        return read_grouped_input(input, recorded | given)
    chosen = _recorded_choices(provenance) | recorded
    attempts = [(read_grouped_input, recorded), (read_grouped_input, chosen)]
    for options in (chosen, {"missing": "none"} | chosen):  # the latter keeps what looks like totals
        attempts.append((read_grouped_input if "input_absent_rows" in provenance else _read_with_zeros, options))
    outcomes: list[Network | InputError] = []
    for read, options in attempts:
        try:
            network = read(input, options | given)
        except InputError as error:
            outcomes.append(error)
            continue
        if network.fingerprint == provenance["network_sha256"]:
            return network
        outcomes.append(network)
    if isinstance(outcomes[0], InputError):
        raise outcomes[0]
    return outcomes[0]


def _read_with_zeros(source: Any, options: dict[str, Any]) -> Network:
    """Read an input with every row rated 0 as a link, also where --min-rating drops that link after merging."""
    network = read_unfiltered(source, options | {"min_rating": 0})
    return filter_network(network, ReadOptions.of(options))


def _recorded_choices(provenance: dict[str, Any]) -> dict[str, Any]:
    """Return the columns that an edge list was read with, as input options."""
    if "input_user_column" not in provenance:
        return {}
    choices: dict[str, Any] = {"duplicates": "merge"}
    for role in ("user", "object", "rating", "time"):
        column = provenance.get(f"input_{role}_column", "none")
        choices[role] = re.sub(r"^column (\d+)$", r"\1", column)
    if "input_delimiter" in provenance:
        choices["header"] = provenance["input_header"] == "yes"
    return choices


def _make_row(name: str, measure: str | None, fault: str | None) -> Row:
    return {"check": name, "measure": measure, "ok": fault is None, "fault": fault}


def _choose_specs(result: Result, measures: MeasureList | None) -> list[MeasureSpec]:
    if measures is not None:
        selection = parse_measures(measures)
        named = [spec for spec in selection.specs if spec.key not in selection.implied]
        wanted = {result.key(spec.key) for spec in named} | selection.implied.intersection(result.measures)
        return [spec for spec in selection.specs if spec.key in wanted]
    specs = []
    for key in result.measures:
        try:
            specs.append(parse_spec(key))
        except InputError:
            log.warning("%s is your own measure. To recompute it, give --measures=FILE.py:%s.", key, key)
    return specs


def _sample_rows(result: Result, count: int, seed: int) -> NDArray[np.int64]:
    """Return the most popular object, where sums are longest, and others at random."""
    rows = np.arange(len(result.degrees)) if result.computed is None else np.flatnonzero(result.computed)
    if count >= len(rows):
        return rows
    drawn = np.random.default_rng(seed).choice(rows, count - 1, replace=False)
    return np.union1d(drawn, rows[[np.argmax(result.degrees[rows])]])
