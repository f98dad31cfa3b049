"""Timing, peak memory, and the tables that results go into."""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).parent.parent
THREADS = 2
_MOST_RUNS, _ENOUGH_SECONDS, _FEWEST_ROUNDS = 5, 2.0, 5


def once(run: Callable[[], Any]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def in_turns(*timers: Callable[[], float], at_least_seconds: float = 5) -> NDArray[np.float64]:
    """A row of seconds for each timer. They take turns, so that a slow spell of the machine falls on all."""
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + at_least_seconds
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds.append([timer() for timer in timers])
    return np.array(rounds).T


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """The best of up to five runs, stopping once two seconds are spent; and the last result."""
    seconds: list[float] = []
    while len(seconds) < _MOST_RUNS and sum(seconds) < _ENOUGH_SECONDS:
        result = None
        started = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def peak_bytes() -> int:
    """This process's largest resident size, as Linux reports it."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def in_child(function: Callable[..., Any], *arguments: Any, **variables: str) -> tuple[Any, int]:
    """What the function returns in a fresh process, and that process's peak memory."""
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as run; "
        "from benchmarks.measuring import peak_bytes; print(json.dumps([run(*json.loads(sys.argv[1])), peak_bytes()]))"
    )
    result, peak = json.loads(python("-c", code, json.dumps(arguments, default=str), **variables).splitlines()[-1])
    return result, peak


def python(*words: Any, **variables: str) -> str:
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=ROOT,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value < 100 else f"{value:.0f} s"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(name: str, text: str) -> None:
    """Puts `text` between the marks <!-- name --> and <!-- /name -->, wherever the docs have them."""
    print(f"\n{name}\n{text}", flush=True)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        before, start, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        if start:
            page.write_text(f"{before}{start}{text}\n{rest[rest.index(f'<!-- /{name} -->') :]}", encoding="utf-8")
