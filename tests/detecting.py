"""Ways to run `detect`, and to wait for it."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

from typer.testing import CliRunner

import hullspot
from hullspot.cli import app

PATIENCE_S = 120  # Only a test that fails waits so long, on however busy a machine.


def detect(*arguments):
    """The command, in this process, which is quicker. The result is like that of `tests.support.cli`."""
    result = CliRunner().invoke(app, ["detect", *map(str, arguments)])
    if isinstance(result.exception, hullspot.HullspotError):
        return SimpleNamespace(returncode=1, stdout=result.stdout, stderr=f"{result.stderr}error: {result.exception}")
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return SimpleNamespace(returncode=result.exit_code, stdout=result.stdout, stderr=result.stderr)


@contextmanager
def running(*arguments, **options):
    """The command, in a process of its own."""
    command = [sys.executable, "-m", "hullspot", "detect", *map(str, arguments)]
    # A shell starts background jobs with Ctrl-C ignored, which a child inherits.
    usual = {"stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, text=True, **usual | options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0
