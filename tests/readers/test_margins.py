"""Totals are known by their sums, and ordinary data is seldom taken for them."""

import numpy as np
import pandas as pd
import pytest

from simcore import InputError, read
from tests.readers.tables import KINDS, source_of

COUNTS = pd.DataFrame([[3, 0, 1], [0, 2, 5], [4, 1, 0], [0, 7, 0]], list("pqrs"), ["oak", "elm", "fir"])


def with_margins(sides, first=False):
    table = COUNTS.copy()
    if "column" in sides:
        table["Summe"] = table.sum(axis=1)
    if "row" in sides:
        table.loc["Alle"] = table.sum()
    return table.iloc[::-1, ::-1] if first else table


def rows_of(table):
    return [["plot", *table.columns], *table.reset_index().values.tolist()]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("sides", ["row", "column", "row column"])
def test_a_margin_stops_the_run(tmp_path, kind, first, sides):
    table = with_margins(sides, first)
    source = source_of(kind, rows_of(table), tmp_path)
    with pytest.raises(InputError, match=f"'{'Alle' if 'row' in sides else 'Summe'}' seems to hold the totals"):
        read(source, format="table")
    assert read(source, format="table", missing="none").link_count == np.count_nonzero(table)


def test_both_margins_are_named(read_text):
    with pytest.raises(InputError, match="line 6 and column 5"):
        read_text(with_margins("row column").to_csv(), format="table")


def test_margins_of_a_matrix_without_labels(read_text):
    with pytest.raises(InputError, match="totals"):
        read_text(with_margins("row column").to_csv(header=False, index=False), format="matrix")


def test_margins_of_means(read_text):
    links = COUNTS.stack().rename("n").reset_index().query("n > 0")
    pivot = links.pivot_table("n", "level_0", "level_1", margins=True)
    with pytest.raises(InputError, match="'All' seems to hold the totals"):
        read_text(pivot.to_csv(), format="table")


@pytest.mark.parametrize("sides", ["row", "column", "row column"])
def test_margins_in_a_list_of_links(read_text, sides):
    with pytest.raises(InputError, match="totals"):
        read_text(with_margins(sides).stack().to_csv(header=False))


@pytest.mark.parametrize("text", ["{links}Gesamt,alle,60\n", "Gesamt,alle,60\n{links}"])
def test_one_row_that_sums_a_list(read_text, text):
    with pytest.raises(InputError, match="'Gesamt' seems to hold the totals"):
        read_text("user,item,count\n" + text.format(links="a,x,10\na,y,20\nb,x,30\n"))


@pytest.mark.parametrize(
    ("text", "layout", "count"),
    [
        ("plot,oak,elm,fir\np,1,0,1\nq,0,1,1\nr,1,0,1\ns,0,1,1\n", "table", 8),
        ("plot,oak,elm\np,2,3\nq,2,3\n", "table", 4),
        ("user,item,rating\na,x,1\na,y,1\nb,x,1\nb,y,2\nc,z,5\n", "edges", 5),
        ("user,item,rating\nAll,x,1\na,y,1\nb,All,3\n", "edges", 3),
    ],
)
def test_a_likely_coincidence_is_no_margin(read_text, text, layout, count):
    assert read_text(text, format=layout).link_count == count


@pytest.mark.parametrize("largest", [1, 3])
def test_random_tables_are_seldom_refused(read_text, largest):
    refused = 0
    for cells in np.random.default_rng(0).integers(0, largest + 1, (100, 4, 3)):
        try:
            read_text(pd.DataFrame(cells, COUNTS.index, COUNTS.columns).to_csv(), format="table")
        except InputError as error:
            refused += "totals" in str(error)
    assert refused <= 1
