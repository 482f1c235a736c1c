"""Reading a model: one ONNX file, with its metadata inside."""

import zlib
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.metadata import ModelInfo

CHECKSUM_KEY = "hullspot_crc32"
PLUGIN_DOMAIN = "hullspot"  # of the nodes that only our TensorRT plugins can run
_MAX_BYTES = 2**31 - 1  # protobuf's own limit


def read_model(path: Path) -> tuple[bytes, ModelInfo]:
    """The serialised graph, and what it says of itself."""
    graph, _, info = load_model(path)
    return graph, info


def load_model(path: Path) -> tuple[bytes, onnx.ModelProto, ModelInfo]:
    """The same, with the graph parsed."""
    if path.suffix == ".safetensors":
        raise HullspotError(f"{path} is a checkpoint, which only `teach --base` takes. Give the .onnx file.")
    with file_errors("read", path):
        if path.stat().st_size > _MAX_BYTES:
            raise HullspotError(f"{path} is larger than 2 GiB, so it is not an ONNX model.")
        graph = path.read_bytes()
    if not graph:
        raise HullspotError(f"{path} is empty. Copy or teach it again.")
    try:
        model = onnx.load_model_from_string(graph)
    except DecodeError as error:
        raise HullspotError(
            f"{path} is cut short, damaged, or not an ONNX model. Give the .onnx file that `teach` wrote."
        ) from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    info = ModelInfo.from_metadata(metadata, path)
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != weights_checksum(model):
        raise HullspotError(f"the weights in {path} are damaged: their checksum is wrong. Copy or teach it again.")
    return graph, model, info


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
