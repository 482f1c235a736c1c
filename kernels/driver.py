"""The CUDA driver, through cuda-bindings, with its failures as messages."""

import ctypes
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from hullspot.core.errors import HullspotError

INSTALL = "Install it from hullspot's source folder: pip install '.[gpu]' (on a Jetson, see docs/jetson.md)"
OUT_OF_MEMORY = "Close other programs that use the GPU, or export with a smaller --tile or --batch."
_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


class NoGpuError(HullspotError):
    """This machine has no NVIDIA GPU that CUDA can use."""


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int  # 87 for sm_87
    multiprocessors: int

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.capability})"


def bindings(part: str = "driver") -> ModuleType:
    try:
        return import_module(f"cuda.bindings.{part}")
    except ImportError as error:
        raise HullspotError(f"this needs cuda-bindings ({error}).\n{INSTALL}") from error


def call(function: str, *arguments: object) -> Any:
    """Call the driver, and return what it gives beside its status."""
    status, *results = getattr(bindings(), function)(*arguments)
    if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
        raise HullspotError(f"the GPU has too little free memory. {OUT_OF_MEMORY}")
    if status:
        raise HullspotError(f"{function} failed with {status.name}. Check the GPU and its driver with nvidia-smi.")
    return results[0] if results else None


@cache
def find_gpu(index: int = 0) -> Gpu:
    """Ask this before TensorRT is touched: some of its builds crash on a machine without a GPU."""
    try:
        ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError as error:
        raise NoGpuError("there is no NVIDIA GPU here, or its driver is not installed.") from error
    cuda = bindings()
    if status := cuda.cuInit(0)[0]:
        raise NoGpuError(f"CUDA finds no GPU ({status.name}). Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    device = call("cuDeviceGet", index)
    major, minor, multiprocessors = (
        call("cuDeviceGetAttribute", getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device)
        for name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
    )
    return Gpu(call("cuDeviceGetName", 256, device).split(b"\0")[0].decode(), 10 * major + minor, multiprocessors)


def use_gpu(index: int = 0) -> None:
    """Give this thread the GPU's primary context, which TensorRT and PyTorch also use."""
    call("cuCtxSetCurrent", _primary_context(index))


@cache
def _primary_context(index: int) -> Any:
    find_gpu(index)
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", index))
