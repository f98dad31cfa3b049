"""Recommending from the similarities that a result holds."""

from typing import Any

import numpy as np

from simcore.data.csr import CsrRows, Positions
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.ranking.row_sources import MatrixRows, RowSource, Strips
from simcore.sampling.alignment import onto
from simcore.store.result import Result


class _StoredRows:
    def __init__(self, result: Result, key: str) -> None:
        self._result, self._key, count = result, key, len(result.degrees)
        self.most = np.full(count, min(result.provenance["top_k"] or count, count))

    def strips(self, objects: Positions) -> Strips:
        for rows, blocks in self._result.sparse_strips([self._key], objects) if len(objects) else ():
            block = blocks[self._key]
            starts = block.starts.astype(np.int64, copy=False)
            yield rows, CsrRows(starts, block.columns.astype(np.int32), block.values.astype(np.float64))


def stored_rows(result: Result, key: str, to_send: bool) -> RowSource:
    """`to_send` asks for rows that can go to a cluster."""
    log.info("Using %s from %s.", key, result.label)
    if "pairs" in result.provenance:
        raise InputError(f"{result.label} holds only some pairs, which would give wrong lists. Compute whole rows.")
    if to_send and result.computed is not None:
        raise InputError(f"{result.label} holds only some rows. Recommend from it without --scheduler.")
    return MatrixRows(result.matrix(key)) if to_send else _StoredRows(result, key)


def objects_of(result: Result, options: dict[str, Any]) -> Network:
    """A network without users, to look up a history in."""
    network = Network.unchecked(
        Ids(0), result.objects, np.zeros(1, np.int64), np.empty(0, np.int32), names=result.names
    )
    if options.get("names") is None:
        return network
    from simcore.readers.names import with_names

    return with_names(network, options["names"], None, options.get("name_column"))


def on_objects_of(result: Result, network: Network) -> Network:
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
    return matched.changed(names=matched.names or result.names)
