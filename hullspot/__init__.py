"""Few-shot detection in overhead imagery, folded into a small static model."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hullspot.core.detections import Detections
    from hullspot.core.errors import HullspotError
    from hullspot.runtime.detector import Detector
    from hullspot.workflows.evaluating import evaluate
    from hullspot.workflows.exporting import export_model
    from hullspot.workflows.teaching import teach

__all__ = ["Detections", "Detector", "HullspotError", "evaluate", "export_model", "teach"]

# Started in the source folder, Python takes this folder for the installed package. Here the parts lie beside it.
if not Path(__file__).with_name("core").exists():
    __path__.append(str(Path(__file__).parents[1]))

_HOMES = {
    "Detections": "core.detections",
    "Detector": "runtime.detector",
    "HullspotError": "core.errors",
    "evaluate": "workflows.evaluating",
    "export_model": "workflows.exporting",
    "teach": "workflows.teaching",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that a command loads only what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'hullspot' has no attribute '{name}'")
    return getattr(import_module(f"hullspot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
