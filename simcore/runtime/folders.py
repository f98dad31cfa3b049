"""Writes a folder of results, whole or not at all.

The files are made in a hidden draft beside the folder, and then moved in. A folder is replaced only if it holds nothing
but an earlier result of the same kind.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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

_EARLIER = ".simcore-earlier"
_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


class FolderKind(NamedTuple):
    """What one command writes into its folder."""

    noun: str
    """What messages call it."""
    record: str
    """The JSON file by which such a folder is known."""
    format: str
    format_version: int
    files: frozenset[str]
    """All other files that it may hold."""

    def write_record(self, folder: Path, content: dict[str, Any]) -> None:
        """Write the JSON file, with the format before this content."""
        header = {"format": self.format, "format_version": self.format_version}
        text = json.dumps(header | content, indent=1, allow_nan=False, default=_to_json)
        (folder / self.record).write_text(text + "\n", encoding="utf-8")


def _to_json(value: object) -> object:
    return value.item() if hasattr(value, "item") else str(value)


@dataclass(frozen=True)
class PendingFolder:
    """The right to write the folder `target`: fill `draft`, and then publish it."""

    target: Path
    draft: Path
    force: bool
    mode: int
    kind: FolderKind

    def publish(self) -> None:
        """Move the draft's files into the folder, in place of any earlier result."""
        _check_folder(self.target, self.force, self.kind)
        record = self.kind.record
        made = sorted(os.listdir(self.draft), key=lambda name: name != record)
        for name in made:
            with (self.draft / name).open("r+b") as file:
                os.fsync(file.fileno())
        if not self.target.exists():
            copy_permissions(self.draft, self.target, self.mode)
            self.draft.rename(os.path.realpath(self.target))
            return
        # The folder itself stays: it may be the working directory, or a mount.
        for name in made:
            copy_permissions(self.draft / name, self.target / (name if (self.target / name).exists() else record))
        try:
            self._swap_files([*made, *sorted(self.kind.files.difference(made))])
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
def atomic_folder(
    folder: PathLike, kind: FolderKind, force: bool, inputs: Iterable[PathLike] = ()
) -> Iterator[PendingFolder]:
    """Refuse a folder that must not be written, and hold it against other runs. The draft is removed afterwards."""
    target = Path(folder)
    refuse_inputs(folder, inputs)
    _check_folder(target, force, kind)
    with lock_output(folder) as draft:
        shutil.rmtree(draft, ignore_errors=True)
        try:
            yield PendingFolder(target, draft, force, start_draft(draft, folder, is_folder=True), kind)
        except OSError as error:
            raise write_error(folder, error) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _check_folder(target: Path, force: bool, kind: FolderKind) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{target} is a file. Name a new or empty folder for the {kind.noun}.")
    held = set(os.listdir(target)) - _FILE_MANAGER_FILES - {_EARLIER}
    if others := sorted(held - kind.files - {kind.record} if _has_record(target, kind) else held):
        raise InputError(f"{target} holds {others[0]!r}, which no {kind.noun} wrote. Name a new or empty folder.")
    if held and not force:
        raise InputError(f"{target} holds an earlier {kind.noun}. Add --force to replace it, or name another folder.")


def _has_record(folder: Path, kind: FolderKind) -> bool:
    try:
        return bool(json.loads((folder / kind.record).read_bytes())["format"] == kind.format)
    except (OSError, ValueError, LookupError, TypeError):
        return False
