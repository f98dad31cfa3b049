"""A user's own measure is run as it is now, and its slips stop the job."""

from types import ModuleType

import numpy as np
import pytest

import simcore
from simcore.catalog.specs import hash_function
from tests.networks import ENGINES, computed, random_network

H, WEIGHTS, settings = 1.0, np.arange(10.0), ModuleType("settings")
settings.h = 1.0


def by_global(c, ka, kb):
    return c + H * (c == 5)


def by_array(c, ka, kb):
    return c + WEIGHTS[1] * (c == 5)


def by_module(c, ka, kb):
    return c + settings.h * (c == 5)


@pytest.mark.parametrize("function", [by_global, by_array, by_module])
def test_a_changed_value_outside_the_function_is_seen(monkeypatch, function):
    network = random_network(0)
    shared, before = computed(network, "cn"), hash_function(function)
    np.testing.assert_array_equal(computed(network, function), shared + (shared == 5))
    monkeypatch.setitem(globals(), "H", 100.0)
    monkeypatch.setitem(globals(), "WEIGHTS", WEIGHTS * 100)
    monkeypatch.setattr(settings, "h", 100.0)
    np.testing.assert_array_equal(computed(network, function), shared + 100 * (shared == 5))
    assert hash_function(function) != before  # or saved parts would be taken up


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("function", [lambda c, ka, kb: WEIGHTS[int(c)], lambda c, ka, kb: WEIGHTS[-int(ka)]])
def test_an_index_out_of_range_stops_the_job(engine, function):
    with pytest.raises(simcore.InputError, match="raised an error"):
        simcore.similarity(random_network(0), function, engine=engine)
