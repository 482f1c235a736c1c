"""From the names after -o to writers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from hullspot.core.appending import refuse_busy
from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.files import check_writable, refuse_overwriting
from hullspot.core.metadata import ModelInfo
from hullspot.core.urls import is_url, without_secrets
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.sources.folders import OnError


@dataclass(frozen=True)
class Format:
    """Names a context manager that takes an `Output` and yields a `Writer`. It is imported on first use."""

    module: str  # in this folder
    opener: str
    appends: bool = False  # serves a run without an end, and destroys nothing that an earlier one wrote
    needs_ground: bool = False


STDOUT, FOLDER = "-", "/"
# By suffix, or by the scheme of a URL.
FORMATS = {
    STDOUT: Format("text", "open_stdout", appends=True),
    ".jsonl": Format("text", "open_json_lines", appends=True),
    ".csv": Format("text", "open_csv", appends=True),
    ".geojson": Format("geojson", "open_collection", needs_ground=True),
    ".geojsonl": Format("geojson", "open_sequence", appends=True, needs_ground=True),
    ".gpkg": Format("geopackage", "open_geopackage", appends=True, needs_ground=True),
    ".mp4": Format("recording", "open_recording", appends=True),
    ".txt": Format("mot", "open_mot", appends=True),
    "rtsp://": Format("publishing", "open_publisher", appends=True),
    ".jpg": Format("pictures", "open_picture"),
    ".jpeg": Format("pictures", "open_picture"),
    ".png": Format("pictures", "open_picture"),
    ".json": Format("label_files", "open_coco"),
    ".labelme": Format("label_files", "open_labelme"),
    ".html": Format("contact_sheet", "open_contact_sheet"),
    FOLDER: Format("pictures", "open_folder", appends=True),
}


@contextmanager
def open_writers(
    targets: Sequence[str],
    sources: Sequence[str],
    model: Path,
    info: ModelInfo,
    on_error: OnError,
    *,
    append: bool = False,
) -> Iterator[list[Writer]]:
    """A writer for each target, or for stdout.

    Files take their place only if the block ends without an error. With `append`, they grow frame by frame.
    """
    formats = check_targets(targets, [model, *map(Path, sources)], append)
    names = [without_secrets(source) for source in sources]
    with ExitStack() as stack:
        writers = []
        for target, chosen in formats.items():
            opener = getattr(import_module(f".{chosen.module}", __package__), chosen.opener)
            writers.append(stack.enter_context(opener(Output(target, names, info, on_error, append))))
        yield writers


def check_targets(targets: Sequence[str], inputs: Sequence[Path], append: bool) -> dict[str, Format]:
    """The format of each target, once it is sure that all can be written."""
    formats = {target: FORMATS[format_key(target)] for target in targets or [STDOUT]}
    for target, chosen in formats.items():
        if append and not chosen.appends:
            growing = ", ".join(key for key, each in FORMATS.items() if each.appends and key.startswith("."))
            raise HullspotError(
                f"{without_secrets(target)} cannot be appended to, as a live run, --watch and --resume need. "
                f"End it with {growing}."
            )
    if needs_ground(targets):
        require_extra("geo", "a map layer")
    files = [Path(target) for target in formats if format_key(target).startswith(".")]
    refuse_overwriting(files, inputs)
    for path in files:
        check_writable(path / "a.json" if path.suffix.lower() == ".labelme" else path)
        refuse_busy(path)
    return formats


def needs_ground(targets: Sequence[str]) -> bool:
    return any(FORMATS[format_key(target)].needs_ground for target in targets)


def format_key(target: str) -> str:
    """Its key in `FORMATS`."""
    path = Path(target)
    if target == STDOUT:
        return STDOUT
    if is_url(target):
        key = target.partition("://")[0].lower() + "://"
    elif path.suffix.lower() == ".labelme":  # a folder, but not of pictures
        key = ".labelme"
    elif target.endswith(("/", os.sep)) or os.path.isdir(target) or not path.suffix:  # noqa: PTH112 - never raises
        key = "" if os.path.isfile(path) else FOLDER  # noqa: PTH113
    else:
        key = path.suffix.lower()
    if key not in FORMATS:
        known = ", ".join(key for key in FORMATS if key.startswith("."))
        raise HullspotError(
            f"the format of {without_secrets(target)} is unknown. "
            f"End it with {known}, or give a folder, or - for stdout."
        )
    return key
