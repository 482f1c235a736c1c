"""Finding TensorRT, and hearing what it has to say."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from hullspot.core.errors import HullspotError
from hullspot.kernels.driver import INSTALL, OUT_OF_MEMORY

STANDARD, RTX = "tensorrt", "tensorrt_rtx"
_OLDEST = (10, 3)
_OTHER_CUDA = (
    "The driver may be older than this TensorRT's CUDA. Upgrade it, or install the TensorRT for the CUDA version "
    "that nvidia-smi shows: pip uninstall tensorrt tensorrt-cu13 && pip install tensorrt-cu12"
)


def installed_library(preferred: str = STANDARD) -> str:
    if name := next((name for name in (preferred, STANDARD, RTX) if find_spec(name)), None):
        return name
    raise HullspotError(f"TensorRT is not installed.\n{INSTALL}")


def import_library(name: str) -> ModuleType:
    try:
        trt = import_module(name)
    except (ImportError, OSError) as error:
        raise HullspotError(f"{name} cannot be imported ({error}).\n{INSTALL}") from error
    if name == STANDARD and tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
        raise HullspotError(f"TensorRT {trt.__version__} is too old. Upgrade to 10.3 or later (JetPack 6.1).")
    return trt


@cache
def logger_of(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process. This one gathers `errors`."""

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message)

    return Logger()


def started(part: type, logger: Any) -> Any:
    """A builder or a runtime. Where CUDA does not start, its constructor raises a TypeError that names no cause."""
    try:
        return part(logger)
    except TypeError as error:
        raise failure("TensorRT cannot start CUDA", logger.errors, _OTHER_CUDA) from error


def failure(what: str, errors: list[str], next_step: str) -> HullspotError:
    """A message from TensorRT's own, which are taken out of `errors`."""
    said = " ".join(errors).lower().replace(" ", "")
    reason = " ".join(errors[0].split())[:400] if errors else "it gave no reason"
    errors.clear()
    if "outofmemory" in said or "insufficientmemory" in said or "insufficientworkspace" in said:
        return HullspotError(f"{what}: the GPU has too little free memory ({reason}).\n{OUT_OF_MEMORY}")
    return HullspotError(f"{what} ({reason}).\n{next_step}")
