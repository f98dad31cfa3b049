"""GraphML: a node for each object, and an edge for each pair."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.exports.arrow import texts
from simcore.exports.pairs import Pairs
from simcore.exports.selected_pairs import ExportJob
from simcore.exports.text import joined, spelled, write_lines, write_pairs
from simcore.log import log

# XML has no way at all to write these.
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A node's id must be an NMTOKEN. Other characters are spelled as in SQL/XML, and so is a _ that would start a spelling.
NOT_IN_TOKEN = re.compile(r"_(?=x(?:[0-9A-F]{4}|_$))|[^\w.:-]|[^\x00-\x7f\xc0-\u1fff\u3040-\ud7ff]")
ENTITIES = str.maketrans({sign: f"&#{ord(sign)};" for sign in '&<>"\t\r\n'})


def write_graphml(file: BinaryIO, job: ExportJob) -> int:
    selection, result = job.selection, job.selection.result
    tokens = [NOT_IN_TOKEN.sub(lambda found: f"_x{ord(found[0]):04X}_", text) or "_x_" for text in result.objects]
    # Graph tools look for an attribute called weight.
    weight = {"weight": selection.measures[0]} if len(selection.measures) == 1 else {}
    attributes = {key: key for key in selection.keys} | weight
    tags = {name: "weight" if name in weight else f"e{number}" for number, name in enumerate(attributes)}
    labels = texts(tokens)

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
        _declared("object", "node", "object", "string"),
        _declared("label", "node", "label", "string"),
        _declared("degree", "node", "users", "int"),
        *([] if result.computed is None else [_declared("computed", "node", "computed", "boolean")]),
    ]
    for name, key in attributes.items():
        head.append(_declared(tags[name], "edge", name, "int" if result.dtype(key).kind == "i" else "double"))
    write_lines(file, job, [*head, f'<graph edgedefault="{"undirected" if selection.undirected else "directed"}">'])
    write_lines(file, job, _nodes(job, tokens))
    count = write_pairs(file, job, labels, render)
    write_lines(file, job, ["</graph>", "</graphml>"])
    return count


def _declared(tag: str, owner: str, name: str, kind: str) -> str:
    return f'<key id="{tag}" for="{owner}" attr.name="{name.translate(ENTITIES)}" attr.type="{kind}"/>'


def _nodes(job: ExportJob, tokens: list[str]) -> Iterator[str]:
    result = job.selection.result
    ids = _escaped(result.objects, "ids", job.exact_ids)
    names = ids if result.names is None else _escaped(result.names, "names", job.exact_ids)
    for position, (token, text, name, degree) in enumerate(zip(tokens, ids, names, result.degrees, strict=True)):
        data = f'<data key="object">{text}</data>'
        data += f'<data key="label">{name or text}</data><data key="degree">{degree}</data>'
        if result.computed is not None:
            data += f'<data key="computed">{str(result.computed[position]).lower()}</data>'
        yield f'<node id="{token}">{data}</node>'


def _escaped(values: Ids, kind: str, exact: bool) -> list[str]:
    unfit = [text for text in values if FORBIDDEN.search(text)]
    if unfit and exact:
        raise InputError(
            f"XML cannot hold the control character in {unfit[0]!r}. Drop --exact-ids, or export to .parquet."
        )
    if unfit:
        log.warning("%d of the %s hold control characters, which are spelled out: %r.", len(unfit), kind, unfit[0])
    return [FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text).translate(ENTITIES) for text in values]
