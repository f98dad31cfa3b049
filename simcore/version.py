"""The version number, and an identifier of this very source code."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

VERSION = "1.0.0"


@cache
def build_id() -> str:
    """Return the version with a hash of the source, so that work is shared only between copies of one code."""
    digest = hashlib.sha256()
    for package in ("simcore", "simcore_fallback"):
        spec = find_spec(package)
        for path in sorted(Path(str(spec and spec.origin)).parent.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{VERSION}+{digest.hexdigest()[:12]}"
