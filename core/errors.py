"""The one error that hullspot raises, and the checks that turn outside failures into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from hullspot.core.urls import without_secrets

_EXTRAS = {
    "train": ("torch", "onnxsim", "safetensors", "huggingface_hub"),
    "geo": ("rasterio", "shapely", "pyogrio"),
    "cluster": ("distributed",),
}


class HullspotError(Exception):
    """A fault that the user can mend. The message names the file, the cause and the next step."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


def require_extra(extra: str, subject: str) -> None:
    """Stop, with the install command, unless an extra's packages are installed."""
    if missing := [name for name in _EXTRAS[extra] if not find_spec(name)]:
        raise HullspotError(
            f"{subject} needs the '{extra}' extra ({', '.join(missing)} not found).\n"
            f"Install it from hullspot's source folder: pip install '.[{extra}]'"
        )


@contextmanager
def file_errors(verb: str, path: Path | str) -> Iterator[None]:
    """Report an operating system error as 'cannot <verb> <path>: <cause>'."""
    try:
        yield
    except OSError as error:
        raise HullspotError(f"cannot {verb} {path}: {error.strerror or error}.") from error
