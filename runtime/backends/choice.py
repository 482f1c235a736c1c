"""Which backends work on this machine, and which one to take."""

from collections.abc import Callable
from types import ModuleType

from hullspot.core.errors import HullspotError
from hullspot.kernels.driver import find_gpu
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.backends.onnxruntime_cpu import OnnxRuntimeBackend
from hullspot.runtime.backends.openvino_cpu import OpenVinoBackend
from hullspot.runtime.backends.quiet import import_onnxruntime, import_openvino
from hullspot.runtime.backends.tensorrt.library import import_library, installed_library

# Those that run an ONNX file. Fastest first, as benches/speed.py measures them.
BACKENDS: dict[str, tuple[Callable[[], ModuleType], Callable[[bytes, int | None], Backend]]] = {
    "openvino": (import_openvino, OpenVinoBackend),
    "onnxruntime": (import_onnxruntime, OnnxRuntimeBackend),
}
ENGINE_BACKEND = "tensorrt"
BACKEND_NAMES = (*BACKENDS, ENGINE_BACKEND)


def backend_status(name: str) -> tuple[bool, str]:
    """Whether the backend works here, with its version or the reason why not."""
    try:
        if name == ENGINE_BACKEND:
            gpu, trt = find_gpu(), import_library(installed_library())
            return True, f"{trt.__name__} {trt.__version__} on {gpu}"
        return True, BACKENDS[name][0]().__version__
    except HullspotError as error:
        return False, " ".join(str(error).splitlines())
    except (ImportError, OSError) as error:
        return False, f"it cannot be imported ({error}). Install it with: pip install {name}"


def choose_backend(wanted: str) -> str:
    """The name of a backend that runs ONNX files here. One that is asked for by name is never swapped."""
    reasons = []
    for name in BACKENDS if wanted == "auto" else [wanted]:
        works, detail = backend_status(name)
        if works:
            return name
        reasons.append(f"the {name} backend does not work here: {detail}")
    raise HullspotError("\n".join(reasons))


def open_backend(name: str, graph: bytes, threads: int | None = None) -> Backend:
    return BACKENDS[name][1](graph, threads)
