"""A small input takes little memory: unused columns cost nothing, and endless repeats are refused."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from simcore import InputError, read
from tests.processes import python
from tests.readers.links import links_of

UNUSED = {
    "map": lambda n: {"props": {f"sku{n}": 1}},
    "list of maps": lambda n: {"events": [{"props": {f"sku{n}": 1}}]},
    "few keys in many orders": lambda n: {"props": {f"a{n % 19}": {f"a{n % 23}": {f"a{n % 29}": 1}}}},
    "map below the head": lambda n: {"props": {f"sku{n}": 1} if n > 1200 else None},
    "map or text": lambda n: {"props": {f"sku{n}": 1} if n % 2 else "none"},
    "own keys": lambda n: {f"sku{n}": 1},
}


def make_records(kind, count):
    return [{"user": n, "item": f"i{n % 7}", **UNUSED[kind](n)} for n in range(count)]


def as_json_lines(records, ending="\n"):
    return "".join(json.dumps(record) + ending for record in records)


def test_unused_keys_take_no_memory(tmp_path):
    for kind in UNUSED:
        (tmp_path / kind).write_text(as_json_lines(make_records(kind, 6000)))
    deep = json.loads("[" * 500 + "]" * 500)
    (tmp_path / "deep list").write_text(
        as_json_lines([*make_records("map", 5999), {"user": -1, "item": "i1", "x": deep}])
    )
    code = """
import json, pathlib, sys, pandas, pyarrow, simcore
for path in pathlib.Path(sys.argv[1]).iterdir():
    records = list(map(json.loads, path.read_text().splitlines()))
    frames = [] if path.name == "own keys" else [pandas.DataFrame(records)]
    for source in (path, records, *frames):
        assert simcore.read(source).link_count == 6000
print(pyarrow.default_memory_pool().max_memory())
"""
    assert int(python(code, tmp_path).stdout) < 50 * 2**20  # a column for each key would take 288 MB


@pytest.mark.parametrize("block", [2**14, 2**22])
@pytest.mark.parametrize("kind", UNUSED)
def test_keys_with_a_role_are_found_among_unused_ones(read_text, monkeypatch, kind, block):
    monkeypatch.setattr("simcore.readers.streams.BLOCK_BYTES", block)
    records = make_records(kind, 1500)
    records[-1]["stars"] = 4
    if block < 2**22:
        with pytest.raises(InputError, match="'stars' only appears after"):
            read_text(as_json_lines(records))
        records.reverse()
    links = links_of(read_text(as_json_lines(records)))
    assert links == {(str(record["user"]), record["item"]): record.get("stars") for record in records}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    "late", [{"props": {"rating": 1}}, {"note": '", "rating": 1, "{'}, {"é\\\ud800": [{"time": 1}]}]
)
def test_a_nested_or_quoted_key_is_no_late_column(read_text, monkeypatch, late, ending):
    monkeypatch.setattr("simcore.readers.streams.BLOCK_BYTES", 200)
    records = [*make_records("map", 20), {"user": 99, "item": "i1", **late}]
    assert read_text(as_json_lines(records, ending)).link_count == 21
    assert read_text(as_json_lines(records[::-1], ending)).link_count == 21
    with pytest.raises(InputError, match="too late"):
        read_text(as_json_lines([*records, records[-1] | {"rating": 1}], ending))


def test_any_of_many_keys_can_be_named_or_be_a_column_of_a_table(read_text):
    records = make_records("own keys", 400)
    for network in (read(records, rating="sku399"), read_text(as_json_lines(records), rating="sku399")):
        assert links_of(network)["399", "i0"] == 1
    table = as_json_lines({"user": f"u{n}", f"sku{n}": 1} for n in range(400))
    assert read_text(table, format="table").link_count == 400


def test_a_column_of_objects_takes_no_role(read_text):
    records = make_records("map", 3)
    for source in (records, pd.DataFrame(records)):
        with pytest.raises(InputError, match="one number or text a cell"):
            read(source, object="props")
    with pytest.raises(InputError, match="one number or text a cell"):
        read_text(as_json_lines(records), object="props")


def test_json_lines_do_not_import_pandas(saved):
    code = "import sys, simcore; simcore.read(sys.argv[1]); print('pandas' in sys.modules)"
    assert python(code, saved(as_json_lines(make_records("map", 3)))).stdout.strip() == "False"


def write_constant_rows(path, rows, groups):
    table = pa.table({"user": np.ones(rows, np.int8), "item": np.ones(rows, np.int8)})
    with pq.ParquetWriter(path, table.schema) as writer:
        for _ in range(groups):
            writer.write_table(table)


@pytest.mark.parametrize("parts", [1, 50])
def test_parquet_with_a_vast_number_of_constant_rows_is_refused_unread(tmp_path, monkeypatch, parts):
    for part in range(parts):
        write_constant_rows(tmp_path / f"{part}.parquet", 10**6, 50 // parts)
    monkeypatch.setattr("simcore.readers.arrow_tables.ParquetTable.batches", None)
    with pytest.raises(InputError, match="50,000,000 rows"):
        read(tmp_path)


@pytest.mark.parametrize("items", [[1] * 10**5, [[1] * 10**5]], ids=["rows", "list"])
def test_the_remedies_for_too_many_parquet_rows(tmp_path, monkeypatch, items):
    monkeypatch.setattr("simcore.readers.arrow_tables._PARQUET_ROWS", (0, 32))
    table = pa.table({"user": [1] * len(items), "item": items})
    pq.write_table(table, path := tmp_path / "links.parquet")
    with pytest.raises(InputError, match=r"use_dictionary=False and compression='none'.*pyarrow\.dataset"):
        read(path)
    assert read(pyarrow.dataset.dataset(path)).link_count == 1
    pq.write_table(table, path, use_dictionary=False, compression="none")
    assert read(path).link_count == 1


def test_a_sorted_log_packed_as_tightly_as_parquet_can_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("simcore.readers.arrow_tables._PARQUET_ROWS", (0, 32))
    users, items = np.nonzero(np.random.default_rng(0).random((500, 400)) < 0.9)
    packing = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED", "compression": "zstd"}
    pq.write_table(pa.table({"user": users, "item": items}), tmp_path / "log", **packing)
    assert read(tmp_path / "log").link_count == len(users)
