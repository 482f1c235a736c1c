"""Checkpoints: safetensors files, so that loading one runs no code."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.files import write_whole
from hullspot.core.metadata import ModelInfo
from hullspot.train.model.design import Design
from hullspot.train.model.presets import Model, build_model

STARTER = Path(__file__).parent / "starter" / "edge.safetensors"
_DESIGN_KEY = "hullspot_design"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    model: Model
    info: ModelInfo
    memory: bytes = b""  # what a taught model keeps of its shots, for `teach --base`

    def to_bytes(self) -> bytes:
        memory = {"memory": torch.frombuffer(bytearray(self.memory), dtype=torch.uint8)} if self.memory else {}
        design = {_DESIGN_KEY: json.dumps(asdict(self.model.design))}
        return tensor_bytes(self.model.state_dict() | memory, self.info.as_metadata() | design)

    def save(self, path: Path) -> None:
        write_whole(path, self.to_bytes())

    @staticmethod
    def load(path: Path) -> "Checkpoint":
        if path.suffix == ".onnx":
            raise HullspotError(f"{path} is a folded model. Give its checkpoint, {path.with_suffix('.safetensors')}.")
        tensors, metadata = read_tensors(path)
        memory = tensors.pop("memory", torch.zeros(0)).byte().numpy().tobytes()
        info = ModelInfo.from_metadata(metadata, path)
        model = build_model(_read_design(metadata, info, path), len(info.classes))
        try:
            model.load_state_dict(tensors)
        except RuntimeError as error:
            raise HullspotError(
                f"the weights in {path} do not fit its preset, '{info.arch}'. Copy it again."
            ) from error
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise HullspotError(f"some weights in {path} are not finite numbers. Copy or train it again.")
        return Checkpoint(model.eval(), info, memory)


def _read_design(metadata: dict[str, str], info: ModelInfo, path: Path) -> Design:
    try:
        fields = json.loads(metadata[_DESIGN_KEY]) | {"arch": info.arch, "width": info.width}
        return Design(**fields | {"without": tuple(fields["without"])})
    except (ValueError, KeyError, TypeError, RecursionError, HullspotError) as error:
        raise HullspotError(f"this hullspot cannot build the model in {path}: {error}") from error


def tensor_bytes(tensors: dict[str, Tensor], metadata: dict[str, str]) -> bytes:
    plain = {name: value.detach().cpu().clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}
    return save(plain, metadata)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with file_errors("read", path):
        path.open("rb").close()
        try:
            with safe_open(path, "pt") as file:
                return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
        except SafetensorError as error:
            raise HullspotError(
                f"{path} is not a whole checkpoint ({error}). Give a .safetensors file from `train` or `teach`."
            ) from error
