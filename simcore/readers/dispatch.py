"""The way in: any source as a network."""

from typing import Any

from simcore.network import Network
from simcore.readers.options import ReadOptions


def read(source: Any, **options: Any) -> Network:
    chosen = ReadOptions.of(options)
    if isinstance(source, Network):
        return source
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        from simcore.readers.delimited import DelimitedText
        from simcore.readers.edges import read_edges
        from simcore.readers.opening import name_of, opened

        with opened(str(source)) as stream:
            return read_edges(DelimitedText(stream, name_of(str(source)), chosen), chosen)
    from simcore.readers.matrix import network_from_matrix

    return network_from_matrix(source)
