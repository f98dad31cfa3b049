"""The formats of `export`: CSV and TSV, Parquet, GraphML, Matrix Market and SciPy's .npz.

A writer takes an open file and an `ExportJob`, streams the job's pairs, and returns their number. A new format is a
writer and a line in FORMATS, at the end of this file.
"""

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from simcore.data.arrow import to_arrow_texts
from simcore.data.ids import Ids
from simcore.errors import InputError, suggest_nearest
from simcore.exports.pairs import ExportJob, PairBatch
from simcore.exports.text import (
    column_to_arrow,
    concatenate_texts,
    format_csv_cells,
    format_numbers,
    join_cells,
    quote_cell,
    split_batches,
    write_lines,
    write_pairs,
)
from simcore.log import log
from simcore.runtime.outputs import PathLike
from simcore.store.schema import index_dtype


def write_delimited(file: BinaryIO, job: ExportJob, separator: str) -> int:
    """Write a line for each pair, as CSV or TSV."""
    result = job.pairs.result
    headings = ["source", "target"]
    labels = [format_csv_cells(result.objects, "ids", job.exact_ids)]
    if job.with_names and result.names:
        headings += ["source_name", "target_name"]
        labels.append(format_csv_cells(result.names, "names", job.exact_ids))
    write_lines(file, job, [separator.join(map(quote_cell, headings + job.pairs.keys))])

    def render(pairs: PairBatch) -> pa.Array:
        cells = [texts.take(ends) for texts in labels for ends in (pairs.sources, pairs.targets)]
        return join_cells([*cells, *map(format_numbers, pairs.columns.values())], separator)

    return write_pairs(file, job, concatenate_texts(*labels), render)


ROW_GROUP_BYTES = 32 << 20
DICTIONARY_BYTES = 1 << 20


def write_parquet(file: BinaryIO, job: ExportJob) -> int:
    """Write a row for each pair, with the result's provenance in the file's metadata."""
    result = job.pairs.result
    labels = {"": to_arrow_texts(result.objects)}
    if job.with_names and result.names:
        labels["_name"] = to_arrow_texts(result.names)
    text_columns = [end + suffix for suffix in labels for end in ("source", "target")]
    # Positions in the labels spare hashing every cell, but each row group then repeats all the labels.
    few_labels = all(each.nbytes <= DICTIONARY_BYTES for each in labels.values())
    kind = pa.dictionary(pa.int32(), pa.string()) if few_labels else pa.large_string()
    fields = [(name, kind) for name in text_columns]
    schema = pa.schema(fields + [(key, pa.from_numpy_dtype(dtype)) for key, dtype in job.pairs.dtypes.items()])

    def cells(texts: pa.Array, positions: NDArray[Any]) -> pa.Array:
        if few_labels:
            return pa.DictionaryArray.from_arrays(positions.astype(np.int32), texts, safe=False)
        return texts.take(positions)

    count = group_bytes = 0
    group = []
    options = {"use_dictionary": text_columns, "write_statistics": ["source", *job.pairs.keys]}
    with pq.ParquetWriter(file, schema, store_schema=False, **options) as writer:  # so they read back as plain text
        writer.add_key_value_metadata({"simcore": json.dumps(result.provenance)})
        sources = [each.cast(pa.string()) if few_labels else each for each in labels.values()]
        for pairs in split_batches(job.pairs, concatenate_texts(*labels.values())):
            label_columns = [cells(each, ends) for each in sources for ends in (pairs.sources, pairs.targets)]
            values = [column_to_arrow(column) for column in pairs.columns.values()]
            group.append(pa.record_batch([*label_columns, *values], schema=schema))
            group_bytes += sum((each.indices if few_labels else each).nbytes for each in label_columns)
            group_bytes += sum(each.nbytes for each in values)
            count += len(pairs)
            if group_bytes >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group), row_group_size=count)
                group, group_bytes = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group), row_group_size=count)
    return count


# XML has no way at all to write these.
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A node's id must be an NMTOKEN. Other characters are spelled as in SQL/XML, and so is a _ that would start a spelling.
NOT_IN_TOKEN = re.compile(r"_(?=x(?:[0-9A-F]{4}|_$))|[^\w.:-]|[^\x00-\x7f\xc0-\u1fff\u3040-\ud7ff]")
ENTITIES = str.maketrans({sign: f"&#{ord(sign)};" for sign in '&<>"\t\r\n'})


def write_graphml(file: BinaryIO, job: ExportJob) -> int:
    """Write a node for each object, and an edge for each pair."""
    selection, result = job.pairs, job.pairs.result
    tokens = [NOT_IN_TOKEN.sub(lambda found: f"_x{ord(found[0]):04X}_", text) or "_x_" for text in result.objects]
    # Graph tools look for an attribute called weight.
    weight = {"weight": selection.measures[0]} if len(selection.measures) == 1 else {}
    attributes = {key: key for key in selection.keys} | weight
    tags = {name: "weight" if name in weight else f"e{number}" for number, name in enumerate(attributes)}
    labels = to_arrow_texts(tokens)

    def render(pairs: PairBatch) -> pa.Array:
        digits = {key: format_numbers(column) for key, column in pairs.columns.items()}
        data = [
            concatenate_texts(f'<data key="{tags[name]}">', digits[key], "</data>", nulls="emit_null")
            for name, key in attributes.items()
        ]
        sources, targets = labels.take(pairs.sources), labels.take(pairs.targets)
        return concatenate_texts('<edge source="', sources, '" target="', targets, '">', *data, "</edge>\n")

    head = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        _declare_attribute("object", "node", "object", "string"),
        _declare_attribute("label", "node", "label", "string"),
        _declare_attribute("degree", "node", "users", "int"),
    ]
    if result.computed is not None:
        head.append(_declare_attribute("computed", "node", "computed", "boolean"))
    for name, key in attributes.items():
        head.append(_declare_attribute(tags[name], "edge", name, "int" if result.dtype(key).kind == "i" else "double"))
    direction = "undirected" if selection.undirected else "directed"
    write_lines(file, job, [*head, f'<graph edgedefault="{direction}">'])
    write_lines(file, job, [f"<desc>{selection.caption}</desc>"] if selection.caption else [])
    write_lines(file, job, _make_node_lines(job, tokens))
    count = write_pairs(file, job, labels, render)
    write_lines(file, job, ["</graph>", "</graphml>"])
    return count


def _declare_attribute(tag: str, owner: str, name: str, kind: str) -> str:
    return f'<key id="{tag}" for="{owner}" attr.name="{name.translate(ENTITIES)}" attr.type="{kind}"/>'


def _make_node_lines(job: ExportJob, tokens: list[str]) -> Iterator[str]:
    result = job.pairs.result
    ids = _escape_for_xml(result.objects, "ids", job.exact_ids)
    names = ids if result.names is None else _escape_for_xml(result.names, "names", job.exact_ids)
    for position, (token, text, name, degree) in enumerate(zip(tokens, ids, names, result.degrees, strict=True)):
        data = f'<data key="object">{text}</data>'
        data += f'<data key="label">{name or text}</data><data key="degree">{degree}</data>'
        if result.computed is not None:
            data += f'<data key="computed">{str(result.computed[position]).lower()}</data>'
        yield f'<node id="{token}">{data}</node>'


def _escape_for_xml(values: Ids, kind: str, exact: bool) -> list[str]:
    unfit = [text for text in values if FORBIDDEN.search(text)]
    if unfit and exact:
        raise InputError(
            f"XML cannot hold the control character in {unfit[0]!r}. Drop --exact-ids, or export to .parquet."
        )
    if unfit:
        log.warning("%d of the %s hold control characters, which are spelled out: %r.", len(unfit), kind, unfit[0])
    return [spell_out_controls(text).translate(ENTITIES) for text in values]


def spell_out_controls(text: str) -> str:
    """Return the text with escapes in place of the characters that XML cannot hold."""
    return FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def write_matrix_market(file: BinaryIO, job: ExportJob) -> int:
    """Write one matrix in coordinate form, with the ids as comments."""
    (key,) = job.pairs.keys
    size = len(job.pairs.result.objects)
    numbers = to_arrow_texts(map(str, range(1, size + 1)))

    def render(pairs: PairBatch) -> pa.Array:
        sources, targets = numbers.take(pairs.sources), numbers.take(pairs.targets)
        if job.pairs.undirected:  # the format wants the lower triangle
            sources, targets = targets, sources
        return concatenate_texts(sources, " ", targets, " ", format_numbers(pairs.columns[key]), "\n")

    write_lines(file, job, _make_matrix_market_head(job, key))
    write_lines(file, job, [f"{size} {size} {sum(map(len, job.pairs))}"])
    return write_pairs(file, job, numbers, render)


def _make_matrix_market_head(job: ExportJob, key: str) -> Iterator[str]:
    result = job.pairs.result
    yield f"%%MatrixMarket matrix coordinate real {'symmetric' if job.pairs.undirected else 'general'}"
    yield f"% simcore measure {json.dumps(key)}. The ids of the rows and columns follow."
    for position, text in enumerate(result.objects):
        name = f" {json.dumps(result.names[position])}" if job.with_names and result.names else ""
        missing = "" if result.computed is None or result.computed[position] else " (row not computed)"
        yield f"% {position + 1} {json.dumps(text)}{name}{missing}"


TEXT_BYTES_AT_ONCE = 8 << 20


def write_npz(file: BinaryIO, job: ExportJob) -> int:
    """Write one matrix as `scipy.sparse.load_npz` reads it, with the ids beside it.

    A zip file takes one member at a time, so the pairs are walked once for each of the three arrays.
    """
    selection, result = job.pairs, job.pairs.result
    ((key, dtype),) = selection.dtypes.items()
    size = len(result.objects)
    lengths = np.zeros(size + 1, np.int64)
    for pairs in selection:
        np.add.at(lengths, pairs.sources + 1, 1)
    count = int(lengths.sum())
    offsets = index_dtype(count)
    whole: dict[str, ArrayLike | None] = {
        "format": b"csr",
        "_is_array": True,
        "shape": (size, size),
        "indptr": np.cumsum(lengths, dtype=offsets),
        "computed": result.computed,
        "candidate": result.candidates,
    }
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in whole.items():
            if values is not None:
                array = np.asarray(values)
                _add_array(archive, name, array.dtype, array.shape, [array])
        _add_array(archive, "indices", offsets, (count,), (pairs.targets for pairs in selection))
        _add_array(archive, "data", dtype, (count,), (pairs.columns[key].values for pairs in selection))
        _add_texts(archive, "ids", result.objects)
        if job.with_names and result.names:
            _add_texts(archive, "names", result.names)
    return count


def _add_texts(archive: zipfile.ZipFile, name: str, texts: Ids) -> None:
    dtype = np.dtype(f"U{max(map(len, texts), default=0) or 1}")
    step = max(1, TEXT_BYTES_AT_ONCE // dtype.itemsize)
    pieces = (np.array(texts[start : start + step], dtype) for start in range(0, len(texts), step))
    _add_array(archive, name, dtype, (len(texts),), pieces)


def _add_array(
    archive: zipfile.ZipFile,
    name: str,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    pieces: Iterable[NDArray[Any]],
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for piece in pieces:
            member.write(piece.astype(dtype, copy=False).tobytes())


class Format(NamedTuple):
    """One format of `export`."""

    write: Callable[[BinaryIO, ExportJob], int]
    text: bool
    """Whether it can be gzipped. Its writer must then write through `write_lines` and `write_pairs`."""
    one_matrix: bool = False
    """Whether it holds a single measure, without statistics."""


FORMATS = {
    ".csv": Format(partial(write_delimited, separator=","), text=True),
    ".tsv": Format(partial(write_delimited, separator="\t"), text=True),
    ".parquet": Format(write_parquet, text=False),
    ".mtx": Format(write_matrix_market, text=True, one_matrix=True),
    ".npz": Format(write_npz, text=False, one_matrix=True),
    ".graphml": Format(write_graphml, text=True),
}


def choose_format(output: PathLike) -> tuple[Format, bool]:
    """Return the format that a file's name asks for, and whether it is gzipped."""
    name = os.fspath(output).lower()
    gzip = name.endswith(".gz")
    extension = os.path.splitext(name.removesuffix(".gz"))[1]
    if extension not in FORMATS:
        raise InputError(
            f"The name {output} does not tell a format. End it in {', '.join(FORMATS)}; "
            f"text formats may add .gz.{suggest_nearest(extension, FORMATS)}"
        )
    if gzip and not FORMATS[extension].text:
        raise InputError(f"{output}: only text formats are gzipped. End the name in {extension}.")
    return FORMATS[extension], gzip
