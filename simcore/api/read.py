"""`read`, which gives a `Network` for any number of jobs. The work is in simcore.readers."""

from typing import Any

from simcore.data.network import Network
from simcore.options.read_options import ReadOptions
from simcore.options.signatures import with_options
from simcore.readers.inputs import read_input


@with_options(ReadOptions)
def read(source: Any, **options: Any) -> Network:
    """Read who has what, once, for any number of jobs. Every function that takes an input also takes the result.

    Args:
        source: A file, a folder, a pattern such as "logs/*.csv", a list of paths, or "-" for standard input; a
            pandas, Polars or Arrow table, or a `pyarrow.dataset`; a list of tuples, dicts or baskets; a SciPy or
            NumPy matrix of users x objects; an AnnData object; a NetworkX graph; or a `Network`.

    Returns:
        The network: `users`, `objects`, `link_count`, and in `source` how it was read.

    Example:
        >>> simcore.read([("ann", "tea"), ("ann", "jam"), ("bob", "tea")])
        Network(2 users, 2 objects, 3 links)
    """
    return read_input(source, options)
