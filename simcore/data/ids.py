"""`Ids`, the ids of a network's users or objects in their order, which also holds display names.

Inside simcore an object is its position. Ids are text, and are decoded only when someone asks for them.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, take_rows

if TYPE_CHECKING:
    import pyarrow as pa


Packed = tuple[NDArray[np.int64], NDArray[np.uint8]]

# A dict of all texts costs about as much as this many searches without one.
_SEARCHES_BEFORE_INDEX = 30


class Ids(Sequence[str]):
    """Texts in a fixed order, held as UTF-8 bytes and offsets, so that millions cost little."""

    def __init__(self, count: int, packed: Packed | None = None, *, as_text: bool = False) -> None:
        """Without `packed`, the ids are the numbers below `count`, spelled out only on demand.

        `as_text` says that the source typed them as text, so that even "7" is no integer.
        """
        self.as_text = as_text
        self._count = count
        self._packed = packed
        self._searches = 0

    @classmethod
    def of(cls, texts: Iterable[str], *, as_text: bool = False) -> "Ids":
        """Return these texts, in the order given."""
        encoded = [text.encode() for text in texts]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum([len(text) for text in encoded], out=offsets[1:])
        return cls(len(encoded), (offsets, np.frombuffer(b"".join(encoded), np.uint8)), as_text=as_text)

    @property
    def packed(self) -> Packed:
        """Offsets, from 0, and the bytes that they index."""
        if self._packed is None:
            self._packed = _numbers_below(self._count)
        return self._packed

    @cached_property
    def integer_type(self) -> Literal["int64", "uint64"] | None:
        """The integer type that holds all ids, if each is spelled as an integer is and the source did not say text."""
        if self.as_text or self._packed is None:
            return None if self.as_text else "int64"
        offsets, data = self._packed
        lengths = np.diff(offsets)
        if not len(lengths) or lengths.min() < 1 or lengths.max() > 20:
            return None
        signed = data[offsets[:-1]] == ord("-")
        if np.count_nonzero(data - np.uint8(ord("0")) > 9) != np.count_nonzero(signed) or np.any(lengths == signed):
            return None
        if np.any((data[offsets[:-1] + signed] == ord("0")) & (lengths > 1)):
            return None
        long = [int(self[position]) for position in np.flatnonzero(lengths > 18).tolist()]
        if all(-(2**63) <= number < 2**63 for number in long):
            return "int64"
        return "uint64" if max(long) < 2**64 and not signed.any() else None

    def some(self, texts: Iterable[str]) -> "Ids":
        """Return other ids of the same column, which count as text if these do."""
        return Ids.of(texts, as_text=self.integer_type is None)

    def take(self, positions: NDArray[np.int64]) -> "Ids":
        """Return the ids at these positions."""
        offsets, data = self.packed
        taken = take_rows(Csr(offsets, data), positions)
        return Ids(len(positions), (taken.indptr, taken.indices), as_text=self.as_text)

    def to_arrow(self) -> "pa.Array":
        """Return the ids as the source typed them: integers or text."""
        import pyarrow as pa

        buffers = [None, *(pa.py_buffer(np.ascontiguousarray(part)) for part in self.packed)]
        texts = pa.Array.from_buffers(pa.large_string(), self._count, buffers)
        return texts.cast(self.integer_type) if self.integer_type else texts

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each text."""
        return {text: position for position, text in enumerate(self)}

    def find(self, text: str) -> list[int]:
        """Return every position that holds `text`. Display names may repeat; ids do not."""
        if self._searches < _SEARCHES_BEFORE_INDEX:
            self._searches += 1
            return self._scan(text)
        if text in self._repeated:
            return self._repeated[text]
        return [self.positions[text]] if text in self.positions else []

    def _scan(self, text: str) -> list[int]:
        """Search byte by byte, which spares decoding every text for one look-up."""
        offsets, data = self.packed
        wanted = text.encode(errors="surrogatepass")
        positions = np.flatnonzero(np.diff(offsets) == len(wanted))
        for step, byte in reversed(list(enumerate(wanted))):
            if not len(positions := positions[data[offsets[positions] + step] == byte]):
                break
        return positions.tolist()

    @cached_property
    def _repeated(self) -> dict[str, list[int]]:
        """The positions of each text that occurs more than once."""
        last = self.positions
        earlier: dict[str, list[int]] = {}
        for position, text in enumerate(self if len(last) < len(self) else ()):
            if last[text] != position:
                earlier.setdefault(text, []).append(position)
        return {text: [*positions, last[text]] for text, positions in earlier.items()}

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
        """Return each id's UTF-8 bytes."""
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
    """Return the decimal numbers from 0 up to `count`, packed."""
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
