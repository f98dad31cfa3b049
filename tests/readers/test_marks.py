"""The punctuation of another format never becomes part of an id."""

import pytest

from simcore import InputError, read


@pytest.mark.parametrize("layout", [None, "baskets"])
@pytest.mark.parametrize(
    "text",
    [
        "[1,2]\n[1,3]\n",
        '["a", "b", 4]\r\n',
        "(1, 2),\n(1, 3)",
        "[1]\n[2, 3]\n",
        "[10, 200]\n" * 99,
        "[[1, 2], [1, 3]]",
        '[\n {"user": 1, "item": 2}\n]',
    ],
)
def test_lists_in_brackets_are_named(tmp_path, text, layout):
    (path := tmp_path / "links.txt").write_text(text)
    with pytest.raises(InputError, match="lists in brackets"):
        read(path, **({"format": layout} if layout else {}))


@pytest.mark.parametrize(
    "first", ["[x],[y]", "(x),y (1995)", "[x] 2,y [3]", "[[x]],[[y]]", "(Hello, World)", "[a,b]" + "\n\n\n[a,b]" * 50]
)
def test_brackets_within_ids_are_kept(tmp_path, first):
    (path := tmp_path / "links.csv").write_text(f"{first}\nu,v\n")
    assert first.split(",")[-1].strip() in read(path, header=False).objects


def test_a_delimiter_says_that_brackets_belong_to_the_ids(tmp_path):
    (path := tmp_path / "links.csv").write_text("[a,b]\n[a,c]\n")
    assert list(read(path, delimiter=",", header=False).objects) == ["b]", "c]"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [("@CONVERTED_FROM_TEXT\n@ITEM=1=tea\n1 2 -1 3 -1 -2\n", "skip_lines=2"), ("<0> 1 -1 <1> 2 -1 -2\n", "edge list")],
)
def test_names_and_times_of_a_sequence_are_no_objects(tmp_path, text, advice):
    (path := tmp_path / "sequences.txt").write_text(text)
    with pytest.raises(InputError, match=advice):
        read(path, format="baskets")


@pytest.mark.parametrize("text", ["1 -1 2 3 -1 -2\n2 -1 4 -1 -2\n", "1 -1 2 3 -1 -2\n2 -1 4 2 -1 -2\n"])
def test_the_marks_of_a_sequence_are_no_objects(tmp_path, text):
    (path := tmp_path / "sequences.txt").write_text(text)
    assert list(read(path, format="baskets").objects) == ["1", "2", "3", "4"]
    assert "-2" in read(path, format="baskets", missing="none").objects
