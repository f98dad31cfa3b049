"""The checked mode catches each kind of access, at either end."""

import numpy as np
import pytest

from simcore.kernels.jit import pointers
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import launch
from simcore.kernels.jit.pointers import as_integers, at, move, part
from simcore.kernels.jit.simd import load, store

pytestmark = pytest.mark.skipif(not pointers.CHECKED, reason="set SIMCORE_CHECKED=1")


@device_function
def _helper(values, i):
    return values[i]


def access(worker, way, i, values, other):
    if way == 0:
        other[0] = _helper(values, i)
    elif way == 1:
        as_integers(at(values, i))[0] = 1
    elif way == 2:
        store(other, 0, load(values, i))
    elif way == 3:
        store(values, i, 0)
    elif way == 4:
        move(at(values, i), other, 3)
    else:
        part(values, 4, 5)[i] = 1


@pytest.mark.parametrize(("way", "last"), list(enumerate([15, 15, 8, 8, 13, 4])))
@pytest.mark.parametrize("workers", [1, 2])
def test_an_access_out_of_bounds_is_an_error_and_is_not_made(way, last, workers):
    memory = np.full(48, 7.0)
    for i in (-1, last + 1):
        with pytest.raises(IndexError, match="test_bounds"):
            launch(access, workers, way, i, memory[16:32], np.zeros(8))
    assert (memory == 7).all()
    for i in (0, last):
        launch(access, workers, way, i, memory[16:32], np.zeros(8))
