"""The program: it picks the command, calls it, and prints what it returns.

This is the one place that turns errors into messages and exit codes.
"""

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


class _LogPrinter(logging.Handler):
    """Prints simcore's log on the standard error stream."""

    def emit(self, record: logging.LogRecord) -> None:
        _print_message(vars(record)["with_flags"])


def _print_message(message: str) -> None:
    erase_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(erase_bar + "\n".join(map(escape_controls, message.split("\n"))), file=sys.stderr)


def run(words: list[str]) -> int:
    """Run one command line, and return its exit status."""
    handler = _LogPrinter()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`; Python would complain again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (SimcoreError, OSError) as error:
        _print_message(f"Error: {error.message if isinstance(error, SimcoreError) else error}")
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except MemoryError:
        _print_message("Error: out of memory. Lower --memory, or use a machine that can hold the network.")
    except KeyboardInterrupt:
        _print_message("Stopped. No output was replaced.")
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
    if words == ["input", "--help"]:
        print(commands.format_input_help())
        return DONE
    if name not in SUMMARIES:
        raise InputError(
            f"There is no command {short_repr(name)}.{suggest_nearest(name, SUMMARIES)} See simcore --help."
        )
    command = find_command(name)
    if "--help" in rest or "-h" in rest:
        print(commands.format_help(command))
        return DONE
    from simcore.cli.arguments import call_with_fire  # Fire is slow to import, and help needs none of it

    status = DONE

    def call_and_print(*arguments: str, json: bool = False, **options: Any) -> None:
        nonlocal status
        if name == "recommend":  # lists are printed as they are made
            from simcore.cli.list_output import print_lists

            options.setdefault("output", partial(print_lists, as_json=json))
        outcome = command.function(*arguments, **options)
        if outcome is not None:
            print_outcome(name, outcome, json)
        if name == "verify" and not outcome:
            status = FAILED

    call_with_fire(command, rest, call_and_print)
    return status


def _open_closed_streams() -> None:
    """Open any closed standard stream, as under `>&-`. The next file to be opened would get what is printed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="backslashreplace"))  # noqa: SIM115


def main() -> None:
    """Set up the process, run its command line, and exit."""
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
