"""Reading a model: one ONNX file, with its metadata inside."""

from __future__ import annotations

import copy
import importlib.machinery
import importlib.util
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.metadata import ModelInfo

if TYPE_CHECKING:
    import onnx

CHECKSUM_KEY = "hullspot_crc32"
PLUGIN_DOMAIN = "hullspot"  # of the nodes that only our TensorRT plugins can run
_VERIFIER, _UINT8 = "hullspot_verifier", 2
_MAX_BYTES = 2**31 - 1  # protobuf's own limit


@dataclass(frozen=True, eq=False)
class ModelFile:
    model: onnx.ModelProto  # the first graph
    info: ModelInfo
    verifier: bytes  # the second graph of a `--precise` model


def model_bytes(model: onnx.ModelProto, metadata: dict[str, str], verifier: bytes = b"") -> bytes:
    """The second graph rides in the first as a tensor that nothing reads, so the file stays plain ONNX."""
    model = copy.deepcopy(model)
    if verifier:
        model.graph.initializer.add(name=_VERIFIER, data_type=_UINT8, dims=[len(verifier)], raw_data=verifier)
    del model.metadata_props[:]
    for key, value in (metadata | {CHECKSUM_KEY: weights_checksum(model)}).items():
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


def read_model(path: Path) -> ModelFile:
    if path.suffix == ".safetensors":
        raise HullspotError(f"{path} is a checkpoint, which only `teach --base` takes. Give the .onnx file.")
    misplaced = f"{path} is not a model. The first argument is the .onnx file that `teach` wrote."
    with file_errors("read", path):
        if path.is_dir():
            raise HullspotError(misplaced)
        if path.stat().st_size > _MAX_BYTES:
            raise HullspotError(f"{path} is larger than 2 GiB, so it is not an ONNX model.")
        graph = path.read_bytes()
    if not graph:
        raise HullspotError(f"{path} is empty. Copy or teach it again.")
    try:
        model = _messages().ModelProto.FromString(graph)
    except DecodeError as error:
        if path.suffix.lower() != ".onnx":
            raise HullspotError(misplaced) from error
        raise HullspotError(
            f"{path} is cut short, damaged, or not an ONNX model. Give the .onnx file that `teach` wrote."
        ) from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    info = ModelInfo.from_metadata(metadata, path)
    if info.precise and not any(item.name == _VERIFIER for item in model.graph.initializer):
        raise HullspotError(
            f"{path} was taught with --precise, but its second graph is missing. A tool that simplifies ONNX "
            "removes it. Give the file as `teach` wrote it."
        )
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != weights_checksum(model):
        raise HullspotError(f"the weights in {path} are damaged: their checksum is wrong. Copy or teach it again.")
    places = [place for place, item in enumerate(model.graph.initializer) if item.name == _VERIFIER]
    return ModelFile(model, info, model.graph.initializer.pop(places[0]).raw_data if places else b"")


def _messages() -> Any:
    """ONNX's protobuf classes without the rest of its package, which takes half a second to import."""
    name, package = "onnx.onnx_ml_pb2", importlib.util.find_spec("onnx")
    if name not in sys.modules:
        spec = package and importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec and spec.loader
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        sys.modules.setdefault(name, module)
    return sys.modules[name]


def weights_checksum(model: onnx.ModelProto) -> str:
    checksum = 0
    for weights in model.graph.initializer:
        checksum = zlib.crc32(weights.raw_data, checksum)
    return f"{checksum:08x}"


def has_plugins(model: onnx.ModelProto) -> bool:
    return any(node.domain == PLUGIN_DOMAIN for node in model.graph.node)


def input_dims(model: onnx.ModelProto) -> list[int]:
    """Batch, height, width and 3. A size that is left open is 0."""
    return [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
