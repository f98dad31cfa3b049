import os
import subprocess
import sys

import pytest

from simcore.errors import InputError
from simcore.runtime.outputs import atomic_output, lock_output

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and devices")


def refusal(target, **options):
    with pytest.raises(InputError) as caught, atomic_output(target, **{"force": True, **options}):
        pass
    return str(caught.value)


@pytest.mark.parametrize("name", ["out.h5", "n" * 250])
def test_output_appears_only_when_published(tmp_path, name):
    with atomic_output(tmp_path / name, force=False) as held:
        held.draft.write_text("new")
        assert not (tmp_path / name).exists()
        held.publish()
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "new"


def test_a_failed_run_leaves_only_the_older_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out", force=True) as held:
        held.draft.write_text("new")
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["out"]
    assert (tmp_path / "out").read_text() == "old"


@posix_only
def test_a_reader_of_the_older_file_is_not_disturbed(tmp_path):
    (tmp_path / "out").write_text("old")
    with open(tmp_path / "out") as reader, atomic_output(tmp_path / "out", force=True) as held:
        held.draft.write_text("new")
        held.publish()
        assert (reader.read(), (tmp_path / "out").read_text()) == ("old", "new")


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with atomic_output(tmp_path / "out", force=False) as held:
        held.draft.write_text("new")
        (tmp_path / "out").write_text("theirs")
        with pytest.raises(InputError, match="force=True"):
            held.publish()
    assert (tmp_path / "out").read_text() == "theirs"


def test_unfit_targets_are_refused(tmp_path):
    (tmp_path / "old").touch()
    assert "force=True" in refusal(tmp_path / "old", force=False)
    assert "is a folder" in refusal(tmp_path)
    assert "is a folder" in refusal(f"{tmp_path}/new/")
    assert "no folder" in refusal(tmp_path / "missing" / "out")
    assert "no folder" in refusal(tmp_path / "old" / "out")
    assert "Cannot write" in refusal(tmp_path / ("n" * 300))
    assert os.listdir(tmp_path) == ["old"]


@posix_only
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "device or a pipe" in refusal(tmp_path / "pipe")


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() == 0, reason="needs permissions that bind")
def test_an_unwritable_folder_is_refused(tmp_path):
    (tmp_path / "closed").mkdir(mode=0o555)
    assert "Cannot write in the folder" in refusal(tmp_path / "closed" / "out")


@posix_only
@pytest.mark.parametrize("name", ["input", "soft", "hard"])
def test_an_input_is_never_replaced(tmp_path, name):
    (tmp_path / "input").touch()
    (tmp_path / "soft").symlink_to("input")
    (tmp_path / "hard").hardlink_to(tmp_path / "input")
    assert "is the input" in refusal(tmp_path / name, inputs=["-", tmp_path / "input"])


def test_a_live_run_excludes_others_and_a_killed_one_does_not(tmp_path):
    script = (
        "import sys; from simcore.runtime.outputs import atomic_output as claim\n"
        "with claim(sys.argv[1], force=False) as held:\n"
        "    held.draft.write_text('half'); print(held.draft, flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        draft = first.stdout.readline().strip()
        assert "Another run" in refusal(tmp_path / "out")
        assert os.path.exists(draft)
        first.kill()
    with atomic_output(tmp_path / "out", force=False):
        assert os.path.getsize(draft) == 0
    assert os.listdir(tmp_path) == []


def test_a_folder_can_be_held(tmp_path):
    (tmp_path / "study").mkdir()
    with (
        lock_output(tmp_path / "study"),
        pytest.raises(InputError, match="Another run"),
        lock_output(f"{tmp_path}/study/"),
    ):
        pass
    assert os.listdir(tmp_path) == ["study"]
