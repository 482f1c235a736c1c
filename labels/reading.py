"""Reading labels, whichever tool saved them: the format is recognised from the file or the folder."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.progress import note, with_progress
from hullspot.labels.assembly import assemble
from hullspot.labels.formats import layers
from hullspot.labels.formats.chips import read_chips
from hullspot.labels.formats.coco import read_coco
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.cvat import read_cvat
from hullspot.labels.formats.documents import read_json, read_xml
from hullspot.labels.formats.hrsc import hrsc_names, read_hrsc
from hullspot.labels.formats.labelme import read_labelme
from hullspot.labels.formats.lines import EMPTY, read_text_labels
from hullspot.labels.formats.vectors import read_vectors
from hullspot.labels.formats.voc import read_voc
from hullspot.labels.formats.yolo_sets import described_names, find_description, list_split, yolo_names
from hullspot.labels.image_finder import ImageFinder
from hullspot.labels.labels import Labels
from hullspot.labels.sidecars import find_sidecar_images, has_image
from hullspot.runtime.scenes.products import is_product

LABEL_SUFFIXES = (".json", ".geojson", ".xml", ".txt", *layers.LAYER_SUFFIXES)
_FORMATS = "COCO, LabelMe, Pascal VOC, CVAT, HRSC2016, YOLO, DOTA, NWPU, GeoJSON, GeoPackage and Shapefile"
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
        reader = _Reader(images, class_field)
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        description = find_description(path) if path.is_dir() else path if is_yaml else None
        if description and (split := list_split(description, images, use)):
            parts = _read_split(split, described_names(description))
        elif path.is_dir() or description:
            parts = _read_folder(path if path.is_dir() else path.parent, reader)
        elif contents := reader.read(path):
            _find_images(parts := [contents], path, images)
        else:
            advice = "Unpack it first." if path.suffix.lower() == ".zip" else f"These are read: {_FORMATS}."
            raise HullspotError(f"{path} is not a label file of a known format. {advice}")
        return assemble(path, parts, allow_missing)


@dataclass(frozen=True)
class _Reader:
    images: Path | None
    class_field: str | None
    _names: dict[tuple[object, Path], dict[str, str]] = field(default_factory=dict)

    def read(self, path: Path) -> Contents | None:
        """None if it is no label file."""
        suffix = path.suffix.lower()
        if suffix in layers.LAYER_SUFFIXES:
            return read_vectors(path, layers.gdal_layers(path), self.images, self.class_field)
        if suffix == ".txt":
            return read_text_labels(path, lambda: self._names_for(path, yolo_names))
        if suffix == ".xml":
            return self._read_xml(path)
        return self._read_json(path) if suffix in (".json", ".geojson") else None

    def _read_json(self, path: Path) -> Contents | None:
        if not isinstance(document := read_json(path), dict):
            return None
        if document.get("type") in ("FeatureCollection", "Feature"):
            return read_vectors(path, layers.geojson_layers(path, document), self.images, self.class_field)
        if "shapes" in document:
            return read_labelme(path, document)
        return read_coco(path, document) if {"images", "annotations"} & document.keys() else None

    def _read_xml(self, path: Path) -> Contents | None:
        root = read_xml(path)
        if root.tag == "HRSC_Image":
            return read_hrsc(path, root, self._names_for(path, hrsc_names))
        if root.tag == "annotations":
            return read_cvat(path, root)
        return read_voc(path, root) if root.tag.lower() == "annotation" else None

    def _names_for(self, path: Path, find: Callable[[Path], dict[str, str]]) -> dict[str, str]:
        if (key := (find, path.parent)) not in self._names:
            self._names[key] = find(path)
        return self._names[key]


def _read_split(split: list[tuple[Path | None, Path]], names: dict[str, str]) -> list[Contents]:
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


def _read_folder(folder: Path, reader: _Reader) -> list[Contents]:
    parts, strangers, kinds = [], [], dict[str, Path]()
    for file in with_progress(list(_label_files(folder)), "reading labels"):
        contents = reader.read(file)
        if file.name.lower() in _SPLIT_LISTS and (contents is None or contents.format == EMPTY):
            continue
        if contents is None:
            strangers.append(file)
            continue
        parts.append(contents)
        if contents.format != EMPTY:
            # Files that each hold a whole set are not joined: they are often a training and a test set.
            kinds.setdefault(contents.format if contents.sidecar else f"{contents.format} {file}", file)
        if len(kinds) > 1:
            listed = " and ".join(f"{kind.split(f' {folder}')[0]} ({first})" for kind, first in kinds.items())
            raise HullspotError(f"{folder} holds several sets of labels: {listed}. Name one file, or its own folder.")
    if whole := [part for part in parts if part.format != EMPTY and not part.sidecar]:
        strangers, parts = strangers + [part.sheets[0].origin for part in parts if part.format == EMPTY], whole
    _find_images(parts, folder, reader.images)
    sheets = [sheet for part in parts if part.sidecar for sheet in part.sheets]
    suffixes = {sheet.origin.suffix.lower() for sheet in sheets}
    for file in strangers:
        if file.suffix.lower() in suffixes and has_image(file, sheets):
            raise _not_labels(file)
    if strangers and not (parts or any(entry.is_dir() for entry in folder.iterdir())):
        raise HullspotError(f"{strangers[0]} does not start as a label file does. These are read: {_FORMATS}.")
    if strangers:
        note(f"{len(strangers)} files in {folder} hold no labels and are left out, such as {strangers[0]}.")
    return parts or [read_chips(folder)]


def _label_files(folder: Path) -> Iterator[Path]:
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
