"""Naming the machine, and the memory that this process has needed."""

import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

_INT8_AND_HALF = ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp", "i8mm")


def hardware() -> str:
    lines = (line.split(":", 1) for line in _read("/proc/cpuinfo").splitlines() if ":" in line)
    facts = {key.strip(): value.strip() for key, value in lines}
    name = _read("/proc/device-tree/model").strip("\0\n") or facts.get("model name") or platform.machine()
    flags = [flag for flag in _INT8_AND_HALF if flag in facts.get("flags", facts.get("Features", "")).split()]
    return f"{name}{' (' + ', '.join(flags) + ')' if flags else ''}, {os.cpu_count()} cores"


def peak_memory_mb() -> float | None:
    """Without what a GPU holds. Windows does not say."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _read(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""
