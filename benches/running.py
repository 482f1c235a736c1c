"""Running the installed command, with its time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    stdout: str
    seconds: float
    peak_mb: float


def run_hullspot(*arguments: object, fresh_cache: bool = False) -> Run:
    """Run a command in a process of its own, outside the checkout."""
    command = [sys.executable, "-m", "hullspot", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as stdout:
        env = os.environ | {"XDG_CACHE_HOME": folder} if fresh_cache else None
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=stdout, cwd=folder, env=env).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"hullspot {arguments[0]} failed")
        stdout.seek(0)
        return Run(stdout.read(), seconds, usage.ru_maxrss / 1024)
