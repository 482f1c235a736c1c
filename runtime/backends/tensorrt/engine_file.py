"""An engine on disk: TensorRT's own bytes, and a JSON file beside them that says what they are."""

import json
import shlex
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.metadata import METADATA_KEY, ModelInfo
from hullspot.kernels.driver import Gpu
from hullspot.runtime.backends.fixed_shape import InputShape
from hullspot.runtime.backends.tensorrt.library import RTX, STANDARD

ENGINE_SUFFIXES = (".engine", ".plan", ".trt")
_MAX_SIDECAR_BYTES = 2**24


@dataclass(frozen=True)
class EngineInfo:
    source: str  # the name of the ONNX file
    shape: InputShape
    precision: str
    plugins: bool
    library: str
    version: str
    gpu: Gpu | None  # tensorrt-rtx builds for no GPU in particular
    crc32: int
    verifier_crc32: int | None = None  # of the second engine of a `--precise` model

    def __post_init__(self) -> None:
        if self.library not in (STANDARD, RTX):
            raise ValueError(f"{self.library!r} is not a TensorRT library")

    def __str__(self) -> str:
        plugins = ", with plugins" if self.plugins else ""
        return (
            f"{self.precision}, batch {self.shape.batch}, tile {self.shape.width} x {self.shape.height}{plugins}; "
            f"{self.library} {self.version}, {self.gpu or 'for RTX GPUs'}"
        )

    def how_to_rebuild(self, path: Path) -> str:
        shape = ["--tile", f"{self.shape.width}x{self.shape.height}", "--batch", str(self.shape.batch)]
        options = ["--precision", self.precision, *shape, *["--plugins"] * self.plugins]
        return f"Build it again on this machine: hullspot export {shlex.join([self.source, *options, '-o', str(path)])}"

    def check_fits(self, path: Path, library: str, version: str, gpu: Gpu) -> None:
        """Stop unless the engine was built by this TensorRT, for this kind of GPU."""
        if (self.library, self.version) != (library, version):
            problem = f"by {self.library} {self.version}, and this machine has {library} {version}"
        elif self.gpu and self.gpu.capability != gpu.capability:
            problem = f"for {self.gpu}, and this machine has {gpu}"
        elif self.gpu and self.gpu.multiprocessors > gpu.multiprocessors:
            # Its kernels may wait for more blocks than this GPU runs at once. Every Orin has the same name and sm.
            problem = f"for {self.gpu.multiprocessors} multiprocessors, and this {gpu} has {gpu.multiprocessors}"
        else:
            return
        raise HullspotError(f"{path} was built {problem}.\n{self.how_to_rebuild(path)}")


def is_engine(path: Path) -> bool:
    return path.suffix.lower() in ENGINE_SUFFIXES


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def verifier_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.verifier")


def sidecar_content(model: ModelInfo, engine: EngineInfo) -> bytes:
    return json.dumps({"model": model.as_dict(), "engine": asdict(engine)}, indent=2).encode()


def read_engine(path: Path) -> tuple[bytes, ModelInfo, EngineInfo]:
    with file_errors("read", path):
        content = path.read_bytes()
    model, engine = _read_sidecar(sidecar_of(path))
    _check_sum(path, content, engine.crc32, path, engine)
    return content, model, engine


def read_verifier(path: Path, engine: EngineInfo) -> bytes:
    """The second engine of the `--precise` model whose first is at `path`."""
    if not (file := verifier_of(path)).is_file():
        raise HullspotError(f"{file} is missing. It is the second engine of a --precise model: copy all three files.")
    with file_errors("read", file):
        content = file.read_bytes()
    _check_sum(file, content, engine.verifier_crc32, path, engine)
    return content


def _check_sum(file: Path, content: bytes, crc32: int | None, path: Path, engine: EngineInfo) -> None:
    """TensorRT trusts the bytes that it is given, and may crash on damaged ones."""
    if zlib.crc32(content) != crc32:
        raise HullspotError(
            f"{file} is damaged, or is not the engine that {sidecar_of(path).name} describes.\n"
            f"{engine.how_to_rebuild(path)}"
        )


def _read_sidecar(path: Path) -> tuple[ModelInfo, EngineInfo]:
    if not path.is_file():
        raise HullspotError(
            f"{path} is missing. `hullspot export` writes it beside the engine, with the classes: copy both files."
        )
    with file_errors("read", path), path.open("rb") as file:
        content = file.read(_MAX_SIDECAR_BYTES)
    try:
        document = json.loads(content)
        fields = document["engine"]
        parts = {"shape": InputShape(**fields["shape"]).checked(), "gpu": fields["gpu"] and Gpu(**fields["gpu"])}
        engine, metadata = EngineInfo(**fields | parts), {METADATA_KEY: json.dumps(document["model"])}
    except (ValueError, TypeError, KeyError, RecursionError, HullspotError) as error:
        raise HullspotError(f"{path} is damaged ({error}). Copy it again, or export the engine again.") from error
    return ModelInfo.from_metadata(metadata, path), engine
