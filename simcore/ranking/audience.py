"""Who gets recommendations: what each has, and what each must not be offered."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, picked_rows
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.ranking.rankers import Histories, no_entries
from simcore.readers.inputs import id_rows, named_ids, positions_of
from simcore.runtime.atomic_writes import PathLike
from simcore.sampling.alignment import onto
from simcore.serving.object_index import By, ObjectIndex
from simcore.store.lookup import ObjectFinder

NEW_USER = Ids.of(["new"])


def known_users(network: Network, seen: Network, chosen: list[str] | None, include_seen: bool) -> tuple[Ids, Histories]:
    labels, users = network.users, np.arange(len(network.users))
    if chosen is not None:
        labels = network.users.some(dict.fromkeys(chosen))
        users = positions_of(labels, network.users, "user", "--users")
    if seen is network:
        return labels, Histories.of(network, users, include_seen)
    barred = Histories.of(seen, np.arange(len(seen.users)), include_seen).seen
    seen = onto(
        Network.unchecked(seen.users, seen.objects, barred.starts, barred.columns), network.users, network.objects
    )
    had, barred = (picked_rows(CsrPattern(each.user_starts, each.link_objects), users) for each in (network, seen))
    return labels, Histories(had, barred, include_seen)


def new_history(network: Network, history: Any, by: By, include_seen: bool) -> Histories:
    """`history` is ids or names, a mapping from those to weights, or text as typed: ID,ID=WEIGHT."""
    finder = ObjectFinder("The input", network.objects, network.names)
    if isinstance(history, str):
        history = _typed_history(history, finder, by)
    index = ObjectIndex(network.objects, network.names)
    if not isinstance(history, Mapping):
        history = index.listed(history, "history", by)
    found = index.history(history, by)
    # A command stops where a server goes on: at an unknown object, and at a text that could mean two.
    for each in found.unknown + [each for each in history if isinstance(each, str)]:
        finder.position(each, by)
    had = CsrPattern(np.array([0, len(found.positions)]), np.array(found.positions, np.int32))
    weights = None if found.weights is None else np.array(found.weights)
    return Histories(had, no_entries(1) if include_seen else had, include_seen).weighted(weights)


def _typed_history(typed: str, finder: ObjectFinder, by: By) -> list[str] | dict[str, float]:
    """A text that names an object is taken whole, whatever commas or equals signs it holds."""
    if not typed.strip() or finder.find(typed, by) is not None:
        return [typed] if typed.strip() else []
    weights: dict[str, float] = {}
    for text in dict.fromkeys(named_ids("--history", typed) or []):
        parts = None if finder.find(text, by) is not None else re.fullmatch(r"(.+)=(.*)", text)
        name, weight = (parts[1].strip(), _typed_weight(parts[1], parts[2])) if parts else (text, 1.0)
        weights[name] = weights.get(name, 0.0) + weight
    return list(weights) if set(weights.values()) == {1.0} else weights


def _typed_weight(name: str, text: str) -> float:
    try:
        if math.isfinite(weight := float(text)):
            return weight
    except ValueError:
        pass
    raise InputError(f"--history gives {shortened(name)} the weight {shortened(text)}. Give a number, as in ID=2.5.")


def restricted(
    histories: Histories, network: Network, exclude: Any, only: Any, only_file: PathLike | None, by: By
) -> Histories:
    """With the objects barred that `exclude` names, or that neither `only` nor its file does."""
    if exclude is None and only is None and only_file is None:
        return histories
    index = ObjectIndex(network.objects, network.names)
    allowed = np.full(len(network.objects), only is None and only_file is None)
    if only is not None:
        allowed |= _marked(index, only, "--only", by)
    if only_file is not None:
        allowed |= _marked(index, [row[0] for row in id_rows(only_file, 1)], "--only-file", by)
    if exclude is not None:
        allowed &= ~_marked(index, exclude, "--exclude", by)
    return replace(histories, factors=allowed.astype(np.float64))


def _marked(index: ObjectIndex, given: Any, flag: str, by: By) -> NDArray[np.bool_]:
    """A stock list holds objects that nobody has yet, so unknown ids are passed over."""
    if isinstance(given, str):
        whole = not index.history([given], by).unknown
        given = [given] if whole else named_ids(flag, given) if given.strip() else []
    are_ids = isinstance(given, list) and given and not isinstance(given[0], bool | np.bool_)
    if are_ids and (unknown := index.history(given, by).unknown):
        log.warning(f"{flag} names {len(unknown):,} objects that are not known, such as {shortened(unknown[0])}.")
    return index.mask(given, flag, by)
