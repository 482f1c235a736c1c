"""Reading a model: one ONNX file, with its metadata inside."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.metadata import ModelInfo

_MAX_BYTES = 2**31 - 1  # protobuf's own limit


def read_model(path: Path) -> tuple[bytes, ModelInfo]:
    """The serialised graph, and what it says of itself."""
    if path.suffix == ".safetensors":
        raise HullspotError(f"{path} is a checkpoint, which only `teach --base` takes. Give the .onnx file.")
    with file_errors("read", path):
        if path.stat().st_size > _MAX_BYTES:
            raise HullspotError(f"{path} is larger than 2 GiB, so it is not an ONNX model.")
        graph = path.read_bytes()
    try:
        model = onnx.load_model_from_string(graph)
    except DecodeError as error:
        raise HullspotError(
            f"{path} is cut short, damaged, or not an ONNX model. Give the .onnx file that `teach` wrote."
        ) from error
    return graph, ModelInfo.from_metadata({entry.key: entry.value for entry in model.metadata_props}, path)
