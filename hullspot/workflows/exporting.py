"""The `export` workflow: a taught model as a TensorRT engine, or as the ONNX graph that TensorRT would be given."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import onnx

from hullspot.core.errors import HullspotError
from hullspot.core.files import PathName, check_writable, refuse_overwriting, write_together, write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.core.progress import note
from hullspot.export.half.plan import HalfPlan
from hullspot.export.half.samples import sample_tiles
from hullspot.export.half.search import plan_half
from hullspot.export.pairs import without_pairs
from hullspot.export.tensorrt.building import Toolchain, build_engine
from hullspot.export.tensorrt.graph import engine_graph
from hullspot.export.verifier import verifier_engine_graph
from hullspot.runtime.backends.fixed_shape import InputShape
from hullspot.runtime.backends.tensorrt.engine_file import (
    EngineInfo,
    is_engine,
    sidecar_content,
    sidecar_of,
    verifier_of,
)
from hullspot.runtime.model_file import ModelFile, has_plugins, input_dims, model_bytes, read_model
from hullspot.runtime.tiling import TILE_PX, padded


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    half: HalfPlan | None
    engine: EngineInfo | None

    def __str__(self) -> str:
        wrote = f"Wrote {' and '.join(map(str, self.files))}{f' ({self.engine})' if self.engine else ''}."
        return f"{self.half}\n{wrote}" if self.half else wrote


def export_model(
    model: PathName,
    output: PathName,
    *,
    precision: str = "fp16",
    batch: int = 1,
    tile: int | tuple[int, int] | str = TILE_PX,
    plugins: bool = False,
    images: PathName | Sequence[PathName] = (),
) -> Exported:
    """Write `output` (.engine or .onnx) for one batch and tile size: a side, or a width and height, rounded up.

    `teach` checked FP16 on the shots. `images` checks it on other pixels as well.
    `plugins` uses our CUDA kernels, where the preset has work for them.
    """
    source, target, shape = Path(model), Path(output), InputShape(batch, *map(padded, _tile_size(tile))).checked()
    if precision not in ("fp16", "fp32"):
        raise HullspotError(f"the precision must be fp16 or fp32, not '{precision}'.")
    if images and precision == "fp32":
        raise HullspotError("--images checks FP16, which --precision fp32 leaves out. Give one of them.")
    _check_output(source, target)
    taught = _read_taught(source)
    floats, info = without_pairs(taught.model), taught.info
    toolchain = Toolchain.find() if is_engine(target) else None
    named = [images] if isinstance(images, str | PathLike) else images
    half = _half_plan(floats, info, source, named) if precision == "fp16" else None
    graph, info = engine_graph(floats, len(info.classes), shape, half, plugins), replace(info, precision=precision)
    if plugins and not has_plugins(graph):
        note(f"note: this '{info.arch}' model has no work for the plugins, so it is exported without them.")
    if not toolchain:
        write_whole(target, model_bytes(graph, info.as_metadata(), taught.verifier))
        return Exported((target,), half, None)
    engines = _build_engines(graph, taught.verifier, precision, toolchain, target)
    built_by = (toolchain.library, toolchain.version, toolchain.gpu)
    sums = map(zlib.crc32, engines.values())
    engine = EngineInfo(source.name, shape, precision, has_plugins(graph), *built_by, *sums)
    write_together(engines | {sidecar_of(target): sidecar_content(info, engine)})
    return Exported((*engines, sidecar_of(target)), half, engine)


def _build_engines(
    graph: onnx.ModelProto, verifier: bytes, precision: str, toolchain: Toolchain, target: Path
) -> dict[Path, bytes]:
    note(f"Building with {toolchain.library} {toolchain.version}. A first build can take minutes.")
    graphs = {target: graph}
    if verifier:
        graphs[verifier_of(target)] = verifier_engine_graph(onnx.load_model_from_string(verifier), precision == "fp16")
    return {path: build_engine(each.SerializeToString(), toolchain) for path, each in graphs.items()}


def _tile_size(tile: int | tuple[int, int] | str) -> tuple[int, int]:
    if isinstance(tile, tuple):
        return tile
    if not (sides := re.fullmatch(r"(\d{1,9})(?:\s*[x,]\s*(\d{1,9}))?", str(tile).strip(), re.IGNORECASE)):
        raise HullspotError(f"the tile must be a side or WIDTHxHEIGHT, such as 640 or 1280x720, not '{tile}'.")
    return int(sides[1]), int(sides[2] or sides[1])


def _check_output(source: Path, target: Path) -> None:
    if not is_engine(target) and target.suffix != ".onnx":
        raise HullspotError(f"the output of `export` must end with .engine or .onnx, and {target} does not.")
    files = (target, sidecar_of(target), verifier_of(target)) if is_engine(target) else (target,)
    refuse_overwriting(files, [source])
    for path in files:
        check_writable(path)
    if target.suffix == ".onnx" and target.exists() and target.with_suffix(".safetensors").exists():
        raise HullspotError(f"{target} is a taught model, and would be replaced. Choose another output.")


def _read_taught(source: Path) -> ModelFile:
    if not is_engine(source) and not all(input_dims((taught := read_model(source)).model)):
        return taught
    raise HullspotError(f"{source} is already exported. Give the .onnx file that `teach` wrote.")


def _half_plan(floats: onnx.ModelProto, info: ModelInfo, source: Path, images: Sequence[PathName]) -> HalfPlan:
    stored = HalfPlan.stored_in(floats)
    if images:
        return plan_half(floats, sample_tiles(images, info), stored.fp32 if stored else ())
    if not stored:
        raise HullspotError(
            f"{source} holds no check of FP16 on real pixels. Name some with --images, or use --precision fp32."
        )
    return stored
