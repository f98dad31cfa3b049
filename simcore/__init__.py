"""Similarity in bipartite networks, and whether it can be trusted.

Each name is imported when it is first used, so that no command pays for another's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simcore.errors import InputError, SimcoreError
from simcore.version import VERSION

if TYPE_CHECKING:
    from simcore.advice.advising import advise
    from simcore.exports.exporting import export
    from simcore.matrices.computing import compute
    from simcore.matrices.in_memory import similarity
    from simcore.matrices.queries import info, measures, neighbors
    from simcore.matrices.queries import open_result as open
    from simcore.matrices.verifying import verify
    from simcore.network import Network
    from simcore.ranking.evaluating import evaluate
    from simcore.ranking.recommending import recommend
    from simcore.readers.dispatch import read
    from simcore.store.result import Result
    from simcore.study.comparing import compare
    from simcore.study.studying import stability

__version__ = VERSION
__all__ = [
    "InputError",
    "Network",
    "Result",
    "SimcoreError",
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
    "Network": "network",
    "Result": "store.result",
    "advise": "advice.advising",
    "compare": "study.comparing",
    "compute": "matrices.computing",
    "evaluate": "ranking.evaluating",
    "export": "exports.exporting",
    "info": "matrices.queries",
    "measures": "matrices.queries",
    "neighbors": "matrices.queries",
    "open": "matrices.queries",
    "read": "readers.dispatch",
    "recommend": "ranking.recommending",
    "similarity": "matrices.in_memory",
    "stability": "study.studying",
    "verify": "matrices.verifying",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simcore' has no attribute {name!r}")
    return getattr(import_module(f"simcore.{_HOMES[name]}"), "open_result" if name == "open" else name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
