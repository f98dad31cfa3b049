"""A real Dask scheduler and workers, as processes that listen on the loopback address alone."""

import json
import subprocess
import sys
import time
from pathlib import Path

HERE = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class LocalCluster:
    def __init__(self, folder: Path) -> None:
        self._folder, self._processes = folder, []
        self.workers: list[subprocess.Popen] = []

    def __enter__(self) -> "LocalCluster":
        import distributed

        found = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(found))
        try:
            for _ in range(600):
                if found.exists() and found.read_text().endswith("}"):
                    break
                time.sleep(0.1)
            self.address = json.loads(found.read_text())["address"]
            self.client = distributed.Client(self.address, set_as_default=False)
        except BaseException:
            self.scheduler.kill()
            raise
        return self

    def _start(self, *words: str) -> subprocess.Popen:
        command = [sys.executable, "-m", "dask", *words, *HERE]
        self._processes.append(subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL))
        return self._processes[-1]

    def keep_workers(self, count: int) -> None:
        """Starts one-thread workers until `count` are alive, and waits for them."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            options = [
                "--nthreads",
                "1",
                "--no-nanny",
                "--memory-limit",
                "0",
                "--local-directory",
                str(self._folder),
            ]
            self.workers.append(self._start("worker", self.address, *options))
        self.client.wait_for_workers(count, timeout=120)

    def __exit__(self, *exception: object) -> None:
        self.client.close(timeout=2)
        for process in self._processes:
            process.kill()
            process.wait()
