"""Jobs on a real Dask cluster give the bits of a local run, whatever happens to its workers."""

import json
import socket
from concurrent.futures import CancelledError

import numpy as np
import pytest

import simcore
from simcore.runtime.runner import connect_cluster
from tests.networks import random_network
from tests.processes import skip_plots
from tests.runtime.local_cluster import LocalCluster
from tests.store.files import stored_values

pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")

NETWORK = random_network(0, 200, 120, 0.1)
OPTIONS = {"measures": "all", "top_k": 5, "memory": "25kB", "force": True}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def address(cluster):
    cluster.keep_workers(2)
    return cluster.address


def stored(folder, **options):
    simcore.compute(NETWORK, folder / "out.h5", **OPTIONS | options)
    return stored_values(folder / "out.h5")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top_k": None, "memory": "1MB"},
        {"resamples": 2, "measures": "jac"},
        {"rank_by": "expected", "resamples": 1, "measures": "md"},
        {"fdr": 0.9, "trust": True, "resamples": 1, "measures": "jac,md"},
        {"fdr": 0.9, "measures": "jac,pa"},
        {"measures": [lambda c, ka, kb: c / kb]},
    ],
)
def test_compute(tmp_path, address, options):
    assert stored(tmp_path, scheduler=address, **options) == stored(tmp_path, **options)


def test_trust_is_fitted_and_pairs_are_tested_on_the_workers(tmp_path, address, monkeypatch):
    options = {"measures": "jac,md,cn", "resamples": 1, "fdr": 0.9}
    expected = stored(tmp_path, **options)
    monkeypatch.setattr("simcore.runtime.runner.run_task", None)  # nothing can run here
    monkeypatch.setattr("simcore.runtime.runner.Runner.worker_count", 6)  # each measure gets tasks of its own
    assert stored(tmp_path, scheduler=address, **options) == expected


def test_a_default_study_is_the_same_on_a_cluster(address):
    options = {"input": random_network(0, 600, 700, 0.25), "measures": "jac,hc", "eta": 0.5, "null_models": "none"}
    assert simcore.stability(**options, scheduler=address) == simcore.stability(**options)


def test_stability_through_a_client(tmp_path, cluster, address, monkeypatch):
    skip_plots(monkeypatch)
    options = {"measures": "pc,hc", "eta": "0.2,0.5", "repeats": 2, "ranking": True, "filter_repeats": 1}
    simcore.stability(NETWORK, tmp_path / "here", **options)
    simcore.stability(NETWORK, tmp_path / "there", scheduler=cluster.client, **options)
    here, there = (json.loads((tmp_path / name / "study.json").read_text()) for name in ("here", "there"))
    assert here == there
    assert cluster.client.status == "running"


def test_recommend_and_advise(tmp_path, address):
    simcore.compute(NETWORK, tmp_path / "md.h5", "md", top_k=9)
    for options in ({"measure": "jac"}, {"result": tmp_path / "md.h5"}):
        there = simcore.recommend(NETWORK, length=5, memory="200kB", scheduler=address, **options)
        assert list(there) == list(simcore.recommend(NETWORK, length=5, **options))
    assert simcore.advise(NETWORK, "cn", length=5, scheduler=address) == simcore.advise(NETWORK, "cn", length=5)


def after_third_strip(monkeypatch, action):
    from simcore.matrices import run as compute

    strips, unflattened = [], compute.from_arrays

    def watched(arrays):
        strips.append(None)
        if len(strips) == 3:
            action()
        return unflattened(arrays)

    monkeypatch.setattr(compute, "from_arrays", watched)
    return strips


@pytest.mark.parametrize(("killed", "joining"), [(1, 0), (2, 1)])
def test_workers_may_die_and_join_midway(tmp_path, cluster, address, monkeypatch, killed, joining):
    def upheaval():
        for worker in cluster.workers[:killed]:
            worker.kill()
            worker.wait()
        cluster.keep_workers(2 - killed + joining)

    expected = stored(tmp_path)
    strips = after_third_strip(monkeypatch, upheaval)
    assert stored(tmp_path, scheduler=address) == expected
    assert len(strips) > 20


def test_workers_keep_the_job_and_the_scheduler_is_left_as_it_was(tmp_path, cluster, address, monkeypatch):
    managing = []
    after_third_strip(monkeypatch, lambda: managing.append(cluster.client.amm.running()))
    stored(tmp_path, scheduler=address)
    assert managing == [False]
    assert cluster.client.amm.running()


def test_a_job_gives_up_only_after_losses_without_progress(tmp_path, address, monkeypatch):
    from simcore.runtime.cluster import Cluster

    expected, in_order, lucky = stored(tmp_path), Cluster._in_order, [3]

    def losing(self, tasks):
        yield from in_order(self, tasks[: lucky[0]])
        if tasks[lucky[0] :]:
            raise CancelledError

    monkeypatch.setattr(Cluster, "_in_order", losing)
    assert stored(tmp_path, scheduler=address) == expected
    lucky[0] = 0
    with pytest.raises(simcore.SimcoreError, match="keeps losing"):
        stored(tmp_path, scheduler=address)


def test_workers_with_another_simcore_are_refused(tmp_path, address, monkeypatch):
    monkeypatch.setattr("simcore.runtime.cluster.build_id", lambda: "0.0.1+other")
    with pytest.raises(simcore.InputError, match=r"has simcore .* this machine has 0\.0\.1"):
        stored(tmp_path, scheduler=address)
    monkeypatch.setattr("simcore.runtime.cluster.Cluster._check_workers", lambda self: None)  # as if they joined later
    with pytest.raises(simcore.InputError, match="same simcore"):
        stored(tmp_path, scheduler=address)
    assert not list(tmp_path.iterdir())


def test_an_unreachable_scheduler_gets_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("simcore.runtime.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{ours.getsockname()[1]}", "nonsense://127.0.0.1:x", ""):
            with pytest.raises(simcore.InputError, match="Cannot reach a Dask scheduler"):
                stored(tmp_path, scheduler=address)


def test_a_run_says_when_the_workers_round_differently(tmp_path, address, monkeypatch, caplog):
    stored(tmp_path, scheduler=address, measures="rp3beta")
    assert "last bit" not in caplog.text
    monkeypatch.setattr(np, "log", np.log2)  # only here, and not in the workers' processes
    with connect_cluster(address):
        assert "last bit" in caplog.text
