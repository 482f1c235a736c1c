"""One batch's way through the GPU: an execution context with a stream, buffers and a CUDA graph of its own."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from hullspot.core.errors import HullspotError
from hullspot.kernels.driver import bindings, call, use_gpu
from hullspot.runtime.backends.contract import INPUT_NAME, OUTPUT_NAMES, Maps
from hullspot.runtime.backends.fixed_shape import pack
from hullspot.runtime.backends.tensorrt.candidates import CANDIDATES_NAME, as_maps, leaves_some_out
from hullspot.runtime.backends.tensorrt.library import failure

_NEXT_STEP = "Check the GPU with nvidia-smi, then export the engine again."


class Lane:
    """Nothing is allocated after it is made. A captured graph is bound to its context's state, so each has one."""

    def __init__(self, engine: Any, errors: list[str], outputs: tuple[str, str] = OUTPUT_NAMES) -> None:
        """A detector's maps come back by way of its candidates, and any other `outputs` whole."""
        self._errors, self._outputs = errors, outputs
        self._fetched = (CANDIDATES_NAME,) if outputs == OUTPUT_NAMES else outputs
        self._context = engine.create_execution_context()
        if self._context is None:
            raise failure("TensorRT cannot start the engine", errors, _NEXT_STEP)
        self._held: list[tuple[str, Any]] = []
        self._stream = call("cuStreamCreate", int(bindings().CUstream_flags.CU_STREAM_NON_BLOCKING))
        weakref.finalize(self, _release, self._stream, self._held, self._context).atexit = False
        self._host, self._device = {}, {}
        for name, dtype in ({INPUT_NAME: np.uint8} | dict.fromkeys((*outputs, *self._fetched), np.float32)).items():
            self._host[name], self._device[name] = self._allocate(tuple(engine.get_tensor_shape(name)), dtype)
            self._context.set_tensor_address(name, self._device[name])
        self._graph = self._capture()
        self.replays = self._graph is not None

    def start(self, tiles: Sequence[np.ndarray]) -> None:
        use_gpu()
        pixels = self._host[INPUT_NAME][: len(tiles)]
        pack(tiles, pixels)
        call("cuMemcpyHtoDAsync", self._device[INPUT_NAME], pixels.ctypes.data, pixels.nbytes, self._stream)
        if self.replays:
            call("cuGraphLaunch", self._graph, self._stream)
        else:
            self._enqueue()
        for name in self._fetched:
            self._download(name, 0, len(tiles))

    def finish(self, count: int, floor: float) -> list[Maps]:
        """The maps of the first tiles. They hold every cell that scores `floor`, and share no memory with the lane."""
        use_gpu()
        call("cuStreamSynchronize", self._stream)
        if self._fetched == self._outputs:
            return list(zip(*(self._host[name][:count].copy() for name in self._outputs), strict=True))
        grid = self._host[OUTPUT_NAMES[0]].shape[2:]
        return [
            self._whole_maps(index) if leaves_some_out(candidates, floor) else as_maps(candidates, grid)
            for index, candidates in enumerate(self._host[CANDIDATES_NAME][:count])
        ]

    def _whole_maps(self, index: int) -> Maps:
        for name in OUTPUT_NAMES:
            self._download(name, index, 1)
        call("cuStreamSynchronize", self._stream)
        scores, code = (self._host[name][index].copy() for name in OUTPUT_NAMES)
        return scores, code

    def _download(self, name: str, first: int, count: int) -> None:
        part = self._host[name][first : first + count]
        source = self._device[name] + first * part[0].nbytes
        call("cuMemcpyDtoHAsync", part.ctypes.data, source, part.nbytes, self._stream)

    def _allocate(self, shape: tuple[int, ...], dtype: type) -> tuple[np.ndarray, int]:
        """A pinned array, and the address of as much zeroed memory on the GPU."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        host = self._hold("cuMemFreeHost", call("cuMemHostAlloc", size, 0))
        device = self._hold("cuMemFree", call("cuMemAlloc", size))
        call("cuMemsetD8Async", device, 0, size, self._stream)
        pinned = np.ctypeslib.as_array((ctypes.c_byte * size).from_address(int(host)))
        return pinned.view(dtype).reshape(shape), int(device)

    def _capture(self) -> Any:
        """None if the engine runs but cannot be captured. That depends on the kernels that its build chose."""
        # The first run loads modules and compiles the plugins' kernels, which a capture does not allow.
        self._enqueue()
        call("cuStreamSynchronize", self._stream)
        # In a stricter mode, a lane that the garbage collector frees just now would spoil the capture.
        call("cuStreamBeginCapture", self._stream, bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
        queued = self._context.execute_async_v3(int(self._stream))
        try:
            graph = self._hold("cuGraphDestroy", call("cuStreamEndCapture", self._stream))
        except HullspotError:
            queued = False
        if not queued:
            self._errors.clear()
            return None
        return self._hold("cuGraphExecDestroy", call("cuGraphInstantiate", graph, 0))

    def _enqueue(self) -> None:
        if not self._context.execute_async_v3(int(self._stream)):
            raise failure("TensorRT cannot run the engine", self._errors, _NEXT_STEP)

    def _hold(self, release: str, resource: Any) -> Any:
        self._held.append((release, resource))
        return resource


def _release(stream: Any, held: list[tuple[str, Any]], _context: Any) -> None:
    """The context is passed so that it outlives the work on the stream."""
    use_gpu()
    for function, resource in [("cuStreamSynchronize", stream), *reversed(held), ("cuStreamDestroy", stream)]:
        getattr(bindings(), function)(resource)
