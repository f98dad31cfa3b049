"""What macOS, Windows and network file systems do otherwise, simulated."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path, PurePosixPath, PureWindowsPath

import anndata
import h5py
import numpy as np
import pytest

import simcore
from simcore.cli.main import run
from simcore.options.command_lines import format_command
from simcore.runtime.outputs import matches_pattern
from tests.processes import SAMPLE, python, skip_plots

COMMANDS = {
    "out.h5": "compute links.csv out.h5 --measures=cn --top-k=2 --engine=numpy",
    "pairs.csv": "export result.h5 pairs.csv",
    "lists.csv": "recommend links.csv --output=lists.csv --engine=numpy",
    "changes.csv": "compare links.csv links.csv --changes=changes.csv --measures=cn --engine=numpy",
    "advice.svg": "advise links.csv --figure=advice.svg --measures=cn --engine=numpy",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("links.csv").write_text("".join(SAMPLE.read_text().splitlines(keepends=True)[:400]))
    simcore.compute("links.csv", "result.h5", "cn", engine="numpy")


def hold_open(monkeypatch, path):
    """As on Windows, nothing can rename the file or take its place."""

    def refusing(move):
        def moved(source, target, **options):
            if os.path.realpath(path) in map(os.path.realpath, (source, target)):
                raise PermissionError(errno.EACCES, "Access is denied", os.fspath(source))
            move(source, target, **options)

        return moved

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("output", COMMANDS)
def test_an_output_that_cannot_replace_an_open_file_is_kept(monkeypatch, capsys, output):
    Path(output).write_text("old")
    hold_open(monkeypatch, output)
    for ending in ("-new", "-new1"):
        assert run([*COMMANDS[output].split(), "--force"]) == 1
        kept, message = Path(output).with_stem(Path(output).stem + ending), capsys.readouterr().err
        assert "open in another program" in message
        assert kept.name in message
        assert kept.stat().st_size > 0
    assert Path(output).read_text() == "old"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("held", ["study.json", "degrees.csv", "summary.csv", "filters.csv"])
def test_a_study_is_replaced_whole_or_not_at_all(monkeypatch, held):
    skip_plots(monkeypatch)
    options = {"eta": 0.5, "repeats": 1, "engine": "numpy", "force": True}
    simcore.stability("links.csv", "study", "cn", **options)
    Path("study/filters.csv").write_text("from a run with more options")
    before = contents("study")
    with monkeypatch.context() as windows:
        hold_open(windows, f"study/{held}")
        with pytest.raises(simcore.SimcoreError, match=f"{held}: it is open in another program"):
            simcore.stability("links.csv", "study", "jac", **options)
    assert contents("study") == before
    simcore.stability("links.csv", "study", "jac", **options)
    assert contents("study") == contents("study-new")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler and LD_PRELOAD")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_hdf5_files_open_on_a_file_system_without_locks(tmp_path, code):
    """HDF5 locks from C, so the system call itself is replaced."""
    Path("flock.c").write_text(f"#include <errno.h>\nint flock(int f, int o) {{ errno = {code}; return -1; }}\n")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "flock.so", "flock.c"], check=True)
    anndata.AnnData(np.array([[1.0, 1, 0], [0, 1, 1]])).write_h5ad("cells.h5ad")
    script = """
import h5py, pytest, simcore
with pytest.raises(OSError, match="unable to lock"):
    h5py.File("result.h5")
simcore.compute("links.csv", "new.h5", "cn", engine="numpy")
with simcore.open("new.h5") as result:
    assert simcore.neighbors("new.h5", "os") == result.neighbors("os") != []
assert simcore.recommend("new.h5", history="os", engine="numpy")
assert simcore.recommend("cells.h5ad", engine="numpy")
"""
    python(script, cwd=tmp_path, LD_PRELOAD=tmp_path / "flock.so", HDF5_USE_FILE_LOCKING="")


def test_a_result_can_be_open_in_h5py_too():
    with h5py.File("result.h5") as file, simcore.open("result.h5") as result:
        assert len(file["obs/id"]) == len(result.objects)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_redirected_output_is_utf8(encoding):
    simcore.compute([("u", "東京"), ("u", "é")], "cities.h5", "cn", engine="numpy", header=False)
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    for id, stream in (("é", "stdout"), ("東", "stderr")):
        command = [sys.executable, "-m", "simcore", "neighbors", "cities.h5", id]
        assert "東京" in getattr(subprocess.run(command, env=environment, capture_output=True), stream).decode()


@pytest.mark.parametrize(
    ("path", "quoted"),
    [
        (r"C:\data\links.csv", r"C:\data\links.csv"),
        (r"C:\my data\links.csv", r'"C:\my data\links.csv"'),
        ("R&D.csv", '"R&D.csv"'),
        ("it's.csv", '"it\'s.csv"'),
        ("C:\\my data\\", '"C:\\my data\\\\"'),
        ('a"b', '"a""b"'),
        ("%PATH%", '""^%"PATH"^%""'),
    ],
)
def test_commands_are_quoted_for_cmd(monkeypatch, path, quoted):
    monkeypatch.setattr(sys, "platform", "win32")
    assert format_command("compute", [path], {"user": "a b"}) == f'simcore compute {quoted} "--user=a b"'


def test_every_printed_command_is_quoted_for_this_system(monkeypatch):
    shutil.copy(SAMPLE, "my links.csv")
    monkeypatch.setattr("simcore.options.command_lines.sys", type("Windows", (), {"platform": "win32"}))
    study = simcore.stability("my links.csv", measures="cn", eta=0.5, repeats=3)
    for command in (study.command, simcore.advise("my links.csv", "cn")[0]["command"]):
        assert ' "my links.csv" ' in command


@pytest.mark.parametrize(("kind", "root", "mark"), [(PureWindowsPath, "C:\\", "\\"), (PurePosixPath, "/", "/")])
@pytest.mark.parametrize(
    ("place", "pattern", "matches"),
    [
        ("logs/out.csv", "logs/*.csv", True),
        ("logs/out.csv", "logs/**/*.csv", True),
        ("logs/a/b/out.csv", "logs/**/*.csv", True),
        ("logs/a/day=1/out.h5", "logs/**/day=*", True),
        ("logs/a/out.h5", "logs/*", True),
        ("logs/out.h5", "logs/**/*.csv", False),
        ("other/out.csv", "logs/**/*.csv", False),
    ],
)
def test_an_output_inside_a_pattern_is_found_with_either_separator(kind, root, mark, place, pattern, matches):
    assert matches_pattern(*(kind(root + each.replace("/", mark)) for each in (place, pattern))) == matches
