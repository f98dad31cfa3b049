"""--transpose and --one-mode for input that is already a network."""

from dataclasses import replace

import numpy as np

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.options.read_options import ReadOptions
from simcore.readers.values.links import Rows, network_of


def reoriented(network: Network, options: ReadOptions) -> Network:
    if network.one_mode or not (options.transpose or options.one_mode):
        return network
    rows = Rows.of(network)
    if options.one_mode and network.users != network.objects:
        if network.source.get("layout") == "matrix":
            raise InputError(
                f"--one-mode needs a square matrix with the same nodes on both sides, and this one has "
                f"{len(network.users):,} users and {len(network.objects):,} objects. Leave the option out."
            )
        _share_nodes(rows)
    turned = network_of(rows, options)
    return replace(turned, source={**turned.source, **network.source})


def _share_nodes(rows: Rows) -> None:
    from simcore.readers.values.id_order import sorted_ids

    nodes = Ids.of(sorted_ids({*rows.users, *rows.objects}))
    rows.link_users = np.array([nodes.positions[text] for text in rows.users], np.int32)[rows.link_users]
    rows.link_objects = np.array([nodes.positions[text] for text in rows.objects], np.int32)[rows.link_objects]
    rows.users = rows.objects = nodes
