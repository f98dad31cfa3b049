"""The punctuation of another format never becomes part of an id."""

import pytest

from simcore import InputError, read


@pytest.mark.parametrize("layout", [None, "baskets"])
@pytest.mark.parametrize(
    "text",
    ["[1,2]\n[1,3]\n", '["a", "b", 4]\r\n', "(1, 2),\n(1, 3)", "[[1, 2], [1, 3]]", '[\n {"user": 1, "item": 2}\n]'],
)
def test_lists_in_brackets_are_named(tmp_path, text, layout):
    (path := tmp_path / "links.txt").write_text(text)
    with pytest.raises(InputError, match="lists in brackets"):
        read(path, **({"format": layout} if layout else {}))


@pytest.mark.parametrize("first", ["[x],[y]", "(x),y (1995)", "[x] 2,y [3]"])
def test_brackets_within_ids_are_kept(tmp_path, first):
    (path := tmp_path / "links.csv").write_text(f"{first}\nu,v\n")
    assert first.split(",")[1] in read(path, header=False).objects


@pytest.mark.parametrize("text", ["1 -1 2 3 -1 -2\n2 -1 4 -1 -2\n", "1 -1 2 3 -1 -2\n2 -1 4 2 -1 -2\n"])
def test_the_marks_of_a_sequence_are_no_objects(tmp_path, text):
    (path := tmp_path / "sequences.txt").write_text(text)
    assert list(read(path, format="baskets").objects) == ["1", "2", "3", "4"]
    assert "-2" in read(path, format="baskets", missing="none").objects
