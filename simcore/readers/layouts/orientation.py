"""--transpose, --one-mode, --since and --until for input that is already a network."""

from dataclasses import replace

import numpy as np

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.options.read_options import ReadOptions
from simcore.readers.link_filters import rated_at_least
from simcore.readers.values.links import Rows, network_of


def reoriented(network: Network, options: ReadOptions) -> Network:
    windowed = options.since is not None or options.until is not None
    if not windowed and (network.one_mode or not (options.transpose or options.one_mode)):
        return network
    rows = Rows.of(network)
    if options.one_mode and network.users != network.objects:
        if network.source.get("layout") == "matrix":
            raise InputError(
                f"--one-mode needs a square matrix with the same nodes on both sides, and this one has "
                f"{len(network.users):,} users and {len(network.objects):,} objects. Leave the option out."
            )
        _share_nodes(rows)
    repeats = network.repeats
    duplicates = repeats.duplicates if repeats else "merge"
    turned = network_of(rows, replace(options, one_mode=options.one_mode or network.one_mode, duplicates=duplicates))
    if repeats and repeats.min_rating is not None:
        turned = rated_at_least(turned, repeats.min_rating)
    if network.names is not None and (network.one_mode or not (options.transpose or options.one_mode)):
        places = network.objects.positions
        turned = replace(turned, names=Ids.of(network.names[places[text]] for text in turned.objects))
    return replace(turned, source={**turned.source, **network.source})


def _share_nodes(rows: Rows) -> None:
    from simcore.readers.values.id_order import sorted_ids

    nodes = Ids.of(sorted_ids({*rows.users, *rows.objects}))
    rows.link_users = np.array([nodes.positions[text] for text in rows.users], np.int32)[rows.link_users]
    rows.link_objects = np.array([nodes.positions[text] for text in rows.objects], np.int32)[rows.link_objects]
    rows.users = rows.objects = nodes
