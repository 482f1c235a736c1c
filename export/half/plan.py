"""The outcome of checking FP16 on a user's pixels. A model carries it, so that `export` needs no images."""

import json
from dataclasses import asdict, dataclass

import onnx

_KEY = "hullspot_fp16"


@dataclass(frozen=True)
class HalfPlan:
    fp32: tuple[str, ...]  # the nodes, beyond the rules', that overflow or cancel
    tiles: int
    score_drift: float
    box_drift: float

    def __str__(self) -> str:
        kept = f", with {len(self.fp32)} more nodes kept in FP32 against overflow or cancellation" if self.fp32 else ""
        return f"On {self.tiles} tiles FP16 moves scores by {self.score_drift:.4f}{kept}."

    def as_metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps(asdict(self))}

    @staticmethod
    def stored_in(model: onnx.ModelProto) -> "HalfPlan | None":
        try:
            fields = json.loads({entry.key: entry.value for entry in model.metadata_props}[_KEY])
            drifts = float(fields["score_drift"]), float(fields["box_drift"])
            return HalfPlan(tuple(map(str, fields["fp32"])), int(fields["tiles"]), *drifts)
        except (KeyError, TypeError, ValueError, RecursionError):
            return None
