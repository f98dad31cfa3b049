"""Matrix Market, with the ids as comments."""

import json
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from simcore.exports.arrow import texts
from simcore.exports.pairs import Pairs
from simcore.exports.selected_pairs import ExportJob
from simcore.exports.text import joined, spelled, write_lines, write_pairs


def write_matrix_market(file: BinaryIO, job: ExportJob) -> int:
    (key,) = job.selection.keys
    size = len(job.selection.result.objects)
    numbers = texts(map(str, range(1, size + 1)))

    def render(pairs: Pairs) -> pa.Array:
        sources, targets = numbers.take(pairs.sources), numbers.take(pairs.targets)
        if job.selection.undirected:  # the format wants the lower triangle
            sources, targets = targets, sources
        return joined(sources, " ", targets, " ", spelled(pairs.columns[key]), "\n")

    write_lines(file, job, _head(job, key))
    write_lines(file, job, [f"{size} {size} {sum(map(len, job.selection))}"])
    return write_pairs(file, job, numbers, render)


def _head(job: ExportJob, key: str) -> Iterator[str]:
    result = job.selection.result
    yield f"%%MatrixMarket matrix coordinate real {'symmetric' if job.selection.undirected else 'general'}"
    yield f"% simcore measure {json.dumps(key)}. The ids of the rows and columns follow."
    for position, text in enumerate(result.objects):
        name = f" {json.dumps(result.names[position])}" if job.with_names and result.names else ""
        missing = "" if result.computed is None or result.computed[position] else " (row not computed)"
        yield f"% {position + 1} {json.dumps(text)}{name}{missing}"
