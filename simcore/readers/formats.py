"""Which reader a grid goes to, by --format."""

import re
from dataclasses import replace
from itertools import takewhile

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.baskets import read_baskets, refuse_leading_cells
from simcore.readers.edge_lists import read_edges
from simcore.readers.grid import Grid
from simcore.readers.tables import read_table

_OTHER_FILES = {
    "a Pajek": r"\*(vertices \d|network\b)",
    "a GML": r"graph \[",
    "a Graphviz": r"(strict )?(di)?graph (\S+ )?\{",
    "a UCINET": r"dl,? n[rc]? ?=",
    "an ARFF": r"@relation ",
    "a Markdown": r"```",
}
_UNDIRECTED = re.compile(r"% ?sym\b|# ?undirected\b", re.IGNORECASE)  # as KONECT and SNAP begin


def read_grid(grid: Grid, options: ReadOptions) -> Network:
    if grid.delimiter is not None:
        _check_opening(grid, options)
    if options.format == "auto":
        options = replace(options, format="baskets" if len(grid.types) == 1 and grid.holds_lists(0) else "edges")
    layout = f"--format={options.format}"
    if options.format != "edges":
        options.refuse("user object rating time date_order", layout)
    if options.format in ("baskets", "adjacency"):
        network = read_baskets(grid, options)
    elif options.format == "edges":
        options.refuse("skip_cells", "a list of links")
        network = read_edges(grid, options)
    else:
        options.refuse("skip_cells list_separator", layout)
        network = read_table(grid, options)
    return replace(network, source={**network.source, "layout": options.format, **grid.describe_source()})


def _check_opening(grid: Grid, options: ReadOptions) -> None:
    """What the first lines of a text say about its kind."""
    texts = [" ".join(row.cells) for row in grid.head]
    comments = list(takewhile(lambda text: text.startswith(("#", "%")), texts))
    if not options.one_mode and any(map(_UNDIRECTED.match, comments)):
        log.warning(
            f"{grid.name} says that it is one undirected network, but is read as users and objects. "
            "Give --one-mode to count each link from both of its ends."
        )
    rows, texts = grid.head[len(comments) :], texts[len(comments) :]
    for kind, opening in _OTHER_FILES.items():
        if re.match(opening, " ".join(texts[:2]), re.IGNORECASE):
            raise InputError(f"{grid.name} is {kind} file. Save its links as a file with one link a line.")
    if options.format in ("auto", "edges") and options.user is None:
        refuse_leading_cells(grid, rows, options)
