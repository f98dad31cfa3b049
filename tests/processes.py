"""simcore in a process of its own."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data" / "imports.csv"


def python(code, *arguments, cwd=None, check=True, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=cwd or ROOT,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def arguments_of(command):
    """Split a command that simcore printed into its arguments. On Windows, a backslash escapes nothing."""
    return shlex.split(command.replace("\\", "/") if sys.platform == "win32" else command)[1:]


def skip_plots(monkeypatch):
    """Have a study write its tables and its page, but none of the plots, which take seconds to draw."""
    from simcore.report.page import PLOTS

    for name in PLOTS:
        monkeypatch.setitem(PLOTS, name, lambda findings: "the test skips it")
