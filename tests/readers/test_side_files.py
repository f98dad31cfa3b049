"""Which files of a folder, a pattern or a zip archive are read, passed over or refused."""

import gzip
import ntpath
import os
from types import SimpleNamespace

import pandas as pd
import pytest

from simcore import InputError, read
from simcore.readers import file_sets
from tests.readers.fuzzing import zipped
from tests.readers.links import links_of
from tests.readers.test_many_files import folder_of

PART = {"user": [1, 2], "item": [3, 4]}
FIRST, SECOND = "user,item\n1,2\n3,4\n", "user,item\n5,6\n"
PARTITION_VALUES = ["shop.md", "index.html", "a.pdf", "_a", ".net", "a.crc", "a_$folder$", "README", "~$a", "._a"]


def zip_of(tmp_path, folder):
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    archive = tmp_path / "log.zip"
    archive.write_bytes(zipped({path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in files}))
    return archive


@pytest.mark.parametrize("pattern", ["", "*", "*/*.parquet", "**", "**/*.parquet"])
@pytest.mark.parametrize("key", ["item", "_item"])
def test_every_partition_is_read_whatever_its_value(tmp_path, key, pattern):
    values = ["plain", *PARTITION_VALUES]
    folder = folder_of(tmp_path, {f"{key}={value}/0.parquet": {"user": [1, 2]} for value in values})
    assert read(folder / pattern).objects == sorted(values)


@pytest.mark.parametrize("value", PARTITION_VALUES)
def test_one_partition_of_a_zip_is_not_taken_for_the_whole(tmp_path, value):
    other = {"user": [7], "item": [8]}
    folder = folder_of(tmp_path, {"site=plain/0.parquet": PART, f"site={value}/0.parquet": other})
    with pytest.raises(InputError, match="unpack them and give the folder"):
        read(zip_of(tmp_path, folder))
    assert read(folder).link_count == 3


@pytest.mark.parametrize("pattern", ["", "**"])
@pytest.mark.parametrize(
    "name", ["citation.txt", "LICENSE", "readme.txt", "_2024.csv", "_2024", "shop.md", "_old/a.csv", "license/a.csv"]
)
def test_a_table_with_the_name_of_a_side_file_stops_the_run(tmp_path, name, pattern):
    folder = folder_of(tmp_path, {"a.csv": FIRST, name: SECOND})
    top = name.split("/")[0]
    with pytest.raises(InputError, match=f"unclear whether to read '{top}.*rename it.*pattern"):
        read(folder / pattern)
    assert read(folder / "a*").link_count == 2
    assert read([folder, folder / name]).link_count == 3
    (folder / top).rename(folder / "part-2.csv")
    assert read(folder / pattern).link_count == 3


@pytest.mark.parametrize("name", [".2024.csv", ".net/a.csv"])
def test_a_hidden_table_stops_the_run(tmp_path, name):
    folder = folder_of(tmp_path, {"a.csv": FIRST, name: SECOND})
    with pytest.raises(InputError, match="unclear whether to read"):
        read(folder)
    assert read(folder / "*.csv").link_count == 2


TABLES = {
    "tabs": b"p1\tp2\np1\tp3\n",
    "spaces": b"# cited citing\n35 1033\n35 103482\n",
    "one link": b"35 1033",
    "words": b"ann tea\nann jam\nbob tea\n",
    "two rows of words": b"user item\nann jam\n",
    "padded commas": b"ann, green tea\nann, jam\nbob, tea\n",
    "sentences": b"p1\tOn the origin of species.\np2\tA theory of everything.\n",
    "lists of numbers": b"1 2 3\n2 3\n4\n5 1 2 3\n",
    "baskets": b"tea,whole milk\njam\ntea,jam,rye bread\n",
    "utf-16": FIRST.encode("utf-16"),
    "gzip": gzip.compress(FIRST.encode(), mtime=0),
    "json lines": b'{"user": 1, "item": 2}\n{"user": 1, "item": 3}\n',
    "parquet": pd.DataFrame(PART).to_parquet(),
}


@pytest.mark.parametrize("kind", TABLES)
def test_labels_are_not_read_in_place_of_the_links(tmp_path, kind):
    folder = folder_of(tmp_path, {"citation.txt": TABLES[kind], "labels.txt": "35,1\n1033,2\n"})
    for source in (folder, zip_of(tmp_path, folder)):
        with pytest.raises(InputError, match=r"citation\.txt"):
            read(source)


@pytest.mark.parametrize("name", ["citation.txt", "license.txt", "_2024.csv"])
def test_the_only_table_is_read_whatever_its_name(tmp_path, name):
    folder = folder_of(tmp_path, {name: FIRST, "README": "The links of our study.\n"})
    for source in (folder, folder / "*", zip_of(tmp_path, folder)):
        assert read(source).link_count == 2
    (folder / "labels.txt").write_text("1,2\n")
    assert read(zip_of(tmp_path, folder), member=name).link_count == 2


def test_a_pattern_can_ask_for_names_with_an_underscore(tmp_path):
    folder = folder_of(tmp_path, {"_2023.csv": FIRST, "_2024.csv": SECOND, "_SUCCESS": ""})
    with pytest.raises(InputError, match=r"'_2023\.csv', '_2024\.csv'"):
        read(folder)
    assert read(folder / "_*").link_count == 3


SIDE_FILES = {
    "README": "Ratings of films, by day.\nCollected in May, by us.\nPlease cite us, thanks.\n",
    "README.txt": "SUMMARY\n=======\n\nThere are 100,000 ratings, one a line:\n\n\tuser,item\n\t1,2\n\nAsk us first.\n",
    "readme.txt": "评分数据，按天保存。\n请引用我们的论文。\n",
    "README.md": "# Data\n\n| File | Rows |\n|---|---|\n| a.csv | 2 |\n| b.csv | 1 |\n",
    "LICENSE": "MIT License\n\nCopyright (c) 2024 Ann\n\nPermission is hereby granted, free of charge, to any\n",
    "readme": "Contains 100,000 ratings",
    "Readme.rst": "Columns: user,item\n",
    "license.txt": "CC BY 4.0\n",
    "CITATION": "@article{ann2024,\n  title={Links},\n  author={Ann},\n  pages={1},\n  year={2024},\n}\n",
    "CITATION.cff": "cff-version: 1.2.0\ntitle: Links\nversion: 1.0\nlicense: MIT\n",
    "index.html": "<!DOCTYPE html><style>a,b{margin:0;top:0}</style>",
    "paper.pdf": "%PDF-1.4\n0 1\n0 2\n",
    "_SUCCESS": '{\n  "committer" : "magic",\n  "files" : 1\n}\n',
    "_committed_12": '{"added":["a.csv"],"removed":[]}',
    "_metadata": PART,
    "_empty.csv": "",
    ".a.csv.crc": b"crc\0",
    ".DS_Store": b"\0\0\0\1Bud1",
    ".gitattributes": "*.a lfs\n*.b lfs\n*.c lfs\n",
    ".git/packed-refs": "1a 2b\n3c 4d\n",
    ".~lock.a.csv#": ",ann,host,01.01.2024 10:00,file:///home/ann;",
    "~$a.xlsx": b"\3ann",
    "._day=1": b"\0\5\26\7",
    "__MACOSX/log/._a.csv": b"\0\5\26\7",
    "day=1_$folder$": "",
    "Thumbs.db": b"\xd0\xcf\x11\xe0",
}


@pytest.mark.parametrize("name", SIDE_FILES)
def test_prose_and_bookkeeping_are_passed_over_in_silence(tmp_path, caplog, name):
    folder = folder_of(tmp_path, {"a.csv": FIRST, name: SIDE_FILES[name]})
    for source in (folder, folder / "**", zip_of(tmp_path, folder)):
        assert read(source).link_count == 2
    assert "left out" not in caplog.text


@pytest.mark.parametrize("name", ["_temporary/0/copy.csv", ".ipynb_checkpoints/copy.csv"])
def test_a_working_copy_is_named_and_left_out(tmp_path, caplog, name):
    folder = folder_of(tmp_path, {"a.csv": FIRST, name: SECOND})
    for source in (folder, zip_of(tmp_path, folder)):
        caplog.clear()
        assert read(source).link_count == 2
        assert "copy.csv" in caplog.text
    assert read(tmp_path / "l*" / name).link_count == 1


def test_a_table_beside_a_10x_matrix_is_named(tmp_path, caplog):
    matrix = "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 5\n"
    files = {"matrix.mtx": matrix, "genes.tsv": "g\tG\n", "barcodes.tsv": "c\n", "links.csv": FIRST}
    assert links_of(read(folder_of(tmp_path, files))) == {("g", "c"): 5}
    assert "left out 'links.csv'." in caplog.text


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), (".hoodie/0.commit", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_no_way_into_a_logged_table_reads_its_deleted_rows(tmp_path, monkeypatch, log, kind):
    names = ["a.parquet", "day=1/b.parquet", "2024/01/c.parquet"]
    table = folder_of(tmp_path, {log: "{}", "notes/links.csv": FIRST} | dict.fromkeys(names, PART))
    paths = [table / name for name in names]
    patterns = [table / "*.parquet", table / "*" / "*.parquet", tmp_path / "**" / "*.parquet"]
    monkeypatch.chdir(table / "2024")
    for source in (table, table / "day=1", "01", ".", paths, *paths, *patterns, zip_of(tmp_path, table)):
        with pytest.raises(InputError, match=f"is an? {kind} table"):
            read(source)
    assert read(table / "notes").link_count == 2
    pd.DataFrame(PART).to_parquet(tmp_path / "current.parquet")
    assert read(tmp_path / "current.parquet").link_count == 2


def simulate_windows(monkeypatch, matches=()):
    """Give the module Windows' rules for paths, and let every pattern find these matches."""
    windows = SimpleNamespace(**{**vars(os), "path": ntpath, "sep": "\\", "altsep": "/"})
    monkeypatch.setattr(file_sets, "os", windows)
    monkeypatch.setattr(file_sets, "glob", SimpleNamespace(glob=lambda pattern, recursive: matches))


@pytest.mark.parametrize("other", [r"Y:\old\day=2\a.csv", "Y:/old/day=2/a.csv", r"\\?\Y:\old\day=2\a.csv"])
def test_inputs_on_two_drives(monkeypatch, other):
    simulate_windows(monkeypatch)
    files = file_sets.find_file_set([r"X:\new\day=1\a.csv", other])
    assert [files.partition(path) for path in files.paths] == [{"day": "1"}, {"day": "2"}]
    assert len({files.relative_name(path) for path in files.paths}) == 2


@pytest.mark.parametrize("start", ["X:\\_logs\\", "X:/_logs/", "X:\\_logs/", "\\\\?\\X:\\_logs\\"])
@pytest.mark.parametrize("pattern", ["*\\*", "*/*", "day=?/*"])
def test_windows_patterns_with_either_separator(monkeypatch, start, pattern):
    parts = [rf"{start}day=1\a.csv", rf"{start}day=2\a.csv"]
    simulate_windows(monkeypatch, [*parts, rf"{start}day=1\_SUCCESS", rf"{start}day=1\a.csv.crc"])
    files = file_sets.find_file_set([start + pattern])
    assert files.paths == parts
    assert [files.partition(path) for path in parts] == [{"day": "1"}, {"day": "2"}]
