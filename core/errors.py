"""The one error that hullspot raises, and the checks that turn outside failures into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


class HullspotError(Exception):
    """A fault that the user can mend. The message names the file, the cause and the next step."""


def require_train_extra() -> None:
    """Stop, with the install command, unless PyTorch and its companions are installed."""
    if missing := [name for name in ("torch", "onnxsim", "safetensors", "huggingface_hub") if not find_spec(name)]:
        raise HullspotError(
            f"this needs the 'train' extra ({', '.join(missing)} not found).\n"
            "Install it from hullspot's source folder: pip install '.[train]'"
        )


@contextmanager
def file_errors(verb: str, path: Path | str) -> Iterator[None]:
    """Report an operating system error as 'cannot <verb> <path>: <cause>'."""
    try:
        yield
    except OSError as error:
        raise HullspotError(f"cannot {verb} {path}: {error.strerror or error}.") from error
