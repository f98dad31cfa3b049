"""Makes an output appear whole or not at all, written by one run at a time, and never over an input.

A run locks its target, fills a hidden draft beside it, and then renames the draft. Start with `atomic_output`.
"""

import errno
import hashlib
import itertools
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePath

from simcore.errors import InputError, SimcoreError

PathLike = str | os.PathLike[str]

# 524 is the Linux kernel's own ENOTSUPP, which some network file systems let through.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, 524)
# File systems allow 255 bytes, and a hidden name adds to its target's.
LONGEST_PLAIN_NAME = 200


@dataclass(frozen=True)
class PendingOutput:
    """The right to write `target`: fill `draft`, then publish it."""

    target: Path
    draft: Path
    force: bool
    mode: int
    """What a new file gets in this folder."""

    def publish(self) -> None:
        """Put the finished draft in the target's place."""
        try:
            with self.draft.open("r+b") as draft:
                os.fsync(draft.fileno())
            if not self.force and os.path.lexists(self.target):
                raise InputError(
                    f"{self.target} appeared during the run and was left as it is. "
                    "Pass --force to replace it, or choose another name."
                )
            copy_permissions(self.draft, self.target, self.mode)
            try:
                self.draft.replace(self.target)
            except PermissionError as error:
                raise keep_draft(self.draft, self.target, self.target) from error
        except OSError as error:
            raise write_error(self.target, error) from error


@contextmanager
def atomic_output(target: PathLike, *, force: bool, inputs: Iterable[PathLike | None] = ()) -> Iterator[PendingOutput]:
    """Refuse a target that must not or cannot be written, and hold it against other runs."""
    try:
        _check_target(target, force, inputs)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    with lock_output(target) as draft:
        draft.unlink(missing_ok=True)
        try:
            yield PendingOutput(Path(os.path.realpath(target)), draft, force, start_draft(draft, target))
        finally:
            draft.unlink(missing_ok=True)


def start_draft(draft: Path, target: PathLike, *, is_folder: bool = False) -> int:
    """Create the draft, empty and private. Return the mode that a new file or folder gets here."""
    private, usual = (0o700, 0o777) if is_folder else (0o600, 0o666)
    try:
        (draft.mkdir if is_folder else draft.touch)(private if os.path.exists(target) else usual, exist_ok=False)
        mode = stat.S_IMODE(draft.stat().st_mode)
    except OSError as error:
        raise write_error(target, error) from error
    with suppress(OSError):  # some file systems have no modes
        draft.chmod(mode & ~0o077)
    return mode


def copy_permissions(draft: Path, replaced: Path, mode: int | None = None) -> None:
    """Let those read a finished draft who could read what it replaces. If there is nothing, it gets `mode`."""
    with suppress(OSError):
        if not replaced.exists():
            if mode is not None:
                draft.chmod(mode)
            return
        old = replaced.stat()
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
            with suppress(OSError):
                os.chown(draft, owner, group)
        if draft.stat().st_gid != old.st_gid:  # the group's rights were not meant for another group
            draft.chmod(stat.S_IMODE(old.st_mode) & ~0o070)
            return
        shutil.copystat(replaced, draft)  # with its access control list
        os.utime(draft)


def refuse_inputs(target: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise InputError if an output is an input, holds one, or lies where it would be read as part of one.

    An input is a file, a folder, a pattern, or - for standard input.
    """
    output = Path(os.path.realpath(target))
    for name in map(os.fsdecode, filter(None, inputs)):
        path = Path(os.path.realpath(name))
        shown = "standard input" if name == "-" else f"input {name}"
        is_the_input = _is_standard_input(output) if name == "-" else _is_same(output, path)
        if is_the_input:
            raise InputError(f"The output {target} is the {shown}, which is never replaced. Choose another name.")
        if name != "-" and output in path.parents:
            raise InputError(f"The output {target} holds the {shown}. Name a new or empty folder.")
        if name != "-" and _is_part(output, path):
            raise InputError(f"The output {target} would be read as part of the {shown}. Write it somewhere else.")


def _is_standard_input(output: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat())
    except (OSError, ValueError, AttributeError):  # no such file, or no real stream
        return False


def _is_part(output: Path, source: Path) -> bool:
    """Tell whether a path lies in this folder, or matches this pattern."""
    if os.path.exists(source):
        return os.path.isdir(source) and any(_is_same(source, each) for each in output.parents)
    return matches_pattern(output, source)


def matches_pattern(output: PurePath, pattern: PurePath) -> bool:
    """Tell whether an absolute pattern matches this path, or a folder above it."""
    paths = (output, *output.parents)
    if "**" in pattern.parts:
        return any(fnmatch(each.as_posix(), pattern.as_posix().replace("**/", "*")) for each in paths)
    return any(each.match(str(pattern)) for each in paths)


def _is_same(one: Path, other: Path) -> bool:
    return os.path.exists(one) and os.path.exists(other) and one.samefile(other)


@contextmanager
def lock_output(target: PathLike) -> Iterator[Path]:
    """Hold a file or folder against other runs, and give the path for its draft. The lock ends with the process."""
    from filelock import FileLock, Timeout

    path = hidden_path(target, "lock")
    if not path.parent.is_dir():  # filelock would create it
        raise InputError(f"Cannot write {target}: there is no folder {path.parent}. Create it, or choose another path.")
    # A soft lock would outlive a killed run.
    lock = FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {target}. Wait for it to end, or choose another name.") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise InputError(
                f"Cannot write in the folder {path.parent}: {error.strerror}. Choose another folder."
            ) from error
    try:
        # Without locks, runs keep apart by each having a draft of its own.
        yield hidden_path(target, "draft" if lock.is_locked else f"draft-{os.urandom(4).hex()}")
    finally:
        with suppress(OSError):  # Windows removes no open file, and there filelock does it on release
            path.unlink()
        lock.release()


def hidden_path(target: PathLike, role: str) -> Path:
    """Return a hidden path that is the same for every run aimed at `target`, through whatever link."""
    folder, name = os.path.split(os.path.realpath(target))
    if len(os.fsencode(name)) > LONGEST_PLAIN_NAME:
        name = hashlib.sha256(os.fsencode(name)).hexdigest()
    return Path(folder, f".{name}.simcore-{role}")


def cache_home() -> Path:
    """Return the folder where simcore keeps what it can make again."""
    from platformdirs import user_cache_path

    return user_cache_path("simcore", appauthor=False)


def write_error(path: PathLike, error: OSError) -> SimcoreError:
    """Return the error for an output that could not be written."""
    reason = os.strerror(error.errno) if error.errno else error
    if isinstance(error, PermissionError):
        remedy = "Choose another folder."
    else:
        remedy = "Free some space, choose another folder, or ask for less with --top-k."
    return SimcoreError(
        f"Could not write the output in {Path(path).absolute().parent}: {reason}. Nothing was replaced. {remedy}"
    )


def keep_draft(draft: Path, target: Path, blocked: PathLike) -> SimcoreError:
    """Give a finished draft a visible name beside its target, and return the error that says so.

    It is for when the file `blocked` cannot be replaced. Windows refuses that while any program has the file open.
    """
    target = Path(os.path.realpath(target))
    names = (target.with_stem(f"{target.stem}-new{number or ''}") for number in itertools.count())
    kept = next(name for name in names if not os.path.lexists(name))
    draft.rename(kept)
    return SimcoreError(
        f"Could not replace {blocked}: it is open in another program, or protected. Nothing was replaced, and the "
        f"finished output is kept as {kept}. Close that program, and put the new output in place of the old."
    )


def _check_target(target: PathLike, force: bool, inputs: Iterable[PathLike | None]) -> None:
    path = Path(target)
    if path.is_dir() or os.fspath(target).endswith(("/", os.sep)):
        raise InputError(f"The output {os.fspath(target)!r} is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise InputError(f"The output {target} is a device or a pipe. Give the name of a file.")
    refuse_inputs(target, inputs)
    if path.exists() and not force:
        raise InputError(f"{target} already exists. Pass --force to replace it, or choose another name.")
