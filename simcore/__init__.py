"""Similarity in bipartite networks, and whether it can be trusted.

Each name is imported when it is first used, so that no command pays for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simcore.errors import InputError, SimcoreError
from simcore.version import VERSION

if TYPE_CHECKING:
    from simcore.api.communities import communities
    from simcore.api.compute import compute, measures, similarity
    from simcore.api.evaluate import advise, evaluate
    from simcore.api.read import read
    from simcore.api.recommend import recommend
    from simcore.api.results import export, info, neighbors, open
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
    "communities",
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

_MODULES = {
    "api.communities": ("communities",),
    "api.compute": ("compute", "measures", "similarity"),
    "api.evaluate": ("advise", "evaluate"),
    "api.read": ("read",),
    "api.recommend": ("recommend",),
    "api.results": ("export", "info", "neighbors", "open"),
    "api.stability": ("compare", "stability"),
    "api.verify": ("verify",),
    "data.network": ("Network",),
    "data.table": ("Table",),
    "result": ("Result",),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'simcore' has no attribute {name!r}")
    return getattr(import_module(f"simcore.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
