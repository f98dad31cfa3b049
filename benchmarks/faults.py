"""Kills runs at random moments, and fills a small disk, then checks that nothing is wrong or lost."""

import json
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from tests.store.files import stored_values

# Saving starts at once, and not after the first seconds, so that short runs are cut in every phase of it.
_PROGRAM = "import simcore.runtime.runner as s; s.GRACE_SECONDS = 0; from simcore.cli.main import main; main()"


def _start(words: list) -> subprocess.Popen:
    command = [sys.executable, "-c", _PROGRAM, *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def _finish(words: list) -> tuple[int, str, str]:
    process = _start(words)
    shown, said = process.communicate()
    return process.returncode, shown, said


def _outcome(words: list, target: Path, shown: str) -> object:
    if words[0] == "advise":
        return shown
    if not target.exists():
        return None
    return stored_values(target) if words[0] == "compute" else json.loads((target / "study.json").read_text())


def kill_runs(words: list, target: Path, kills: int, seed: int = 0) -> Counter:
    """Each run is stopped up to four times, each time on the work left by the last, and then let finish."""
    rng, tally = random.Random(seed), Counter()
    _finish(words)
    started = time.monotonic()
    expected, seconds = _outcome(words, target, _finish(words)[1]), time.monotonic() - started
    while tally["stopped"] < kills:
        for _ in range(min(4, kills - tally["stopped"])):
            process = _start(words)
            time.sleep(rng.uniform(0.2, 0.8) * seconds)
            process.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
            sent = time.monotonic()
            shown, _ = process.communicate()
            if process.returncode:
                tally["stopped"] += 1
                tally["slowest answer, ms"] = max(tally["slowest answer, ms"], round(1000 * (time.monotonic() - sent)))
            if words[0] != "advise" or not process.returncode:  # the older output must stand
                tally["wrong or lost"] += _outcome(words, target, shown) != expected
        status, shown, said = _finish(words)
        tally["finished"] += 1
        tally["finished from saved work"] += "Carrying on" in said
        tally["wrong or lost"] += bool(
            status or _outcome(words, target, shown) != expected or list(target.parent.glob(".*"))
        )
    return tally


def fill_disk(source: Path, folder: Path, points: int) -> Counter:
    """A tmpfs shrinks under a running job, after its check of the free space. Mounting one needs root."""
    disk, tally = folder / "disk", Counter()
    disk.mkdir()
    target, filler = disk / "out.h5", disk / "filler"
    words = ["compute", source, target, "--top-k=20", "--measures=jac,md,cos", "--memory=8MB", "--force"]
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], check=True)
    try:
        _finish(words)
        expected, size = stored_values(target), target.stat().st_size
        for point in range(points):
            process = _start(words)
            next(line for line in process.stderr if line.startswith("Expected"))
            process.send_signal(signal.SIGSTOP)
            filler.write_bytes(bytes(max(0, shutil.disk_usage(disk).free - size * point // points)))
            process.send_signal(signal.SIGCONT)
            said = process.communicate()[1]
            clear = process.returncode == 1 and said.count("Error") == 1 and "No space left" in said
            tally["one clear error"] += clear
            tally["wrong or lost"] += not clear or stored_values(target) != expected
            filler.unlink()
            tally["wrong or lost"] += bool(
                _finish(words)[0] or stored_values(target) != expected or list(disk.glob(".*"))
            )
    finally:
        subprocess.run(["umount", disk], check=True)
    return tally
