"""The latest measurements, from which the docs' tables are drawn."""

import fcntl
import json
from pathlib import Path
from typing import Any

from hullspot.bench.hardware import hardware

FOLDER = Path(__file__).parent


def recorded(kind: str) -> dict[str, Any]:
    return json.loads((FOLDER / f"{kind}.json").read_text())


def record(kind: str, name: str, figures: dict[str, Any]) -> None:
    """Print them, and put them in place of the earlier ones. Benchmarks may run side by side."""
    print(name, json.dumps(figures), flush=True)
    with (FOLDER / f"{kind}.json").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        every = json.loads(file.read() or "{}") | {name: {**figures, "hardware": hardware()}}
        file.truncate(0)
        file.write(
            "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(every[key])}" for key in sorted(every)) + "\n}\n"
        )
