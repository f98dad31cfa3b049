"""Every command that writes keeps a private output private, and leaves its inputs alone."""

import errno
import os
import shutil
import stat
import subprocess
import sys

import pyarrow.dataset
import pytest

import simcore
from simcore.cli.main import run
from simcore.runtime.outputs import atomic_output
from tests.processes import ROOT, SAMPLE, skip_plots

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and locks")

# The input, the output, and the command.
WRITERS = {
    "compute": ("links.csv", "out.h5", "compute {} {} --measures=cn --top-k=2 --engine=numpy"),
    "export": ("result.h5", "out.csv", "export {} {}"),
    "recommend": ("links.csv", "out.csv", "recommend {} --output={} --engine=numpy"),
    "advise": ("links.csv", "out.svg", "advise {} --figure={} --measures=cn --engine=numpy"),
    "compare": ("links.csv", "out.csv", "compare links.csv {} --changes={} --measures=cn --engine=numpy"),
    "stability": ("links.csv", "out", "stability {} {} --measures=cn --eta=0.5 --repeats=1 --engine=numpy"),
}
READERS = [name for name in WRITERS if name != "export"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skip_plots(monkeypatch)
    (tmp_path / "links.csv").write_text("".join(SAMPLE.read_text().splitlines(keepends=True)[:400]))
    simcore.compute("links.csv", "result.h5", "cn", engine="numpy")
    before = os.umask(0o022)
    yield
    os.umask(before)


def write(name, input=None, output=None):
    source, target, command = WRITERS[name]
    return run([*command.format(input or source, output or target).split(), "--force"])


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("name", WRITERS)
def test_a_new_output_has_the_usual_mode_and_a_replaced_one_keeps_its_own(name, tmp_path, monkeypatch):
    drafts, fsync, target = [], os.fsync, tmp_path / WRITERS[name][1]
    monkeypatch.setattr(os, "fsync", lambda file: drafts.extend(map(mode, tmp_path.glob(".*-draft"))) or fsync(file))
    assert write(name) == 0
    assert mode(target) == (0o755 if target.is_dir() else 0o644)
    files = list(target.iterdir()) if target.is_dir() else [target]
    for file in files:
        file.chmod(0o600)
    assert write(name) == 0
    assert {mode(file) for file in files} == {0o600}
    assert drafts
    assert not any(each & 0o077 for each in drafts)


@pytest.mark.parametrize("wanted", [0o640, 0o664, 0o444])
def test_any_mode_and_the_group_are_kept(wanted):
    group = 12345 if os.geteuid() == 0 else os.getgroups()[-1]
    os.chown("result.h5", -1, group)
    os.chmod("result.h5", wanted)
    simcore.compute("links.csv", measures="jac", engine="numpy").save("result.h5", force=True)
    assert (mode("result.h5"), os.stat("result.h5").st_gid) == (wanted, group)


def test_rights_are_not_handed_to_another_group(monkeypatch):
    if os.geteuid():
        pytest.skip("needs to set a foreign group")
    os.chown("result.h5", -1, 12345)
    os.chmod("result.h5", 0o640)
    monkeypatch.setattr(os, "chown", lambda *arguments: None)
    assert write("compute", output="result.h5") == 0
    assert mode("result.h5") == 0o600


@pytest.mark.parametrize("name", [name for name in READERS if name != "stability"])
def test_standard_input_is_never_replaced(name, tmp_path, monkeypatch, capsys):
    target = tmp_path / WRITERS[name][1]
    shutil.copy("links.csv", target)
    with target.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert write(name, "-") == 2
    assert "never replaced" in capsys.readouterr().err
    assert target.read_bytes() == (tmp_path / "links.csv").read_bytes()


@pytest.mark.parametrize("input", ["parts", "parts/*", "link", "par*/"])
@pytest.mark.parametrize("name", READERS)
def test_no_output_goes_where_it_would_be_read_as_input(name, input, capsys):
    os.mkdir("parts")
    os.symlink("parts", "link")
    shutil.copy("links.csv", "parts")
    assert write(name, input, f"parts/{WRITERS[name][1]}") == 2
    assert "as part of the input" in capsys.readouterr().err
    assert os.listdir("parts") == ["links.csv"]


@pytest.mark.parametrize("function", [simcore.compute, simcore.recommend])
def test_no_part_of_an_input_is_replaced(function, tmp_path):
    os.mkdir("parts")
    os.symlink("../links.csv", "parts/first.csv")
    for input in (["result.h5", tmp_path / "links.csv"], pyarrow.dataset.dataset(["links.csv"], format="csv"), "parts"):
        with pytest.raises(simcore.InputError, match="never replaced"):
            function(input, output="links.csv", force=True)


def test_an_output_beside_the_parts_of_a_pattern_is_allowed():
    assert write("compute", "link*.csv") == 0


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524])
@pytest.mark.parametrize("name", ["compute", "stability"])
def test_a_file_system_without_locks(name, code, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    assert write(name) == 0
    assert not list(tmp_path.glob(".*"))
    with atomic_output("both", force=True) as one, atomic_output("both", force=True) as other:
        assert one.draft != other.draft


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_closed_streams(closing, tmp_path):
    words = f"compute '{tmp_path}/links.csv' '{tmp_path}/out.h5' --measures=cn --engine=numpy"
    script = f"'{sys.executable}' -m simcore {words} {closing} && '{sys.executable}' -m simcore measures {closing}"
    done = subprocess.run(script, shell=True, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with simcore.open("out.h5") as new, simcore.open("result.h5") as old:
        assert (new.matrix("cn") != old.matrix("cn")).nnz == 0
