from types import SimpleNamespace

import numpy as np
import pytest

import simcore
from simcore.options import machine, records
from simcore.options.records import Resources
from tests.processes import SAMPLE

V2, V1 = "sys/fs/cgroup", "sys/fs/cgroup/cpu"


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 64),
        ({f"{V2}/cpu.max": "max 100000"}, 64),
        ({f"{V2}/cpu.max": "250000 100000"}, 3),
        ({f"{V2}/cpu.max": "5000 100000"}, 1),
        ({"proc/self/cgroup": "0::/a/b", f"{V2}/a/cpu.max": "4000 1000", f"{V2}/a/b/cpu.max": "8000 1000"}, 4),
        ({f"{V1}/cpu.cfs_quota_us": "-1", f"{V1}/cpu.cfs_period_us": "100000"}, 64),
        (
            {
                "proc/self/cgroup": "3:cpu,cpuacct:/a",
                f"{V1}/a/cpu.cfs_quota_us": "20",
                f"{V1}/a/cpu.cfs_period_us": "10",
            },
            2,
        ),
    ],
)
def test_the_thread_count_follows_a_cpu_quota(files, threads, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    quotas = machine._cpu_quotas(tmp_path)
    monkeypatch.setattr(machine, "_cpu_quotas", lambda: quotas)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    assert (Resources().thread_count, Resources(threads=8).thread_count) == (threads, 8)


@pytest.mark.parametrize("value", ["x" * 10**6, [["x"] * 1000] * 1000], ids=["text", "list"])
@pytest.mark.parametrize("name", ["top_k", "weighting", "shrinkage", "memory", "measures", "names", "format", "force"])
def test_a_wrong_value_is_refused_briefly(name, value):
    with pytest.raises(simcore.InputError) as caught:
        simcore.compute(np.eye(2), **{name: value})
    assert len(str(caught.value)) < 500


@pytest.mark.parametrize(
    ("files", "threads", "gigabytes"),
    [
        ({}, 1, 1),
        ({f"{V2}/memory.max": "max"}, 32, 32),
        ({}, 128, 50),
        ({f"{V2}/memory.max": "6000000000"}, 32, 3),
        ({"proc/self/cgroup": "4:memory:/a", "sys/fs/cgroup/memory/a/memory.limit_in_bytes": "1000000000"}, 2, 0.5),
    ],
)
def test_the_default_budget_follows_the_threads_and_the_memory(files, threads, gigabytes, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=100e9))
    monkeypatch.setattr(records, "usable_memory", lambda: machine.usable_memory(tmp_path))
    assert Resources(threads=threads).budget == gigabytes * 1e9
    assert Resources(threads=threads, memory="2GB").budget == 2e9


@pytest.mark.parametrize(
    "job",
    [
        lambda **options: simcore.compute(SAMPLE, top_k=5, **options),
        lambda **options: simcore.recommend(SAMPLE, **options),
        lambda **options: simcore.stability(SAMPLE, eta=0.5, repeats=1, measures="jac", **options),
    ],
)
def test_a_budget_that_holds_threads_back_says_so_once(job, monkeypatch, caplog):
    monkeypatch.setattr(records, "usable_cores", lambda: 4)
    job(threads=4)
    assert "threads fit" not in caplog.text
    job(threads=4, memory="100kB")
    assert caplog.text.count("of the 4 threads fit in memory=100 kB") == 1
