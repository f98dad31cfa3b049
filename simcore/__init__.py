"""Similarity in bipartite networks, and whether it can be trusted.

Each name is imported when it is first used, so that no command pays for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simcore.errors import InputError, SimcoreError
from simcore.version import VERSION

if TYPE_CHECKING:
    from simcore.api.compute import compute, similarity
    from simcore.api.evaluate import advise, evaluate
    from simcore.api.export import export
    from simcore.api.measures import measures
    from simcore.api.read import read
    from simcore.api.recommend import recommend
    from simcore.api.results import info, neighbors, open
    from simcore.api.stability import compare, stability
    from simcore.api.verify import verify
    from simcore.data.network import Network
    from simcore.data.table import Table
    from simcore.result import Result

__version__ = VERSION
__all__ = [
    "InputError",
    "Network",
    "Result",
    "SimcoreError",
    "Table",
    "advise",
    "compare",
    "compute",
    "evaluate",
    "export",
    "info",
    "measures",
    "neighbors",
    "open",
    "read",
    "recommend",
    "similarity",
    "stability",
    "verify",
]

_HOMES = {
    "Network": "data.network",
    "Result": "result",
    "Table": "data.table",
    "advise": "api.evaluate",
    "compare": "api.stability",
    "compute": "api.compute",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "info": "api.results",
    "measures": "api.measures",
    "neighbors": "api.results",
    "open": "api.results",
    "read": "api.read",
    "recommend": "api.recommend",
    "similarity": "api.compute",
    "stability": "api.stability",
    "verify": "api.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simcore' has no attribute {name!r}")
    return getattr(import_module(f"simcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
