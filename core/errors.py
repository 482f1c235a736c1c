"""The one error that hullspot raises, and the checks that turn outside failures into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


class HullspotError(Exception):
    """A fault that the user can mend. The message names the file, the cause and the next step."""


def require_extra(extra: str, *modules: str) -> None:
    """Stop, with the install command, unless every module is installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise HullspotError(
            f"this needs the '{extra}' extra ({', '.join(missing)} not found).\n"
            f"Install it from the hullspot source folder: pip install '.[{extra}]'"
        )


@contextmanager
def file_errors(verb: str, path: Path | str) -> Iterator[None]:
    """Report an operating system error as 'cannot <verb> <path>: <cause>'."""
    try:
        yield
    except OSError as error:
        raise HullspotError(f"cannot {verb} {path}: {error.strerror or error}.") from error
