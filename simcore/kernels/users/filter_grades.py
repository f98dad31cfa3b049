"""The kernels that sort a row's entries by the first n of a filter that keeps them."""

import numpy as np

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, at, part
from simcore.kernels.rows.link_draws import mix
from simcore_fallback.products import Csr, Limits

TIE_SHIFT = 33
SPARE = 32
"""Each worker's places for its cursors, and for the entries that are dropped. There are fewer grades."""


@inner
def _draw(key: np.uint64, source: int, target: int, shift: int) -> np.uint64:
    drawn: np.uint64 = mix(mix(key ^ np.uint64(source)) + np.uint64(target)) >> np.uint64(shift)
    return drawn


def draw_pairs(
    worker: int, queue: Queue, key: Pointer, objects: Pointer, block: Csr, by_target: bool, shift: int, draws: Pointer
) -> None:
    for row in claimed(queue):
        own, seed = objects[row], key[0]
        for entry in range(block.starts[row], block.starts[row + 1]):
            other = np.int64(block.columns[entry])
            draws[entry] = _draw(seed, other, own, shift) if by_target else _draw(seed, own, other, shift)


def grade_entries(
    worker: int,
    queue: Queue,
    sources: Pointer,
    block: Csr,
    priorities: Pointer,
    limits: Limits,
    grades: int,
    graded: Pointer,
    lengths: Pointer,
) -> None:
    """What is dropped gets the grade `grades`. `lengths` counts each row's entries of the others."""
    for row in claimed(queue):
        for entry in range(block.starts[row], block.starts[row + 1]):
            target, priority = np.int64(block.columns[entry]), priorities[entry]
            last, grade, level = at(limits.priorities, target * limits.size), 0, 0
            for n in range(limits.size):
                grade, level = grade + (priority > last[n]), level + (priority >= last[n])
            for n in range(grade, level):
                tie = np.int64(_draw(limits.key[0], sources[row], target, TIE_SHIFT))
                grade += (tie if limits.drawn else sources[row]) > limits.ties[target * limits.size + n]
            graded[entry] = min(grade, grades) if block.values[entry] != 0 else grades
        for grade in range(grades):
            length = 0
            for entry in range(block.starts[row], block.starts[row + 1]):
                length += graded[entry] == grade
            lengths[row * grades + grade] = length


def sort_by_grade(
    worker: int, queue: Queue, block: Csr, graded: Pointer, grades: int, cursors: Pointer, out: Csr
) -> None:
    cursors = part(cursors, worker * SPARE, SPARE)
    cursors[grades] = out.starts[queue.size * grades] + worker * SPARE
    for row in claimed(queue):
        for grade in range(grades):
            cursors[grade] = out.starts[row * grades + grade]
        for entry in range(block.starts[row], block.starts[row + 1]):
            grade = graded[entry]
            place = cursors[grade]
            out.columns[place], out.values[place] = block.columns[entry], block.values[entry]
            cursors[grade] = place + (grade < grades)
