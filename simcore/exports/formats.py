"""The export formats, by extension."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from simcore.errors import InputError, suggestion
from simcore.exports.csv_export import write_csv, write_tsv
from simcore.exports.graphml import write_graphml
from simcore.exports.matrix_market import write_matrix_market
from simcore.exports.npz import write_npz
from simcore.exports.parquet import write_parquet
from simcore.exports.selected_pairs import ExportJob
from simcore.runtime.atomic_writes import PathLike


@dataclass(frozen=True)
class Format:
    write: Callable[[BinaryIO, ExportJob], int]
    """Returns the number of pairs."""
    text: bool
    one_matrix: bool = False


FORMATS = {
    ".csv": Format(write_csv, text=True),
    ".tsv": Format(write_tsv, text=True),
    ".parquet": Format(write_parquet, text=False),
    ".mtx": Format(write_matrix_market, text=True, one_matrix=True),
    ".npz": Format(write_npz, text=False, one_matrix=True),
    ".graphml": Format(write_graphml, text=True),
}


def format_of(output: PathLike) -> tuple[Format, bool]:
    """The format that a file's name asks for, and whether it is gzipped."""
    name = os.fspath(output).lower()
    gzip = name.endswith(".gz")
    extension = os.path.splitext(name.removesuffix(".gz"))[1]
    if extension not in FORMATS:
        raise InputError(
            f"The name {output} does not tell a format. End it in {', '.join(FORMATS)}; "
            f"text formats may add .gz.{suggestion(extension, FORMATS)}"
        )
    if gzip and not FORMATS[extension].text:
        raise InputError(f"{output}: only text formats are gzipped. End the name in {extension}.")
    return FORMATS[extension], gzip
