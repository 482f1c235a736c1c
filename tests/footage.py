"""Clips for the video tests, and ways to run `detect` on them."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache

import av
import numpy as np
from typer.testing import CliRunner

from benches.clips import pan_over
from hullspot.cli import app
from hullspot.core.geometry import bounds
from hullspot.demo.harbour import Harbour

VIEW = (384, 288)
PATIENCE_S = 120  # Only a test that fails waits so long, on however busy a machine.


@cache
def flight(count=30):
    """Frames of a camera that pans over a rendered harbour, and the ships' boxes in each."""
    harbour = Harbour(21)
    return tuple(zip(*pan_over(harbour.pixels, bounds(harbour.ships), VIEW, count, shake_px=1), strict=True))


def pictures_in(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def length_of(path):
    with av.open(str(path)) as container:
        return container.duration / av.time_base


def difference(picture, pixels):
    return np.abs(picture.astype(int) - pixels).mean()


def detect(*arguments):
    """The command, in this process. An error that ends the run is raised."""
    return CliRunner().invoke(app, ["detect", *map(str, arguments)], catch_exceptions=False)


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
