"""Compiling a kernel with NVRTC on first use, and launching it."""

import ctypes
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hullspot.core.errors import HullspotError
from hullspot.kernels.driver import INSTALL, bindings, call, find_gpu, use_gpu

THREADS = 256  # as in runs.cuh
SOURCES = Path(__file__).parent
_HEADER = "runs.cuh"
_MAX_VALUES = 2**31 - 1


@dataclass(frozen=True)
class Launch:
    """One call of a kernel. Its parameters are addresses first, and then sizes."""

    source: str
    kernel: str  # with its template arguments
    addresses: Sequence[int]
    sizes: Sequence[int]

    def values(self) -> list[ctypes.c_void_p | ctypes.c_int]:
        return [*map(ctypes.c_void_p, self.addresses), *map(ctypes.c_int, self.sizes)]


def element_type(half: bool) -> str:
    return "hullspot::Half" if half else "float"


def check_sizes(*shapes: Sequence[int]) -> None:
    """The kernels count the values of an input in 32 bits."""
    for shape in shapes:
        if not 0 < math.prod(shape) <= _MAX_VALUES:
            raise HullspotError(f"a kernel's input must have 1 to {_MAX_VALUES} values, not the shape {tuple(shape)}.")


def launch(launches: Iterable[Launch], stream: int, gpu: int = 0) -> None:
    """Queue the kernels on a stream of that GPU. After a kernel's first launch, this can be captured in a graph."""
    use_gpu(gpu)
    for one in launches:
        function, blocks = _load(one.source, one.kernel, gpu)
        values = one.values()
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call("cuLaunchKernel", function, blocks, 1, 1, THREADS, 1, 1, 0, stream, ctypes.addressof(parameters), 0)


@cache
def _load(source: str, kernel: str, index: int) -> tuple[Any, int]:
    """The function, and as many blocks as the GPU holds at once."""
    gpu = find_gpu(index)
    cubin, symbol = compile_kernel(source, kernel, gpu.capability)
    function = call("cuModuleGetFunction", call("cuModuleLoadData", cubin), symbol)
    return function, gpu.multiprocessors * call("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, THREADS, 0)


def compile_kernel(source: str, kernel: str, capability: int) -> tuple[bytes, bytes]:
    """Machine code, and the kernel's symbol in it. Unlike PTX, it also loads on a driver older than NVRTC."""
    nvrtc, name = bindings("nvrtc"), f"hullspot::{kernel}".encode()
    text, header = ((SOURCES / file).read_bytes() for file in (source, _HEADER))
    try:
        _, program = nvrtc.nvrtcCreateProgram(text, source.encode(), 1, [header], [_HEADER.encode()])
    except RuntimeError as error:
        raise HullspotError(f"the kernels need NVRTC ({str(error).splitlines()[0]}).\n{INSTALL}") from error
    try:
        nvrtc.nvrtcAddNameExpression(program, name)
        options = [f"--gpu-architecture=sm_{capability}".encode(), b"--std=c++17"]
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise HullspotError(
                f"NVRTC cannot compile {source} for sm_{capability}: {log[:-1].decode().strip()}\n"
                "Use a CUDA release that knows this GPU, or export without --plugins."
            )
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return bytes(cubin), nvrtc.nvrtcGetLoweredName(program, name)[1]
    finally:
        nvrtc.nvrtcDestroyProgram(program)
