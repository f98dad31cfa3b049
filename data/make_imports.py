"""Writes imports.csv: which modules the files of Python's standard library import, and how often they use each."""

import ast
import csv
import sys
import sysconfig
from collections import Counter
from pathlib import Path

LEFT_OUT = {"site-packages", "test", "tests", "idle_test", "lib2to3", "encodings"}


def uses_in(path: Path) -> Counter[str]:
    """For each public top-level module, how often the file mentions a name that it imported from there."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    modules = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {(each.asname or each.name).split(".")[0]: each.name.split(".")[0] for each in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules |= {each.asname or each.name: node.module.split(".")[0] for each in node.names}
    used = (modules.get(node.id, "") for node in nodes if isinstance(node, ast.Name))
    return Counter(module for module in used if module in sys.stdlib_module_names and not module.startswith("_"))


def main() -> None:
    library = Path(sysconfig.get_path("stdlib"))
    with Path(__file__).with_name("imports.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["file", "module", "count"])
        for path in sorted(library.rglob("*.py")):
            name = path.relative_to(library)
            if LEFT_OUT.isdisjoint(name.parts) and not name.parts[0].startswith(("config-", "_sysconfig")):
                writer.writerows((name.as_posix(), *link) for link in sorted(uses_in(path).items()))


if __name__ == "__main__":
    main()
