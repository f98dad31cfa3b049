"""Output that appears whole or not at all, written by one run at a time."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from simcore.errors import InputError, SimcoreError

PathLike = str | os.PathLike[str]

# File systems allow 255 bytes, and a hidden name adds to its target's.
LONGEST_PLAIN_NAME = 200


@dataclass(frozen=True)
class Claim:
    """The right to write `target`: fill `draft`, then publish it."""

    target: Path
    draft: Path
    force: bool

    def publish(self) -> None:
        try:
            with self.draft.open("r+b") as draft:
                os.fsync(draft.fileno())
            if not self.force and os.path.lexists(self.target):
                raise InputError(
                    f"{self.target} appeared during the run and was left as it is. "
                    "Pass --force to replace it, or choose another name."
                )
            self.draft.replace(self.target)
        except OSError as error:
            raise write_failure(self.target, error) from error


@contextmanager
def claim(target: PathLike, *, force: bool, inputs: Iterable[PathLike] = ()) -> Iterator[Claim]:
    """Refuse a target that must not or cannot be written, and hold it against other runs."""
    try:
        _check_target(target, force, inputs)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    with exclusive(target):
        draft = hidden_beside(target, "draft")
        draft.unlink(missing_ok=True)
        try:
            yield Claim(Path(os.path.realpath(target)), draft, force)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def exclusive(target: PathLike) -> Iterator[None]:
    """Hold a file or folder against other runs. The system lets go when the process dies."""
    path = hidden_beside(target, "lock")
    try:
        descriptor = _take_lock(path)
    except BlockingIOError:
        raise InputError(f"Another run is writing {target}. Wait for it to end, or choose another name.") from None
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"Cannot write {target}: there is no folder {path.parent}. Create it, or choose another path."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write in the folder {path.parent}: {error.strerror}. Choose another folder."
        ) from error
    try:
        yield
    finally:
        _drop_lock(path, descriptor)


def hidden_beside(target: PathLike, role: str) -> Path:
    """A hidden path that is the same for every run aimed at `target`, through whatever link."""
    folder, name = os.path.split(os.path.realpath(target))
    if len(os.fsencode(name)) > LONGEST_PLAIN_NAME:
        name = hashlib.sha256(os.fsencode(name)).hexdigest()
    return Path(folder, f".{name}.simcore-{role}")


def write_failure(path: PathLike, error: OSError) -> SimcoreError:
    reason = os.strerror(error.errno) if error.errno else error
    return SimcoreError(
        f"Could not write the output in {Path(path).absolute().parent}: {reason}. Nothing was replaced. "
        "Free some space, choose another folder, or ask for less with --top-k."
    )


def _check_target(target: PathLike, force: bool, inputs: Iterable[PathLike]) -> None:
    path = Path(target)
    if path.is_dir() or os.fspath(target).endswith(("/", os.sep)):
        raise InputError(f"The output {os.fspath(target)!r} is a folder. Give the name of a file.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"The output {target} is a device or a pipe. Give the name of a file.")
    for source in inputs:
        if os.path.exists(source) and path.samefile(source):
            raise InputError(
                f"The output {target} is the input {source}, which is never replaced. Choose another name."
            )
    if not force:
        raise InputError(f"{target} already exists. Pass --force to replace it, or choose another name.")


if sys.platform == "win32":
    import msvcrt

    def _take_lock(path: Path) -> int:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:
            os.close(descriptor)
            raise BlockingIOError from None
        return descriptor

    def _drop_lock(path: Path, descriptor: int) -> None:
        os.close(descriptor)
        with suppress(OSError):  # the next run has it open already
            path.unlink()

else:
    import fcntl

    def _take_lock(path: Path) -> int:
        while True:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(descriptor)
                raise
            # The last holder may have removed this file between our opening and locking it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return descriptor
            os.close(descriptor)

    def _drop_lock(path: Path, descriptor: int) -> None:
        path.unlink(missing_ok=True)
        os.close(descriptor)
