"""The one type that maps between ids and positions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

Packed = tuple[NDArray[np.int64], NDArray[np.uint8]]


class Ids(Sequence[str]):
    """Texts in a fixed order, held as UTF-8 bytes and offsets, so that millions cost little."""

    def __init__(self, count: int, packed: Packed | None = None) -> None:
        """Without `packed`, the ids are the numbers below `count`, spelled out only on demand."""
        self._count = count
        self._packed = packed

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Ids":
        encoded = [text.encode() for text in texts]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum([len(text) for text in encoded], out=offsets[1:])
        return cls(len(encoded), (offsets, np.frombuffer(b"".join(encoded), np.uint8)))

    @property
    def packed(self) -> Packed:
        """Offsets, from 0, and the bytes that they index."""
        if self._packed is None:
            self._packed = _numbers_below(self._count)
        return self._packed

    @cached_property
    def positions(self) -> dict[str, int]:
        return {text: position for position, text in enumerate(self)}

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, position: int) -> str: ...
    @overload
    def __getitem__(self, position: slice) -> list[str]: ...
    def __getitem__(self, position: int | slice) -> str | list[str]:
        if isinstance(position, slice):
            offsets, data = self.packed
            ends = offsets[:-1][position].tolist(), offsets[1:][position].tolist()
            text = data.data
            return [str(text[start:stop], "utf-8") for start, stop in zip(*ends, strict=True)]
        offsets, data = self.packed
        position = range(self._count)[position]
        return data[offsets[position] : offsets[position + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self.encoded())

    def encoded(self) -> Iterator[bytes]:
        offsets, data = self.packed
        text = data.tobytes()
        return (text[start:stop] for start, stop in pairwise(offsets.tolist()))

    def __contains__(self, text: object) -> bool:
        return text in self.positions

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Ids):
            return all(np.array_equal(self.packed[part], other.packed[part]) for part in (0, 1))
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(list(self), dtype=dtype or object)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:5]))
        return f"Ids([{shown}{', ...' if self._count > 5 else ''}], count={self._count})"


def _numbers_below(count: int) -> Packed:
    lengths, digits = [np.zeros(1, np.int64)], []
    for width in range(1, len(str(count)) + 1):
        numbers = np.arange(10 ** (width - 1) if width > 1 else 0, min(count, 10**width), dtype=np.uint32)
        spelled = np.empty((len(numbers), width), np.uint8)
        for place in reversed(range(width)):
            spelled[:, place] = numbers % 10 + ord("0")
            numbers //= 10
        lengths.append(np.full(len(spelled), width))
        digits.append(spelled.ravel())
    return np.cumsum(np.concatenate(lengths)), np.concatenate(digits)
