import inspect
import logging
import re

import pytest

import simcore
from simcore import log
from tests.processes import SAMPLE


@pytest.fixture
def job(monkeypatch, caplog):
    """Runs a job of 100 steps on a made-up clock, and gives what it said."""

    def run(step, compiling=0, **options):
        clock = [0.0]
        monkeypatch.setattr(log.time, "monotonic", lambda: clock[0])
        with caplog.at_level(logging.INFO), log.progress("Job", 100, cheaper="Lower --top-k.", **options) as advance:
            before = list(caplog.messages)
            clock[0] += compiling
            for _ in range(100):
                clock[0] += step
                advance(1)
        return before, caplog.messages[len(before) :]

    return run


def test_a_short_job_says_nothing(job):
    assert job(0.2, seconds=20) == job(0.1, compiling=15) == ([], [])


def test_a_long_job_says_so_first_and_then_gives_an_occasional_line(job):
    before, during = job(6, seconds=600)
    assert before == ["Job will take about 10 minutes. Lower top_k."]
    assert during[0] == "Job: 5% done in 30 s, about 10 minutes left."
    assert 5 < len(during) < 20


@pytest.mark.parametrize("expected", [1, 100])
def test_a_job_that_proves_much_longer_says_so_once(job, expected):
    _, during = job(360, seconds=expected)
    assert [line for line in during if "top_k" in line] == ["Job will take about 10 hours. Lower top_k."]


@pytest.mark.parametrize("name", ["compute", "similarity", "recommend", "evaluate", "stability", "compare", "advise"])
def test_every_job_foretells_its_time_and_names_an_option_of_its_own(name, monkeypatch):
    def stop(title, seconds, cheaper):
        raise InterruptedError(seconds, cheaper)

    monkeypatch.setattr(log, "warn_if_long", stop)
    function = getattr(simcore, name)
    with pytest.raises(InterruptedError) as caught:
        function(*[SAMPLE] * (2 if name == "compare" else 1), engine="numpy")
    seconds, cheaper = caught.value.args
    named = {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", cheaper)}
    assert 0 < seconds < log.LONG_SECONDS
    assert named
    assert named <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", ["compute", "similarity", "recommend", "evaluate", "stability", "compare", "advise"])
def test_the_estimate_is_that_of_the_engine_in_use(name, monkeypatch):
    def estimate(engine):
        with pytest.raises(InterruptedError) as caught:
            getattr(simcore, name)(*[SAMPLE] * (2 if name == "compare" else 1), engine=engine, threads=2)
        return caught.value.args[0]

    def stop(title, seconds, cheaper):
        raise InterruptedError(seconds)

    monkeypatch.setattr(log, "warn_if_long", stop)
    with_kernels, with_numpy = estimate("numba"), estimate("numpy")
    assert with_numpy > 5 * with_kernels
    monkeypatch.setattr("simcore.engine.backends._numba_imports", lambda: False)
    assert estimate("numba") == with_numpy
