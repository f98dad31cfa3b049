"""Prints a digest of everything that the commands write, to show that a refactoring changes no output.

Run it before and after a change, on one machine, and compare the two listings with `diff`:

    SIMCORE_DATA=/path/to/networks python -m tools.digests > before.txt

It covers standard output, the notes and every file, for the sample and for two public networks.
"""

import hashlib
import io
import os
import re
import shlex
import shutil
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet

from simcore.cli.main import run

SAMPLE = Path(__file__).parent.parent / "data" / "imports.csv"
# For each network: its file below SIMCORE_DATA, and two of its objects.
NETWORKS = {"filmtrust": ("filmtrust/ratings.txt", "7,11"), "movielens": ("ml-latest-small/ratings.csv", "1,260")}
# What differs from run to run, or from commit to commit.
VOLATILE_FIELDS = ("created", "seconds", "build", "version")
VOLATILE_LINES = re.compile(r"^(Compiling|\s*\"?(created|seconds|build)\b|.*(% done in|will take about)).*\n", re.M)

COMMANDS = """
compute IN top.h5 --top-k=10
compute IN trust.h5 --measures=jac,md --top-k=10 --trust
compute IN expected.h5 --measures=sal --top-k=10 --rank-by=expected
compute IN fdr.h5 --measures=sal --fdr=0.05
compute IN full.h5 --measures=cn,pc,pa --rows=TWO
compute IN more.h5 --measures=llr,npmi,rp3beta,dot,ease:objects=200 --top-k=5 --weighting=bm25 --shrinkage=5
info trust.h5 --json
neighbors trust.h5 ONE
neighbors top.h5 ONE --measure=cos --json
verify trust.h5 IN --sample=10
export trust.h5 pairs.csv --min-confidence=0.3
export trust.h5 pairs.parquet
export trust.h5 graph.graphml --measures=jac --undirected
export top.h5 matrix.mtx --measures=sal --top-k=3
recommend IN --length=5
recommend IN --measure=jac --top-k=50 --power=0.5 --fill --output=lists.csv --length=10
recommend IN --measure=cos --filter=stability --top-n=20 --output=lists.parquet --length=10
recommend IN --measure=ease:objects=200 --history=TWO --json
recommend trust.h5 --history=TWO --json
recommend IN --result=trust.h5 --length=3
evaluate IN --measures=jac,md,pc,pa --repeats=2 --json
evaluate IN --measures=sal --filter=similarity --top-n=30 --repeats=1 --min-rating=2
advise IN --measures=jac,diffusion --length=10 --sample-users=200 --json
stability IN study --measures=jac,md,cos,pa --eta=0.3,0.5 --repeats=2
compare IN IN --measures=jac --deals=2 --json
"""
SAMPLE_COMMANDS = """
measures
compute IN all.h5
compute IN dense.h5 --measures=jac --layout=dense --compression=gzip
compute IN numpy.h5 --measures=jac,cos --top-k=5 --trust --fdr=0.05 --engine=numpy
recommend IN --length=5 --engine=numpy
advise IN --length=10 --filters
stability IN ranking --measures=cn,md,pa --eta=0.5 --repeats=2 --ranking
stability IN by-user --measures=jac --eta=0.5 --repeats=2 --split=users --json
"""
TIMED_COMMANDS = """
evaluate IN --measures=jac --split=time --json
stability IN by-time --measures=jac --eta=0.5 --split=time --json
"""


def main() -> None:
    """Run the commands on each network, and print a line for each output."""
    print_digests("sample", SAMPLE, "socket,ssl", COMMANDS + SAMPLE_COMMANDS)
    for name, (path, objects) in NETWORKS.items():
        commands = COMMANDS + (TIMED_COMMANDS if name == "movielens" else "")
        print_digests(name, Path(os.environ["SIMCORE_DATA"]) / path, objects, commands)


def print_digests(name: str, source: Path, objects: str, commands: str) -> None:
    """Run the commands on a copy of the source, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(source, "input.txt")
        for command in filter(None, commands.splitlines()):
            typed = command.replace("IN", "input.txt").replace("TWO", objects).replace("ONE", objects.split(",")[0])
            with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as notes:
                status = run(shlex.split(typed))
            print(name, command, "->", status, digest_text(output.getvalue()), digest_text(notes.getvalue()))
        for path in sorted(Path().rglob("*.*")):
            print(name, path, digest_file(path))


def digest_text(text: str) -> str:
    """Return the digest of a text, less its volatile lines."""
    return digest_bytes(VOLATILE_LINES.sub("", text).encode())


def digest_bytes(data: bytes) -> str:
    """Return a short SHA-256."""
    return hashlib.sha256(data).hexdigest()[:12]


def digest_file(path: Path) -> str:
    """Return the digest of what a file holds."""
    if path.suffix == ".parquet":
        return digest_text(repr(pyarrow.parquet.read_table(path).to_pydict()))
    if path.suffix in (".png", ".pdf"):
        return digest_bytes(path.read_bytes())
    if path.suffix != ".h5":
        return digest_text(path.read_text(encoding="utf-8"))
    parts = []

    def add_dataset(key: str, node: object) -> None:
        if isinstance(node, h5py.Dataset) and not key.endswith(VOLATILE_FIELDS):
            values = np.asarray(node[()])
            content = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
            parts.append(f"{key} {values.dtype} {digest_bytes(content)}")

    with h5py.File(path) as file:
        file.visititems(add_dataset)
    return digest_text("\n".join(parts))


if __name__ == "__main__":
    main()
