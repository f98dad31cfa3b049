"""A stopped job carries on from its saved work, and gives the same bits."""

import json
import logging
import signal
import sys

import numpy as np
import pytest

import simcore
from simcore.runtime import runner
from simcore.trust.calibration import Calibrator
from tests.networks import random_network
from tests.processes import SAMPLE, python, skip_plots
from tests.store.files import stored_values

NETWORK = random_network(0, 150, 60, 0.15)


def compute(path, network=NETWORK, **options):
    simcore.compute(network, path / "out.h5", **{"measures": "pc,md,pa", "top_k": 5, "memory": "8kB"} | options)
    return stored_values(path / "out.h5")


def resample(path):
    return compute(path, resamples=2, memory="20kB")


def in_full(path):
    return compute(path, top_k=None, measures="pc,md,cn,pa", memory="200kB")


def study(path):
    simcore.stability(NETWORK, path / "study", "cn,hc", eta="0.3,0.5", repeats=2, ranking=True, filter_repeats=0)
    return json.loads((path / "study" / "study.json").read_text())


def advise(path):
    return simcore.advise(NETWORK, "hc", length=5)


class Tasks:
    """Counts the tasks that run, and can stop a job at one of them."""

    def __init__(self, monkeypatch):
        self.count, self.stop_at, perform = 0, None, runner.run_task

        def counted(worker, task):
            if isinstance(worker, Calibrator):  # the models are fitted anew by every run
                return perform(worker, task)
            if self.count == self.stop_at:
                raise KeyboardInterrupt
            self.count += 1
            return perform(worker, task)

        monkeypatch.setattr(runner, "run_task", counted)

    def of(self, job, folder, stop_at=None, **options):
        folder.mkdir(exist_ok=True)
        self.count, self.stop_at = 0, stop_at
        if stop_at is None:
            return job(folder, **options)
        with pytest.raises(KeyboardInterrupt):
            job(folder, **options)


@pytest.fixture
def tasks(monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0)
    monkeypatch.setattr(runner, "MAX_BYTES_PER_SECOND", 1e15)
    monkeypatch.setattr("simcore.api.evaluate.cache_home", lambda: tmp_path / "broken")
    skip_plots(monkeypatch)
    return Tasks(monkeypatch)


@pytest.mark.parametrize("job", [compute, resample, in_full, study, advise])
def test_only_unfinished_work_is_done_again(tmp_path, tasks, caplog, job):
    whole, total = tasks.of(job, tmp_path / "whole"), tasks.count
    tasks.of(job, tmp_path / "broken", stop_at=4)
    assert "is saved in " + str(tmp_path / "broken") in caplog.text
    assert not [path for path in (tmp_path / "broken").iterdir() if path.name in ("out.h5", "study")]
    assert tasks.of(job, tmp_path / "broken") == whole
    assert tasks.count == total - 4 > 0
    assert not list((tmp_path / "broken").rglob(".*"))


@pytest.mark.parametrize("harm", ["flip", "cut", "empty", "swap"])
def test_damaged_parts_are_redone(tmp_path, tasks, harm):
    whole, total = tasks.of(compute, tmp_path / "whole"), tasks.count
    tasks.of(compute, tmp_path / "broken", stop_at=4)
    one, other, *_ = sorted((tmp_path / "broken").rglob("*.npz"))
    content = bytearray(one.read_bytes())
    with np.load(one) as saved:
        content[content.index(saved["data md"].tobytes())] ^= harm == "flip"
    one.write_bytes({"flip": content, "cut": content[:-30], "empty": b"", "swap": other.read_bytes()}[harm])
    assert tasks.of(compute, tmp_path / "broken") == whole
    assert tasks.count == total - 3


def test_damaged_parts_share_the_one_worker(tmp_path, tasks, monkeypatch):
    tasks.of(compute, tmp_path, stop_at=4)
    for part in tmp_path.rglob("*.npz"):
        assert sys.platform == "win32" or not (part.stat().st_mode | part.parent.stat().st_mode) & 0o077
        part.write_bytes(b"")
    workers, perform = [], runner.run_task
    monkeypatch.setattr(runner, "run_task", lambda worker, task: workers.append(worker) or perform(worker, task))
    tasks.of(compute, tmp_path)
    assert len(workers) > 4
    assert len(set(map(id, workers))) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"shrinkage": 1},
        {"min_score": 0.01},
        {"dtype": "float64"},
        {"engine": "numpy"},
        {"columns": list(range(59))},
        {
            "network": simcore.Network(
                NETWORK.users, NETWORK.objects, NETWORK.user_starts, NETWORK.link_objects, NETWORK.ratings**2
            )
        },
    ],
)
def test_work_saved_for_another_job_is_never_mixed_in(tmp_path, tasks, change):
    whole, total = tasks.of(compute, tmp_path / "whole", **change), tasks.count
    tasks.of(compute, tmp_path / "broken", stop_at=4)
    assert tasks.of(compute, tmp_path / "broken", **change) == whole
    assert tasks.count == total


def test_work_saved_for_another_function_of_that_name_is_never_mixed_in(tmp_path, tasks):
    def measure(power):
        return {"measures": {"mine": lambda c, ka, kb: c / kb**power}, "engine": "numpy", "memory": "2kB"}

    whole = tasks.of(compute, tmp_path / "whole", **measure(2))
    tasks.of(compute, tmp_path / "broken", stop_at=2, **measure(1))
    assert tasks.of(compute, tmp_path / "broken", **measure(2)) == whole


@pytest.mark.parametrize(("name", "value"), [("GRACE_SECONDS", 1e6), ("MAX_BYTES_PER_SECOND", 0)])
def test_short_jobs_and_those_bound_by_writing_save_nothing(tmp_path, tasks, monkeypatch, caplog, name, value):
    monkeypatch.setattr(runner, name, value)
    caplog.set_level(logging.WARNING)
    tasks.of(compute, tmp_path, stop_at=4, threads=1)
    assert not list(tmp_path.iterdir())
    assert not caplog.text


SIGNALLED = """
import os, sys, time
from simcore.cli.main import main
from simcore.runtime import runner
runner.GRACE_SECONDS, perform, number, done = 0, runner.run_task, int(sys.argv.pop(1)), []
def signalled(worker, task):
    done.append(task)
    if len(done) == 5:
        os.kill(os.getpid(), number)
    return perform(worker, task)
runner.run_task = signalled
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_the_older_output_and_the_same_command_carries_on(tmp_path, name):
    path, words = tmp_path / "out.h5", ["--top-k=5", "--measures=jac,cos", "--memory=20kB", "--force"]
    simcore.compute(SAMPLE, path, "jac,cos", top_k=5)
    expected = stored_values(path)
    simcore.compute(SAMPLE, path, "cn", top_k=1, force=True)
    older = path.read_bytes()
    with simcore.open(path) as reader:
        stopped = python(SIGNALLED, int(getattr(signal, name)), "compute", SAMPLE, path, *words, check=False)
        assert stopped.returncode == (-9 if name == "SIGKILL" else 1)
        assert "Traceback" not in stopped.stderr
        assert name == "SIGKILL" or "saved in" in stopped.stderr
        assert path.read_bytes() == older
        assert (
            "Carrying on" in python("from simcore.cli.main import main; main()", "compute", SAMPLE, path, *words).stderr
        )
        assert reader.measures == ["cn"]
        assert not reader.damaged()
    assert stored_values(path) == expected
    assert [each.name for each in tmp_path.iterdir()] == ["out.h5"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
@pytest.mark.parametrize("room", [0, 3_000, 60_000, 200_000])
def test_a_full_disk_gives_one_error_and_leaves_the_older_output(tmp_path, room):
    path = tmp_path / "out.h5"
    simcore.compute(SAMPLE, path)
    older = path.read_bytes()
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}));"
    limited += "from simcore.cli.main import main; main()"
    done = python(limited, "compute", SAMPLE, path, "--force", check=False)
    assert done.returncode == 1
    assert done.stderr.count("Error") == 1
    assert "Could not write" in done.stderr
    assert path.read_bytes() == older
    assert [each.name for each in tmp_path.iterdir()] == ["out.h5"]
