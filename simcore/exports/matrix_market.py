"""Matrix Market, with the ids as comments."""

import json
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from simcore.exports.arrow import texts
from simcore.exports.export_job import Job
from simcore.exports.pair_selection import Pairs
from simcore.exports.text import joined, spelled, write_lines, write_pairs


def write_matrix_market(file: BinaryIO, job: Job) -> int:
    (key,) = job.selection.keys
    size = len(job.selection.result.objects)
    numbers = texts(map(str, range(1, size + 1)))

    def render(pairs: Pairs) -> pa.Array:
        sources, targets = numbers.take(pairs.sources), numbers.take(pairs.targets)
        return joined(sources, " ", targets, " ", spelled(pairs.columns[key]), "\n")

    write_lines(file, job, _head(job, key))
    write_lines(file, job, [f"{size} {size} {sum(map(len, job.selection))}"])
    return write_pairs(file, job, numbers, render)


def _head(job: Job, key: str) -> Iterator[str]:
    result = job.selection.result
    yield "%%MatrixMarket matrix coordinate real general"
    yield f"% simcore measure {json.dumps(key)}. The ids of the rows and columns follow."
    for position, text in enumerate(result.objects):
        name = f" {json.dumps(result.names[position])}" if job.with_names and result.names else ""
        missing = "" if result.computed is None or result.computed[position] else " (row not computed)"
        yield f"% {position + 1} {json.dumps(text)}{name}{missing}"
