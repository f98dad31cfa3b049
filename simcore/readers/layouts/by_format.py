"""Which reader a grid goes to, by --format."""

from dataclasses import replace

from simcore.data.network import Network
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.baskets import read_lists
from simcore.readers.layouts.edges import read_edges
from simcore.readers.layouts.incidence import read_incidence
from simcore.readers.sources.grid import Grid


def read_grid(grid: Grid, options: ReadOptions) -> Network:
    if options.format == "auto":
        options = replace(options, format="edges")
    if options.format == "edges":
        network = read_edges(grid, options)
    else:
        options.refuse("user object rating time date_order", f"--format={options.format}")
        reader = read_lists if options.format in ("baskets", "adjacency") else read_incidence
        network = reader(grid, options)
    return replace(network, source={**network.source, "layout": options.format, **grid.described()})
