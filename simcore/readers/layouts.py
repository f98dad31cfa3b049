"""Which reader a grid goes to, by --format."""

from dataclasses import replace

from simcore.network import Network
from simcore.readers.edges import read_edges
from simcore.readers.grid import Grid
from simcore.readers.incidence import read_incidence
from simcore.readers.lists import read_lists
from simcore.readers.options import ReadOptions


def read_grid(grid: Grid, options: ReadOptions) -> Network:
    if options.format == "edges":
        network = read_edges(grid, options)
    else:
        options.refuse("user object rating time date_order", f"--format={options.format}")
        reader = read_lists if options.format in ("baskets", "adjacency") else read_incidence
        network = reader(grid, options)
    return replace(network, source={**network.source, "layout": options.format, **grid.described()})
