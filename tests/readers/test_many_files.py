import bz2
import gzip
import io
import json
import lzma
import tarfile

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from simcore import InputError, read
from simcore.readers.inputs import list_input_files
from tests.readers.fuzzing import zipped
from tests.readers.links import links_of

FRAME = pd.DataFrame(
    [
        (user, f"0{(user * item) % 11}", 1.5 + item, f"2024-01-0{item + 1}")
        for user in range(1, 11)
        for item in range(4)
    ],
    columns=["user", "item", "rating", "day"],
)
WHOLE = read(FRAME)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False, sep=";"),
    "txt": lambda frame, path: frame.to_csv(path, index=False, header=False, sep="\t"),
    "tsv": lambda frame, path: path.write_text(f"# made for {path.name}\n" + frame.to_csv(index=False, sep="\t")),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: path.write_text("".join(f"{json.dumps(row)}\n" for row in frame.to_dict("records"))),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def is_whole(network):
    return network.fingerprint == WHOLE.fingerprint and network.times.tolist() == WHOLE.times.tolist()


def folder_of(tmp_path, files):
    for name, content in files.items():
        path = tmp_path / "log" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "log"


@pytest.mark.parametrize("kind", WRITERS)
def test_parts_are_one_table_however_they_are_named(tmp_path, kind):
    folder = folder_of(
        tmp_path, {"_SUCCESS": "", "README.md": "Logs, by day", f".part-0.{kind}.crc": b"crc\0", "_temporary/0": "x,y"}
    )
    paths = [folder / f"part-{n}.{kind}" for n in range(4)]
    for path, rows in zip(paths, (FRAME[:0], FRAME[:1], FRAME[1:30], FRAME[30:]), strict=True):
        WRITERS[kind](rows, path)
    for source in (folder, folder / "*", f"{tmp_path}/**/part-?.{kind}", paths, [folder, str(paths[1])]):
        network = read(source, duplicates="error")
        assert is_whole(network)
        assert network.source["files"] == 4
        assert list_input_files(source) == list(map(str, paths))


@pytest.mark.parametrize("key", ["day", "user", "item"])
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partition_folders_are_columns(tmp_path, kind, key):
    table = pa.Table.from_pandas(FRAME)
    pyarrow.dataset.write_dataset(table, tmp_path, format=kind, partitioning=[key], partitioning_flavor="hive")
    assert is_whole(read(tmp_path))
    assert is_whole(read(tmp_path / f"{key}=*" / f"*.{kind}"))
    assert read(tmp_path).users.integer_type == "int64"


def test_a_pyarrow_dataset(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["day"])
    dataset = pyarrow.dataset.dataset(tmp_path, partitioning="hive")
    assert is_whole(read(dataset))
    assert list_input_files(dataset) == dataset.files
    assert is_whole(read(pyarrow.dataset.dataset(pa.Table.from_pandas(FRAME))))
    assert read(dataset.filter(pyarrow.dataset.field("user") == 1)).users == ["1"]
    FRAME[["user", "item"]].to_parquet(tmp_path / "day=2024-01-04" / "z.parquet")
    with pytest.raises(InputError, match="disagree"):
        read(pyarrow.dataset.dataset(tmp_path, partitioning="hive"))


def test_typed_parts_are_matched_by_name(tmp_path):
    folder = folder_of(tmp_path, {"a": {"user": [1], "item": [2]}, "b": {"item": [3.0], "user": [4]}})
    assert set(links_of(read(folder))) == {("1", "2"), ("4", "3")}


def test_blank_parts_are_passed_over(tmp_path):
    assert read(folder_of(tmp_path, {"a": "user,item\n1,2\n", "b": "\n", "c": gzip.compress(b"")})).link_count == 1


def test_users_in_folders_need_a_header(tmp_path):
    with pytest.raises(InputError, match="no header"):
        read(folder_of(tmp_path, {"user=1/a": "2,5\n4,3\n", "user=2/a": "3,1\n"}))


@pytest.mark.parametrize("cut", [1, 20, 39])
def test_parquet_files_joined_end_to_end_are_refused(read_text, cut):
    with pytest.raises(InputError, match="damaged"):
        read_text(FRAME[:cut].to_parquet(index=False) + FRAME[cut:].to_parquet(index=False))


def test_baskets_are_numbered_through_the_parts(tmp_path):
    folder = folder_of(tmp_path, {"a": "tea\n", "b": "tea,jam\nmilk,jam\n"})
    assert read(folder, format="baskets").user_degrees.tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("user,item\n1,2\n3,4\n", "item,user\n5,6\n", "disagree: b starts with 'item, user'"),
        ("user,item\n1,2\n3,4\n", "5,6\n", "disagree"),
        ("user,item\n1,2\n3,4\n", "user;item\n5;6\n", "disagree"),
        ("user,item\n1,2\n3,4\n", "user,item,rating\n5,6,7\n", "disagree"),
        ("# user,item\n1,2\n3,4\n", "# item,user\n5,6\n", "disagree"),
        ("1,2\n3,4\n" * 9, "drug,protein\n5,6\n", "b, line 1: .* may be a header"),
        ("drug,protein\nx,y\n", "drug,protein\nv,w\n", "may be a header"),
        ("1,2\n3,4\n", "5,6,7\n", "b, line 1: .* 3 cells"),
        ("user,item,rating\n1,2,3\n4,5,6\n7,8,9\n", "user,item,rating\n1,3,1\n1,4,x\n", "b, line 3: "),
        ({"user": [1], "item": [2]}, "user,item\n1,2\n", "another kind"),
        ({"user": [1], "item": [2]}, {"user": [1], "item": [2], "rating": [3]}, "disagree"),
        ({"user": [1], "item": [2]}, {"user": [1], "product": [2]}, "disagree"),
        ({"user": [1], "item": [7]}, {"user": [1], "item": ["007"]}, "disagree"),
        ('{"user": 1, "item": 2}\n', '{"user": 1, "product": 2}\n', "disagree"),
        ("user,item\n1,2\n", b"\x89HDF", "pattern"),
        ("", "", "empty"),
    ],
)
def test_parts_that_disagree_are_refused(tmp_path, first, second, message):
    with pytest.raises(InputError, match=message):
        read(folder_of(tmp_path, {"a": first, "b": second}))


def test_folders_that_cannot_be_read(tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        read(tmp_path)
    with pytest.raises(InputError, match="no path"):
        read("")
    with pytest.raises(InputError, match="No file matches"):
        read(tmp_path / "*.csv")
    folder = folder_of(tmp_path, {"a[1].csv": "1,2\n", "_delta_log/0.json": "{}"})
    with pytest.raises(InputError, match="Delta Lake"):
        read(folder)
    with pytest.raises(InputError, match="does not exist"):
        read([folder / "a[1].csv", folder / "b.csv"])
    assert read(folder / "a[1].csv").link_count == 1


PACKERS = [
    gzip.compress,
    lambda data: bz2.compress(data, 1),
    lzma.compress,
    lambda data: pa.compress(data, "zstd", True),
]


@pytest.mark.parametrize("pack", PACKERS)
def test_packed_streams_joined_end_to_end_are_read_whole_or_refused(read_text, pack):
    first, second = pack(b"user,item\n1,2\n"), pack(b"3,4\n")
    assert read_text(pack(b"") + first + second).link_count == 2
    for rest in (second[:-3], b"?" + second[1:]):
        with pytest.raises(InputError, match="damaged"):
            read_text(first + rest)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_zip_that_holds_one_table(tmp_path, read_text, kind):
    WRITERS[kind](FRAME, path := tmp_path / f"links.{kind}")
    members = {"d/": b"", "d/README.txt": b"Read me", "__MACOSX/d/._x": b"\0", f"d/{path.name}": path.read_bytes()}
    assert is_whole(read_text(zipped(members)))
    several = zipped(members | {"d/tags.csv": b"1,2\n"})
    with pytest.raises(InputError, match=r"tags\.csv.*member"):
        read_text(several)
    assert is_whole(read_text(several, member=path.name))
    assert read_text(several, member="d/tags.csv").link_count == 1


def test_archives_that_are_refused(read_text):
    one = zipped({"a.csv": b"1,2\n"})
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    for content, options, message in [
        (one, {"member": "b.csv"}, "Did you mean 'a.csv'"),
        (one + one, {}, "joined end to end"),
        (one[:-5], {}, "damaged"),
        (zipped({}), {}, "holds nothing"),
        (zipped({"a.zip": one}), {}, "zip archive, where a table is needed"),
        (tar.getvalue(), {}, "tar archive"),
        ("1,2\n", {"member": "a.csv"}, "does not apply"),
    ]:
        with pytest.raises(InputError, match=message):
            read_text(content, **options)
