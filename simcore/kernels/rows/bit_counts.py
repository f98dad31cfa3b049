"""Counts shared users for 256 columns at a time, from the users' bit rows.

The count of each column is held in eight bit planes: plane p has bit p of all 256 counts. Adding a user's
row is then a few logical operations, as in a hardware adder. Before the planes can overflow, they are
transposed into bytes and added to the row's counts.
"""

from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, Lanes, filled, load, store
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.rows.arguments import HEAD_BLOCK, Graph

USERS_PER_FLUSH = 248


@inner
def _add_three(a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    odd = a ^ b
    return odd ^ c, (a & b) | (odd & c)


@inner
def _exchange(a: Lanes, b: Lanes, distance: int, mask: int) -> tuple[Lanes, Lanes]:
    moved = ((a >> distance) ^ b) & mask
    return a ^ (moved << distance), b ^ moved


@inner
def _add_bytes(counts: Pointer, packed: Lanes) -> None:
    for byte in range(4):
        store(counts, byte * 64, load(counts, byte * 64) + ((packed >> (8 * byte)) & 255))


@inner
def count_block(bits: Pointer, rows: Pointer, size: int, counts: Pointer) -> None:
    p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = filled(bits, 0)
    for i in range(0, size, 8):
        p0, twos = _add_three(p0, load(bits, rows[i]), load(bits, rows[i + 1]))
        p0, more_twos = _add_three(p0, load(bits, rows[i + 2]), load(bits, rows[i + 3]))
        p1, fours = _add_three(p1, twos, more_twos)
        p0, twos = _add_three(p0, load(bits, rows[i + 4]), load(bits, rows[i + 5]))
        p0, more_twos = _add_three(p0, load(bits, rows[i + 6]), load(bits, rows[i + 7]))
        p1, more_fours = _add_three(p1, twos, more_twos)
        p2, carry = _add_three(p2, fours, more_fours)
        p3, carry = p3 ^ carry, p3 & carry
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7 = p7 ^ carry
    # Transpose each 8 x 8 square of bits. Byte j of plane i is then the count for bit 8j + i.
    (p0, p1), (p2, p3) = _exchange(p0, p1, 1, 0x55555555), _exchange(p2, p3, 1, 0x55555555)
    (p4, p5), (p6, p7) = _exchange(p4, p5, 1, 0x55555555), _exchange(p6, p7, 1, 0x55555555)
    (p0, p2), (p1, p3) = _exchange(p0, p2, 2, 0x33333333), _exchange(p1, p3, 2, 0x33333333)
    (p4, p6), (p5, p7) = _exchange(p4, p6, 2, 0x33333333), _exchange(p5, p7, 2, 0x33333333)
    (p0, p4), (p1, p5) = _exchange(p0, p4, 4, 0x0F0F0F0F), _exchange(p1, p5, 4, 0x0F0F0F0F)
    (p2, p6), (p3, p7) = _exchange(p2, p6, 4, 0x0F0F0F0F), _exchange(p3, p7, 4, 0x0F0F0F0F)
    planes = (p0, p1, p2, p3, p4, p5, p6, p7)
    for i in range(8):
        _add_bytes(at(counts, i * LANES), planes[i])


@inner
def count_head(graph: Graph, users: Pointer, size: int, counts: Pointer, rows: Pointer) -> None:
    """Adds the bit rows of these users, at most USERS_PER_FLUSH, to `counts`. `rows` is scratch."""
    words = graph.head_blocks * LANES
    for i in range(size):
        rows[i] = users[i] * words
    store(rows, size, graph.user_count * words)
    for block in range(graph.head_blocks):
        count_block(at(graph.head_bits, block * LANES), rows, size, at(counts, block * HEAD_BLOCK))
