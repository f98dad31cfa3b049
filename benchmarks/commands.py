"""Every command with its defaults, from the command line and from Python, as the input grows."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

import simcore
from benchmarks.measuring import megabytes, once, publish, seconds, table
from benchmarks.networks import SCRATCH, Shape, generated
from simcore.cli.arguments import call_with_fire
from simcore.cli.commands import find_command

# None of these shapes, or the seed, is used anywhere else.
SHAPES = {
    "dense": [
        Shape(1_100, 1_500, 100_000, 2.2e7),
        Shape(9_000, 4_600, 1_000_000, 2.9e8),
        Shape(80_000, 14_000, 10_000_000, 3.4e9),
    ],
    "sparse": [
        Shape(8_000, 6_000, 100_000, 3.5e6),
        Shape(75_000, 35_000, 1_000_000, 4e7),
        Shape(700_000, 160_000, 10_000_000, 4.5e8),
    ],
}
SEED = 31
COMMANDS = {
    "`compute`": "compute {links} full.h5 --force",
    "`compute --top-k=100`": "compute {links} top.h5 --top-k=100 --force",
    "`compute --measures=jac --top-k=20 --trust`": "compute {links} trust.h5 --measures=jac --top-k=20 --trust --force",
    "`neighbors`": "neighbors top.h5 {object}",
    "`info`": "info top.h5",
    "`verify`": "verify top.h5 {links}",
    "`export` of that `--trust` file": "export trust.h5 pairs.csv --force",
    "`recommend`": "recommend {links} --output=lists.parquet --force",
    "`compare`": "compare {first} {second}",
    "`evaluate`": "evaluate {links}",
    "`advise`": "advise {links}",
    "`stability`": "stability {links} study --force",
    "`communities`": "communities {links} communities --force",
}
LONGEST_SECONDS, LONGEST_REPEATED = 400, 6
_PROGRAM = (
    "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); "
    "from simcore.cli.main import main; main()"
)


class Run(NamedTuple):
    cell: str
    peak_bytes: int
    seconds: float = float("inf")


def _files(shape: Shape) -> dict[str, Path]:
    paths = {name: SCRATCH / f"commands-{shape.users}-{name}.csv" for name in ("links", "first", "second")}
    if not paths["second"].exists():
        starts, objects = generated(shape, SEED)
        users = np.repeat(np.arange(shape.users), np.diff(starts))
        ratings = np.random.default_rng(SEED).integers(1, 6, len(users))
        rows = pa.table({"user": users, "item": objects, "rating": ratings})
        for path, kept in zip(paths.values(), (users >= 0, users % 2 == 0, users % 2 == 1), strict=True):
            pyarrow.csv.write_csv(rows.filter(kept), path)
    return paths


def _as_process(words: list[str], folder: str) -> Run:
    started = time.perf_counter()
    run = subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *words],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        notes = run.communicate(timeout=LONGEST_SECONDS)[1]
    except subprocess.TimeoutExpired:
        run.terminate()
        return Run(f"over {LONGEST_SECONDS} s", _peak(run.communicate()[1]))
    if run.returncode == 2 and "would take" in notes:
        return Run("too large", 0)
    assert run.returncode == 0, notes
    spent = time.perf_counter() - started
    return Run(seconds(float(f"{spent:.2g}")), _peak(notes), spent)


def _peak(notes: str) -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", notes)[1])


def _in_python(words: list[str], folder: str, networks: dict[str, simcore.Network]) -> float:
    def call(*arguments: str, **options: object) -> None:
        getattr(simcore, words[0])(*(networks.get(argument, argument) for argument in arguments), **options)

    with chdir(folder):
        return once(lambda: call_with_fire(find_command(words[0]), words[1:], call))


def _column(files: dict[str, Path]) -> list[Run]:
    """Runs every command. A quick one is also timed in Python, and that time is only printed."""
    networks, runs = {str(path): simcore.read(path) for path in files.values()}, []
    network = networks[str(files["links"])]
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        for line in COMMANDS.values():
            words = [word.format(**files, object=network.objects[network.link_objects[0]]) for word in line.split()]
            run = _as_process(words, folder)
            in_python = seconds(_in_python(words, folder, networks)) if run.seconds < LONGEST_REPEATED else ""
            print(line, run.cell, megabytes(run.peak_bytes), in_python, sep="; ", flush=True)
            runs.append(run)
    return runs


def commands():
    _column(_files(SHAPES["dense"][0]._replace(users=400, objects=600, links=30_000, work=4e6)))  # compiles
    columns = [_column(_files(shape)) for shapes in SHAPES.values() for shape in shapes]
    rows = [
        [name, *(run.cell for run in runs), megabytes(max(run.peak_bytes for run in runs))]
        for name, *runs in zip(COMMANDS, *columns, strict=True)
    ]
    header = ["Command", "Dense: 100,000 links", "1M", "10M", "Sparse: 100,000", "1M", "10M", "Largest peak"]
    publish("commands", table(header, rows))
