"""Reading labels, whichever tool saved them: the format is recognised from the file or the folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.progress import note, with_progress
from hullspot.labels.assembly import assemble
from hullspot.labels.finding.named import ImageFinder
from hullspot.labels.finding.sidecars import find_sidecar_images, first_with_image
from hullspot.labels.formats.chips import read_chips
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.lines import EMPTY, read_text_labels
from hullspot.labels.formats.recognising import FORMATS, LABEL_SUFFIXES, FileReader
from hullspot.labels.formats.yolo_sets import described_names, find_description, list_split
from hullspot.labels.labels import Labels
from hullspot.runtime.scenes.products import is_product

_COMPANIONS = re.compile(r"(classes|labels|labelmap|readme.*|licen[cs]e)\.txt|sysdata\.xml|notes\.json|.*\.aux\.xml")
_SPLIT_LISTS = ("train.txt", "val.txt", "test.txt", "trainval.txt")  # unless they hold boxes, as for a test.jpg
_OTHER_FOLDERS = ("__macosx", "imagesets")


def read_labels(
    path: Path,
    images: Path | None = None,
    *,
    class_field: str | None = None,
    allow_missing: bool = False,
    use: str = "train",
) -> Labels:
    """Read a label file or folder, and find its images. With `allow_missing`, some of them may be gone.

    `class_field` is that of a vector layer. `use`, "train" or "val", picks the split of a YOLO data.yaml.
    """
    with file_errors("read", path):
        path.stat()
        reader = FileReader(images, class_field)
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        description = find_description(path) if path.is_dir() else path if is_yaml else None
        if description and (split := list_split(description, images, use)):
            parts = _read_split(split, described_names(description))
        elif path.is_dir() or description:
            parts = _read_folder(path if path.is_dir() else path.parent, reader, images)
        elif contents := reader.read(path):
            _find_images(parts := [contents], path, images)
        else:
            advice = "Unpack it first." if path.suffix.lower() == ".zip" else f"These are read: {FORMATS}."
            raise HullspotError(f"{path} is not a label file of a known format. {advice}")
        return assemble(path, parts, allow_missing)


def _read_split(split: list[tuple[Path | None, Path]], names: dict[str, str]) -> list[Contents]:
    """A text file without an image is kept only if it holds boxes, so that its image is reported as missing."""
    parts, unlabelled = [], []
    for image, file in with_progress(split, "reading labels"):
        if not file.exists():
            unlabelled.append(file)
            parts.append(Contents("YOLO", [Sheet(file, path=image)]))
        elif image or not _COMPANIONS.fullmatch(file.name.lower()):
            contents = read_text_labels(file, lambda: names)
            if contents and (image or contents.format != EMPTY):
                contents.sheets[0].path = image
                parts.append(contents)
            elif image:
                raise _not_labels(file)
    if unlabelled:
        note(f"{len(unlabelled)} images of the split have no label file, such as {unlabelled[0]}, and so no boxes.")
    return parts


def _read_folder(folder: Path, reader: FileReader, images: Path | None) -> list[Contents]:
    """Its one set of labels or, without any, its chips."""
    parts, strangers = _read_files(folder, reader)
    if whole := [part for part in parts if not part.sidecar]:
        strangers += [part.sheets[0].origin for part in parts if part.format == EMPTY]
        parts = whole
    _find_images(parts, folder, images)
    sheets = [sheet for part in parts if part.sidecar for sheet in part.sheets]
    suffixes = {sheet.origin.suffix.lower() for sheet in sheets}
    if broken := first_with_image([file for file in strangers if file.suffix.lower() in suffixes], sheets):
        raise _not_labels(broken)
    if strangers and not (parts or any(entry.is_dir() for entry in folder.iterdir())):
        raise HullspotError(f"{strangers[0]} does not start as a label file does. These are read: {FORMATS}.")
    if strangers:
        note(f"{len(strangers)} files in {folder} hold no labels and are left out, such as {strangers[0]}.")
    return parts or [read_chips(folder)]


def _read_files(folder: Path, reader: FileReader) -> tuple[list[Contents], list[Path]]:
    """What each label file says, and the files that turned out to be none."""
    parts, strangers = list[Contents](), list[Path]()
    first: tuple[str, Path] | None = None  # the format, and the file that showed it
    for file in with_progress(list(_label_files(folder)), "reading labels"):
        contents = reader.read(file)
        if file.name.lower() in _SPLIT_LISTS and (contents is None or contents.format == EMPTY):
            continue
        if contents is None:
            strangers.append(file)
            continue
        parts.append(contents)
        if contents.format == EMPTY:
            continue
        # Files that each hold a whole set are not joined: they are often a training and a test set.
        if first and (contents.format != first[0] or not contents.sidecar):
            raise HullspotError(
                f"{folder} holds several sets of labels: {first[0]} ({first[1]}) and {contents.format} ({file}). "
                "Name one file, or its own folder."
            )
        first = first or (contents.format, file)
    return parts, strangers


def _label_files(folder: Path) -> Iterator[Path]:
    """Those that may be label files, in the folder and below it. A linked folder is entered once."""

    def stop(error: OSError) -> None:
        raise HullspotError(f"cannot read {error.filename}: {error.strerror}.")

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=stop, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or is_product(Path(parent)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name.lower() not in _OTHER_FOLDERS)
        for name in sorted(files):
            if name.lower().endswith(LABEL_SUFFIXES) and not (name[0] == "." or _COMPANIONS.fullmatch(name.lower())):
                yield Path(parent, name)


def _find_images(parts: list[Contents], root: Path, images: Path | None) -> None:
    sheets = [sheet for part in parts for sheet in part.sheets if sheet.path is None]
    if not sheets:
        return
    if images is not None and not images.is_dir():
        raise HullspotError(f"{images} is not a folder. --images names the folder that holds the labelled images.")
    if parts[0].sidecar:
        find_sidecar_images(sheets, root, images)
        return
    paths = ImageFinder(sheets[0].origin, images).find_all(sheet.image for sheet in sheets)
    for sheet in sheets:
        sheet.path = paths[sheet.image]


def _not_labels(file: Path) -> HullspotError:
    return HullspotError(f"{file} is named for an image, but does not start as a label file does. Correct or move it.")
