"""The program: the one place that turns errors into exit codes."""

import gc
import logging
import os
import signal
import sys
from functools import partial
from typing import Any

from simcore.cli import commands
from simcore.cli.commands import SUMMARIES, find_command
from simcore.cli.output import print_outcome
from simcore.data.table import escape_controls
from simcore.errors import InputError, SimcoreError, short_repr, suggest_nearest
from simcore.log import log
from simcore.version import VERSION

DONE, FAILED, BAD_INPUT = 0, 1, 2


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(vars(record)["with_flags"])


def _say(message: str) -> None:
    erase_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(erase_bar + "\n".join(map(escape_controls, message.split("\n"))), file=sys.stderr)


def run(words: list[str]) -> int:
    """Runs one command line, and returns its exit status."""
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`; Python would complain again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (SimcoreError, OSError) as error:
        _say(f"Error: {error.message if isinstance(error, SimcoreError) else error}")
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except MemoryError:
        _say("Error: out of memory. Lower --memory, or use a machine that can hold the network.")
    except KeyboardInterrupt:
        _say("Stopped. No output was replaced.")
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return FAILED


def _dispatch(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    if not words or words[0] in ("--help", "-h"):
        print(commands.format_overview())
        return DONE
    name, *rest = words
    if name in ("--version", "-V"):
        print(f"simcore {VERSION}")
        return DONE
    if name not in SUMMARIES:
        raise InputError(
            f"There is no command {short_repr(name)}.{suggest_nearest(name, SUMMARIES)} See simcore --help."
        )
    command = find_command(name)
    if "--help" in rest or "-h" in rest:
        print(commands.format_help(command))
        return DONE
    from simcore.cli.commands import bind_arguments

    arguments, options = bind_arguments(command, rest)
    as_json = options.pop("json", False)
    if name == "recommend":
        from simcore.cli.list_output import print_lists

        options.setdefault("output", partial(print_lists, as_json=as_json))
    outcome = command.function(*arguments, **options)
    if outcome is not None:
        print_outcome(name, outcome, as_json)
    return FAILED if name == "verify" and not outcome else DONE


def _open_closed_streams() -> None:
    """As under `>&-`. The next file to be opened would take the stream's number, and get what is printed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="backslashreplace"))  # noqa: SIM115


def main() -> None:
    _open_closed_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    streams: list[Any] = [sys.stdout, sys.stderr]
    for stream in streams:  # Windows would write a redirected stream in a code page that lacks most scripts
        stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    # Threads that spin between kernels would take the cores from the writer, and from other programs.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Importing Numba makes a few hundred thousand objects, which the collector would walk again and again.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
