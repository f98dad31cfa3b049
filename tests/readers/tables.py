"""One table in each kind of source."""

import csv

import openpyxl
import pandas as pd

KINDS = ["csv", "xlsx", "parquet", "frame"]


def source_of(kind, rows, folder):
    """Return a path or a frame that holds these rows. The first is the header, and None is an empty cell."""
    path = folder / f"table.{kind}"
    if kind == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        frame = pd.DataFrame(rows[1:], columns=rows[0])
        if kind == "frame":
            return frame
        frame.to_parquet(path)
    return path
