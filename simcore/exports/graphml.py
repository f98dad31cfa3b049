"""GraphML: a node for each object, and a directed edge for each pair."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.exports.arrow import texts
from simcore.exports.export_job import Job
from simcore.exports.pair_selection import Pairs
from simcore.exports.text import joined, spelled, write_lines, write_pairs
from simcore.log import log

# XML has no way at all to write these.
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
ENTITIES = str.maketrans({sign: f"&#{ord(sign)};" for sign in '&<>"\t\r\n'})


def write_graphml(file: BinaryIO, job: Job) -> int:
    selection, result = job.selection, job.selection.result
    ids = _escaped(result.objects, "ids", job.exact_ids)
    if len(set(ids)) < len(ids):
        raise InputError("Two ids differ only in characters that XML cannot hold. Export to .csv or .parquet.")
    # Graph tools look for an attribute called weight.
    weight = {"weight": selection.measures[0]} if len(selection.measures) == 1 else {}
    attributes = {key: key for key in selection.keys} | weight
    tags = {name: "weight" if name in weight else f"e{number}" for number, name in enumerate(attributes)}
    labels = texts(ids)

    def render(pairs: Pairs) -> pa.Array:
        digits = {key: spelled(column) for key, column in pairs.columns.items()}
        data = [
            joined(f'<data key="{tags[name]}">', digits[key], "</data>", nulls="emit_null")
            for name, key in attributes.items()
        ]
        sources, targets = labels.take(pairs.sources), labels.take(pairs.targets)
        return joined('<edge source="', sources, '" target="', targets, '">', *data, "</edge>\n")

    head = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        _declared("label", "node", "label", "string"),
        _declared("degree", "node", "users", "int"),
        *([] if result.computed is None else [_declared("computed", "node", "computed", "boolean")]),
    ]
    for name, key in attributes.items():
        head.append(_declared(tags[name], "edge", name, "int" if result.dtype(key).kind == "i" else "double"))
    write_lines(file, job, [*head, '<graph edgedefault="directed">'])
    write_lines(file, job, _nodes(job, ids))
    count = write_pairs(file, job, labels, render)
    write_lines(file, job, ["</graph>", "</graphml>"])
    return count


def _declared(tag: str, owner: str, name: str, kind: str) -> str:
    return f'<key id="{tag}" for="{owner}" attr.name="{name.translate(ENTITIES)}" attr.type="{kind}"/>'


def _nodes(job: Job, ids: list[str]) -> Iterator[str]:
    result = job.selection.result
    names = ids if result.names is None else _escaped(result.names, "names", job.exact_ids)
    for position, (text, name, degree) in enumerate(zip(ids, names, result.degrees, strict=True)):
        data = f'<data key="label">{name or text}</data><data key="degree">{degree}</data>'
        if result.computed is not None:
            data += f'<data key="computed">{str(result.computed[position]).lower()}</data>'
        yield f'<node id="{text}">{data}</node>'


def _escaped(values: Ids, kind: str, exact: bool) -> list[str]:
    unfit = [text for text in values if FORBIDDEN.search(text)]
    if unfit and exact:
        raise InputError(
            f"XML cannot hold the control character in {unfit[0]!r}. Drop --exact-ids, or export to .parquet."
        )
    if unfit:
        log.warning("%d of the %s hold control characters, which are spelled out: %r.", len(unfit), kind, unfit[0])
    return [FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text).translate(ENTITIES) for text in values]
