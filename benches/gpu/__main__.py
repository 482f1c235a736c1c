"""The GPU tests, compute-sanitizer and the timings, each in a process of its own, within eight minutes in all."""

import os
import signal
import subprocess
import sys
import time

import torch

from hullspot.core.errors import HullspotError
from hullspot.kernels.driver import find_gpu
from hullspot.runtime.backends.choice import ENGINE_BACKEND, backend_status

_SECONDS = 470
# Without the project's settings and fixtures, which expect an installed package and all of its extras.
PYTEST_OPTIONS = ["-q", "-rs", "-c", os.devnull, "--rootdir=.", "--confcutdir=tests/gpu", "-p", "no:cacheprovider"]
_PYTEST = [sys.executable, "-m", "pytest", *PYTEST_OPTIONS]
_SANITIZER = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no", "--kernel-name", "kns=hullspot"]
_AGAINST_TWINS = [*_PYTEST, "tests/gpu/test_kernels.py", "-k", "awkward"]
# PyTorch's allocator hands out parts of large blocks, in which an overrun would go unseen.
_EXACT_MEMORY = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
_STEPS = {
    "kernel tests": ([*_PYTEST, "tests/gpu/test_kernels.py"], {}),
    "memcheck": ([*_SANITIZER, "--tool=memcheck", *_AGAINST_TWINS], _EXACT_MEMORY),
    "racecheck": ([*_SANITIZER, "--tool=racecheck", *_AGAINST_TWINS], {}),
    "kernel timings": ([sys.executable, "-m", "benches.gpu.kernels"], {}),
    "preset timings": ([sys.executable, "-m", "benches.gpu.presets"], {}),
}
_TENSORRT_STEPS = {
    "engine tests": ([*_PYTEST, "tests/gpu/test_engines.py"], {}),
    "engine timings": ([sys.executable, "-m", "benches.gpu.engines"], {}),
}


def run_step(command: list[str], environment: dict[str, str], seconds: float) -> str:
    try:
        child = subprocess.Popen(command, env=os.environ | environment, start_new_session=True)
    except FileNotFoundError:
        return f"failed: {command[0]} is not on the PATH"
    try:
        return "failed" if child.wait(max(seconds, 0)) else "passed"
    except subprocess.TimeoutExpired:
        return "out of time. Compiled code and TensorRT's timings are cached, so a second run gets further"
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)


def main() -> None:
    deadline = time.monotonic() + _SECONDS
    try:
        print(find_gpu())
    except HullspotError as error:
        sys.exit(f"error: {error}\n`make test` checks all that needs no GPU.")
    if not torch.cuda.is_available():  # The tests would all be skipped, and seem to pass.
        sys.exit(f"error: PyTorch {torch.__version__} cannot use this GPU. Name a Python whose PyTorch can: PYTHON=...")
    has_tensorrt, detail = backend_status(ENGINE_BACKEND)
    outcomes = {}
    for name, (command, environment) in (_STEPS | (_TENSORRT_STEPS if has_tensorrt else {})).items():
        print(f"\n## {name}\n", flush=True)
        outcomes[name] = run_step(command, environment, deadline - time.monotonic())
    print("", *(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")
    if not has_tensorrt:
        print(f"engines: skipped. {detail}")
    sys.exit(any(outcome != "passed" for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
