"""Writes a study's folder, whole or not at all.

The files are made in a hidden draft beside the folder, and then moved in. A folder is replaced only if it holds nothing
but an earlier study. docs/stability.md lists the files.
"""

import csv
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from simcore.data.table import Row
from simcore.errors import InputError
from simcore.runtime.outputs import (
    PathLike,
    copy_permissions,
    keep_draft,
    lock_output,
    refuse_inputs,
    start_draft,
    write_error,
)
from simcore.study.findings import Findings

FORMAT, FORMAT_VERSION = "simcore-study", 1
_RECORD = "study.json"
PLOTS = ("recurrence", "degrees", "forecast", "scatter", "curves", "map", "null_models", "mean_rank", "filters")
_TABLES = ("recurrence", "degrees", "objects", "forecast", "repeats", "summary", "filters", "filter_gains")
_OUR_FILES = {_RECORD, "report.html", *(f"{name}.csv" for name in _TABLES)} | {
    f"{plot}.{kind}" for plot in PLOTS for kind in ("png", "pdf")
}
_EARLIER = ".simcore-earlier"
_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class PendingFolder:
    """The right to write the folder `target`: fill `draft`, and then publish it."""

    target: Path
    draft: Path
    force: bool
    mode: int

    def publish(self) -> None:
        """Move the draft's files into the folder, in place of any earlier study."""
        _check_folder(self.target, self.force)
        made = sorted(os.listdir(self.draft), key=lambda name: name != _RECORD)
        for name in made:
            with (self.draft / name).open("r+b") as file:
                os.fsync(file.fileno())
        if not self.target.exists():
            copy_permissions(self.draft, self.target, self.mode)
            self.draft.rename(os.path.realpath(self.target))
            return
        # The folder itself stays: it may be the working directory, or a mount.
        for name in made:
            copy_permissions(self.draft / name, self.target / (name if (self.target / name).exists() else _RECORD))
        try:
            self._swap_files([*made, *sorted(_OUR_FILES.difference(made))])
        except PermissionError as error:
            copy_permissions(self.draft, self.target)
            raise keep_draft(self.draft, self.target, error.filename or self.target) from error

    def _swap_files(self, names: list[str]) -> None:
        """Put the draft's files in place of the folder's, all or none. The old ones go aside until all have moved."""
        aside = self.target / _EARLIER
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir(0o700)
        try:
            with ExitStack() as undo:
                for name in names:
                    new, current = self.draft / name, self.target / name
                    if os.path.lexists(current):
                        current.rename(aside / name)
                        undo.callback((aside / name).replace, current)
                    if new.exists():
                        shutil.move(new, current)
                        undo.callback(shutil.move, current, new)
                undo.pop_all()
        except BaseException:
            with suppress(OSError):  # it stays if it still holds a file that could not be put back
                aside.rmdir()
            raise
        shutil.rmtree(aside, ignore_errors=True)


@contextmanager
def atomic_folder(folder: PathLike, force: bool, inputs: Iterable[PathLike] = ()) -> Iterator[PendingFolder]:
    """Refuse a folder that must not be written, and hold it against other runs. The draft is removed afterwards."""
    target = Path(folder)
    refuse_inputs(folder, inputs)
    _check_folder(target, force)
    with lock_output(folder) as draft:
        shutil.rmtree(draft, ignore_errors=True)
        try:
            yield PendingFolder(target, draft, force, start_draft(draft, folder, is_folder=True))
        except OSError as error:
            raise write_error(folder, error) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _check_folder(target: Path, force: bool) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{target} is a file. Name a new or empty folder for the study.")
    held = set(os.listdir(target)) - _FILE_MANAGER_FILES - {_EARLIER}
    if others := sorted(held - _OUR_FILES if _is_study(target) else held):
        raise InputError(f"{target} holds {others[0]!r}, which no study wrote. Name a new or empty folder.")
    if held and not force:
        raise InputError(f"{target} holds an earlier study. Add --force to replace it, or name another folder.")


def _is_study(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _RECORD).read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def write_tables(findings: Findings, folder: Path) -> None:
    """Write study.json and the CSV files."""
    parts = vars(findings) | vars(findings.verdict)
    record = {name: value for name, value in parts.items() if name not in ("scatter", "verdict", "objects")}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION}
    text = json.dumps(header | record, indent=1, allow_nan=False, default=_to_json)
    (folder / _RECORD).write_text(text + "\n", encoding="utf-8")
    for name in _TABLES:
        if rows := parts["filter_repeats" if name == "filters" else name]:
            write_csv(rows, folder / f"{name}.csv")


def _to_json(value: object) -> object:
    return value.item() if hasattr(value, "item") else str(value)


def write_csv(rows: Sequence[Row], path: Path, columns: Sequence[str] = ()) -> None:
    """Write a small table. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    from simcore.exports.text import guard_formula  # pyarrow is slow to import

    def guard(value: object) -> object:
        return guard_formula(value) if isinstance(value, str) else value

    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    # Quotes also hold where a spreadsheet parts cells at semicolons or tabs.
    free_text = not {"object", "name"}.isdisjoint(columns)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(columns)
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC if free_text else csv.QUOTE_MINIMAL)
        writer.writerows([guard(row.get(name)) for name in columns] for row in rows)
