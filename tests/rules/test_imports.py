"""Imports go one way: down the table of docs/contributing.md."""

import ast
import re

from tests.processes import ROOT


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_a_package_imports_only_from_those_above_it():
    the_map = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8").split("\n## ")[1]
    cells = " ".join(re.findall(r"^\|[^|]*\|([^|]*)\|", the_map, re.M))
    order = ["version", "errors", "log", *re.findall(r"`(\w+)", cells), "__main__", "__init__"]
    for path in (ROOT / "simcore").rglob("*.py"):
        package = path.relative_to(ROOT).parts[1].removesuffix(".py")
        used = {module.split(".")[1] for module in imported_modules(path) if module.startswith("simcore.")}
        assert used <= set(order[: order.index(package) + 1]), path
        assert package not in ("store", "sampling") or not used & {"readers", "kernels"}, path
