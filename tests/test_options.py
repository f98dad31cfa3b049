import numpy as np
import pytest

import simcore
from simcore.options import machine
from simcore.options.records import Resources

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
