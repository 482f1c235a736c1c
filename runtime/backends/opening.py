"""Opening a model file, ONNX or engine, with the backend that runs it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note
from hullspot.kernels.driver import NoGpuError
from hullspot.runtime.backends.choice import BACKEND_NAMES, ENGINE_BACKEND, choose_backend, open_backend
from hullspot.runtime.backends.contract import Backend
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, InputShape, Padding
from hullspot.runtime.backends.tensorrt.engine_file import is_engine, read_engine, read_verifier
from hullspot.runtime.model_file import has_plugins, input_dims, read_model

# A desktop or server driver, a Jetson's, and WSL's. Looking for these costs far less than starting CUDA.
_SIGNS_OF_A_GPU = (Path("/dev/nvidiactl"), Path("/dev/nvgpu"), Path("/usr/lib/wsl/lib/libcuda.so.1"))


@dataclass(frozen=True)
class OpenModel:
    info: ModelInfo
    backend: str
    runner: Backend
    verifier: Backend | None

    @property
    def tile(self) -> tuple[int, int] | None:
        """The width and height that no tile may pass, if the model was exported for one size."""
        fixed = isinstance(self.runner, FixedShapeBackend) and self.runner.shape
        return (fixed.width, fixed.height) if fixed else None


def open_model(path: Path, backend: str, threads: int | None) -> OpenModel:
    if backend not in ("auto", *BACKEND_NAMES):
        raise HullspotError(f"there is no backend '{backend}'. Choose from: auto, {', '.join(BACKEND_NAMES)}.")
    return _open_engine(path, backend) if is_engine(path) else _open_onnx(path, backend, threads)


def note_unused_gpu(path: Path, backend: str) -> None:
    """Say so if the choice of backend was left open and an NVIDIA GPU goes unused."""
    if backend == "auto" and not is_engine(path) and any(sign.exists() for sign in _SIGNS_OF_A_GPU):
        note(f"note: this run does not use the NVIDIA GPU. {_how_to_use_the_gpu(path)}")


def _how_to_use_the_gpu(path: Path) -> str:
    command = shlex.join(["hullspot", "export", str(path), "-o", str(path.with_suffix(".engine"))])
    return f"Build an engine, and give that as the model: {command}"


def _open_engine(path: Path, backend: str) -> OpenModel:
    from hullspot.runtime.backends.tensorrt.backend import TensorRtBackend

    content, info, engine = read_engine(path)
    second = read_verifier(path, engine) if info.precise else None
    if backend not in ("auto", ENGINE_BACKEND):
        raise HullspotError(f"{path} is a TensorRT engine, which {backend} cannot run. Give it {engine.source}.")
    try:
        verifier = TensorRtBackend(path, second, engine, verifies=True) if second else None
        return OpenModel(info, ENGINE_BACKEND, TensorRtBackend(path, content, engine), verifier)
    except NoGpuError as error:
        raise HullspotError(f"cannot run {path}: {error}\nOn the CPU, give {engine.source} as the model.") from error


def _open_onnx(path: Path, backend: str, threads: int | None) -> OpenModel:
    file = read_model(path)
    if backend == ENGINE_BACKEND:
        raise HullspotError(f"the tensorrt backend runs engines, not ONNX files. {_how_to_use_the_gpu(path)}")
    if has_plugins(file.model):
        raise HullspotError(
            f"{path} was exported with --plugins, for TensorRT alone. Give the file that `teach` wrote."
        )
    name = choose_backend(backend)
    del file.model.metadata_props[:]  # What is left is the graph that `teach` checked, and so has compiled already.
    try:
        runner = open_backend(name, file.model.SerializeToString(), threads)
        verifier = open_backend(name, file.verifier, threads) if file.verifier else None
    except Exception as error:  # Each library has errors of its own, with no common base.
        reason = str(error).strip().splitlines()[-1]
        raise HullspotError(f"{name} cannot load {path} ({reason}). Copy or teach it again.") from error
    batch, height, width, _ = input_dims(file.model)
    runner = Padding(runner, InputShape(batch, width, height).checked()) if width else runner
    return OpenModel(file.info, name, runner, verifier)
