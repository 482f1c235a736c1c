"""What lies round YOLO's label files: the names of the classes, and the splits in data.yaml."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.labels.finding.file_names import name_key, names_in
from hullspot.labels.formats import values
from hullspot.labels.formats.documents import nearest_folders, read_each, read_text
from hullspot.runtime.sources.folders import list_images

_NAME_LISTS = ("classes.txt", "classes.names", "obj.names", "_darknet.labels", "labels.txt")
_SPLITS = {"train": ("train",), "val": ("val", "test", "train")}
_UNSET: tuple[object, ...] = (None, "", "null", "~", [])
_NAMES_KEY = re.compile(r"""\bnames["']? *:""")


def yolo_names(path: Path) -> dict[str, str]:
    """The name of each class number, for the label files in one folder."""
    for folder in nearest_folders(path):
        present = {name.lower(): name for name in names_in(folder)}
        for listing in (folder / present[name] for name in _NAME_LISTS if name in present):
            if listing.is_file() and not listing.samefile(path):
                return _numbered(listing, [line for line in read_text(listing).splitlines() if line.strip()])
        if description := find_description(folder):
            return described_names(description)
    raise HullspotError(
        f"{path} looks like YOLO, but no classes.txt or data.yaml lies in or above its folder. "
        "Write the classes into a classes.txt beside it, one on each line."
    )


def find_description(folder: Path) -> Path | None:
    """Its data.yaml, under whatever name. Other YAML files need not be valid."""
    files = sorted((*folder.glob("*.yaml"), *folder.glob("*.yml")), key=lambda file: (file.stem != "data", file))
    likely = (file for file in files if file.name[0] != "." and file.is_file() and _NAMES_KEY.search(read_text(file)))
    return next((file for file in likely if "names" in _read_yaml(file)), None)


def described_names(path: Path) -> dict[str, str]:
    if "kpt_shape" in (fields := _read_yaml(path)):
        raise HullspotError(f"{path} describes keypoints, which would be misread as polygons. Export boxes instead.")
    if not isinstance(names := fields.get("names"), list | dict):
        raise HullspotError(f"{path} has no list of 'names', which a YOLO data.yaml needs.")
    return _numbered(path, names)


def list_split(path: Path, images: Path | None, use: str) -> list[tuple[Path | None, Path]]:
    """Each image of the split that suits the use, and where its label file would be. Empty if there is no split.

    The other text files in the split's own folders follow, without an image.
    """
    fields = _read_yaml(path)
    if not (split := next((split for split in _SPLITS[use] if fields.get(split) not in _UNSET), None)):
        return []
    note(f"Reading the '{split}' split of {path}.")
    roots = [*([images] if images else []), path.parent / str(fields.get("path", "")), path.parent]
    listed, in_folders = list[Path](), list[Path]()
    for entry in fields[split] if isinstance(fields[split], list) else [fields[split]]:
        if (place := _locate(entry, roots, path)).suffix.lower() == ".txt":
            lines = (line for line in read_text(place).splitlines() if line.strip())
            listed += [_locate(line, [place.parent, *roots], place) for line in lines]
        else:
            in_folders += list_images(place)
    return _with_label_files(listed, in_folders)


def _with_label_files(listed: list[Path], in_folders: list[Path]) -> list[tuple[Path | None, Path]]:
    files = {image: _label_file(image) for image in (*listed, *in_folders)}
    # The folders of listed images may hold another split's labels too.
    texts = {text for folder in {files[image].parent for image in in_folders} for text in _text_files(folder)}
    spare = {(text.parent, name_key(text.name)): text for text in sorted(texts - set(files.values()))}
    for image, file in files.items():
        if file not in texts:
            files[image] = spare.pop((file.parent, name_key(file.name)), file)
    return [*files.items(), *((None, text) for text in spare.values())]


def _text_files(folder: Path) -> list[Path]:
    return [file for file in folder.glob("[!.]*.[tT][xX][tT]") if file.is_file()]


def _locate(entry: object, roots: list[Path], origin: Path) -> Path:
    """The leading folders may be those of another machine. The last name alone would too often be a namesake."""
    if not isinstance(entry, str) or not entry.strip():
        raise HullspotError(f"{origin} has a split that is no path. Correct it, or give the folder of label files.")
    parts = Path(entry.strip().replace("\\", "/")).parts
    for start in range(max(len(parts) - 1, 1)):
        for root in roots:
            if os.path.exists(place := root.joinpath(*parts[start:])):  # noqa: PTH110 - this one never raises
                return place
    raise HullspotError(
        f"{origin} names {entry!r:.200}, which is not there. Correct it, or give the folder of label files."
    )


def _label_file(image: Path) -> Path:
    parts, beside = list(image.parts), image.with_suffix(".txt")
    if "images" not in parts or beside.exists():
        return beside
    parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts).with_suffix(".txt")


def _numbered(path: Path, names: list[Any] | dict[str, Any]) -> dict[str, str]:
    keys, listed = (list(names), names.values()) if isinstance(names, dict) else (map(str, range(len(names))), names)
    texts = (name if isinstance(name, str) else None for name in listed)
    return dict(zip(keys, read_each(path, "name", enumerate(texts, 1), values.class_name), strict=True))


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        # This loader builds only strings, lists and dicts, so a class called `no` or `747` stays as it is written.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise HullspotError(f"{path}{line}: this is not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise HullspotError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    if isinstance(document, dict) and not isinstance(document.get("path", ""), str):
        raise HullspotError(f"the 'path' in {path} is not the name of a folder.")
    return document if isinstance(document, dict) else {}
