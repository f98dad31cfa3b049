"""The sizes past which an input is refused."""

from simcore.data.network import LARGEST_COUNT
from simcore.errors import InputError

LONGEST_ID = 4096  # bytes
LONGEST_LINE = 2**24  # bytes
_FREE_SIDE, _SIDE_PER_ENTRY, _LONGEST_SIDE = 2**20, 64, 2**28
# Bytes that may be unpacked in any case, and for each packed byte. Real logs pack 5 to 50 times; gzip can reach 1,030.
_PACKING = 2**25, 500
_XML_PACKING = 2**22, 100  # a workbook is far slower to parse
# Likewise for the rows of Parquet files. A real log needs a bit or more for each row, even if it is sorted.
_PARQUET_ROWS = 2**25, 32


def check_count(count: int, what: str) -> None:
    if count > LARGEST_COUNT:
        raise InputError(f"The input has more than {LARGEST_COUNT:,} {what}, the limit. Take a sample of it.")


def check_matrix_size(name: str, shape: tuple[int, ...], entries: int) -> None:
    """Empty rows and columns cost memory too, so a small file must not announce a great many."""
    longest = min(max(_FREE_SIDE, _SIDE_PER_ENTRY * entries), _LONGEST_SIDE)
    if max(shape) > longest or entries > LARGEST_COUNT:
        raise InputError(
            f"{name} has a side of {max(shape):,} and {entries:,} entries. The limits are {LARGEST_COUNT:,} entries, "
            f"and for these a side of {longest:,}. Give its links as an edge list, or take a sample."
        )


def check_unpacked(name: str, packed: int, size: int, is_xml: bool = False) -> None:
    free, most = _XML_PACKING if is_xml else _PACKING
    if size > free + most * packed:
        raise InputError(
            f"{name} unpacks to more than {most} times its size, the limit. "
            "If it really holds links, unpack it first, or save it without compression."
        )


def is_tightly_packed(size: int, rows: int) -> bool:
    """Return whether Parquet data has more rows for each byte than a large input may have."""
    return rows > _PARQUET_ROWS[1] * size


def check_parquet_rows(name: str, size: int, rows: int) -> None:
    """Refuse Parquet data of `size` bytes with too many rows. Repeated values take no room there, but do in memory."""
    free, most = _PARQUET_ROWS
    if rows > free + most * size:
        raise InputError(
            f"{name} has {rows:,} rows or list entries in {size:,} bytes, and the limit is {most} for each byte. "
            "If it really holds links, save it with use_dictionary=False and compression='none', "
            "or pass it to simcore.read as a pyarrow.dataset."
        )
