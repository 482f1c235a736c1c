"""Running the installed command, with its time and memory, and naming the machine."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    stdout: str
    seconds: float
    peak_mb: float


def run_hullspot(*arguments: object) -> Run:
    """Run a command in a process of its own, outside the checkout."""
    command = [sys.executable, "-m", "hullspot", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as stdout:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=stdout, cwd=folder).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"hullspot {arguments[0]} failed")
        stdout.seek(0)
        return Run(stdout.read(), seconds, usage.ru_maxrss / 1024)


def hardware() -> str:
    facts = dict(
        map(str.strip, line.split(":", 1)) for line in Path("/proc/cpuinfo").read_text().splitlines() if ":" in line
    )
    features = [flag for flag in ("avx2", "avx512_vnni", "avx512_bf16") if flag in facts.get("flags", "").split()]
    return f"{facts.get('model name', platform.machine())} ({', '.join(features)}), {os.cpu_count()} cores"
