"""Who gets recommendations: what each has, and what each must not be offered."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simcore.data.csr import CsrPattern, picked_rows
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.ranking.rankers import Histories
from simcore.readers.inputs import IdList, named_ids, positions_of, read_input
from simcore.sampling.alignment import onto
from simcore.store.lookup import ObjectFinder

if TYPE_CHECKING:
    from simcore.store.result import Result

_NEW_USER = "new"
_PRUNING = ("min_rating", "min_user_degree", "min_object_degree")


def read_had_and_seen(input: Any, options: dict[str, Any]) -> tuple[Network, Network]:
    """The links that count, and those with the ones that --min-rating drops: a disliked object was seen too."""
    if options.get("min_rating") is None:
        return (network := read_input(input, options)), network
    seen = read_input(input, {name: value for name, value in options.items() if name not in _PRUNING})
    return read_input(seen, {name: options[name] for name in _PRUNING if name in options}), seen


def on_objects_of(result: "Result", network: Network) -> Network:
    recorded, path = result.provenance, result.label
    if bool(recorded["one_mode"]) != network.one_mode:
        raise InputError(f"Only one of {path} and the input is one-mode. Give --one-mode to both, or to neither.")
    if recorded.get("input_transposed", "no") != network.source.get("transposed", "no"):
        fault = f"Only one of {path} and the input was read with --transpose"
        if recorded.get("input_file") == network.source.get("file"):
            raise InputError(f"{fault}, so its objects are the other's users. Give it to both, or to neither.")
        log.warning("%s. Check that both have the same kind of object.", fault)
    matched = onto(network, network.users, result.objects)
    if not matched.link_count:
        raise InputError(f"No object of the input is in {path}. Give the input that it was computed from.")
    if lost := network.link_count - matched.link_count:
        log.warning("%s links go to objects that %s does not hold, and add nothing.", f"{lost:,}", path)
    return replace(matched, names=matched.names or result.names)


def new_history(network: Network, history: IdList, by: str | None) -> tuple[Sequence[str], Histories]:
    one_title = isinstance(history, str) and history.strip() in (network.names or ())
    texts = named_ids("--history", [history] if one_title else history) or []
    finder = ObjectFinder("The input", network.objects, network.names)
    objects = np.unique([finder.position(text, by) for text in texts]).astype(np.int32)
    pattern = CsrPattern(np.array([0, len(objects)]), objects)
    return [_NEW_USER], Histories(pattern, pattern)


def known_users(network: Network, seen: Network, chosen: list[str] | None) -> tuple[Sequence[str], Histories]:
    labels = network.users if chosen is None else list(dict.fromkeys(chosen))
    users = np.arange(len(labels)) if chosen is None else positions_of(labels, network.users, "user", "--users")
    if seen is network:
        return labels, Histories.of(network, users)
    if seen.one_mode:  # a node has seen itself
        links = Histories.of(seen, np.arange(len(seen.users))).seen
        seen = Network(seen.users, seen.objects, links.starts, links.columns)
    both = (network, onto(seen, network.users, network.objects))
    return labels, Histories(*(picked_rows(CsrPattern(each.user_starts, each.link_objects), users) for each in both))
