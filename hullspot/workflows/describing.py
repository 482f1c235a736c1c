"""The `info` workflow: a model or the machine, as fields and as text."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from hullspot.core.errors import require_extra
from hullspot.core.metadata import ModelInfo
from hullspot.core.tables import table
from hullspot.runtime.backends.choice import BACKEND_NAMES, BACKENDS, backend_status
from hullspot.runtime.backends.tensorrt.engine_file import EngineInfo, is_engine, read_engine
from hullspot.runtime.model_file import read_model


def describe_model(path: Path) -> tuple[dict[str, object], str]:
    info, engine = _read_info(path)
    facts = [
        ("preset", f"{info.arch}, width {info.width:g}, {info.precision}" + ", with a second graph" * info.precise),
        ("working scale", f"{info.scale:g} network px for each source px"),
        ("bands", f"{', '.join(info.bands)} (stretch: {info.stretch})"),
        ("ground resolution", f"{info.gsd_m:g} m" if info.gsd_m else "unknown"),
        ("terms", info.terms or "none stated"),
        *([("engine", str(engine))] if engine else []),
    ]
    classes = [
        (
            one.name,
            f"{one.threshold:.2f}",
            "oriented" if one.oriented else "upright",
            "{:g} to {:g}".format(*one.length_px),
        )
        for one in info.classes
    ]
    fields = info.as_dict() | ({"engine": asdict(engine)} if engine else {})
    return fields, f"{table(facts)}\n\n{table([('class', 'threshold', 'boxes', 'length (px)'), *classes])}"


def describe_machine() -> tuple[dict[str, object], str]:
    status = {name: backend_status(name) for name in BACKEND_NAMES}
    auto = next((name for name in BACKENDS if status[name][0]), None)
    backends = {name: {"works": works, "detail": detail} for name, (works, detail) in status.items()}
    rows = [(name, "works" if works else "does not work", detail) for name, (works, detail) in status.items()]
    choice = f"--backend auto takes {auto or 'none'} for an ONNX file, and tensorrt for an engine."
    text = f"hullspot {version('hullspot')}\n\n{table(rows)}\n\n{choice}"
    return {"version": version("hullspot"), "backends": backends, "auto": auto}, text


def _read_info(path: Path) -> tuple[ModelInfo, EngineInfo | None]:
    if is_engine(path):
        return read_engine(path)[1:]
    if path.suffix != ".safetensors":
        return read_model(path).info, None
    require_extra("train", f"the checkpoint {path}")
    from hullspot.train.checkpoint import Checkpoint

    return Checkpoint.load(path).info, None
