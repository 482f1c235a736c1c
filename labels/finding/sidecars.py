"""Finding the image of a label file that describes one image, and is named as it is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.labels.finding.file_names import absolute, is_image_there, name_key, names_in
from hullspot.labels.formats.contents import Sheet
from hullspot.runtime.sources.folders import IMAGE_SUFFIXES

_IMAGE_FOLDERS = ("images", "jpegimages", "allimages", "positive image set", "img", "imgs")
Listing = dict[str, list[Path]]  # images by their stems


def find_sidecar_images(sheets: Sequence[Sheet], root: Path, images: Path | None) -> None:
    """Set the path of each sheet whose image is found. `root` is the folder that the user named."""
    by_folder = defaultdict(list)
    for sheet in sheets:
        by_folder[sheet.origin.parent].append(sheet)
    for folder, own in by_folder.items():
        listing = _best_listing(folder, own, root, images)
        for sheet in own:
            sheet.path = (None if images else _as_stated(sheet)) or _choose(sheet, listing)
        if not root.is_file():
            taken = {sheet.path and sheet.path.stem for sheet in own}
            if left := [path for paths in listing.values() for path in paths if path.stem not in taken]:
                note(f"{len(left)} images have no label file in {folder} and are left out, such as {left[0]}.")


def first_with_image(files: Sequence[Path], sheets: Sequence[Sheet]) -> Path | None:
    """The first file for which an image of its name lies with those of the label files beside it."""
    homes = defaultdict(set)
    for sheet in sheets if files else ():
        if sheet.path:
            homes[sheet.origin.parent].add(sheet.path.parent)
    listings = {folder: _listing(sorted(homes[folder])) for folder in {file.parent for file in files}}
    return next((file for file in files if name_key(file.stem) in listings[file.parent]), None)


def _best_listing(folder: Path, sheets: Sequence[Sheet], root: Path, images: Path | None) -> Listing:
    """All of a folder's images are sought in one place, so that a namesake never stands in for a missing one."""
    best: Listing = {}
    most = 0
    for place in _places(folder, root, images):
        listing = _listing(place)
        if (count := sum(bool(_candidates(sheet, listing)) for sheet in sheets)) > most:
            best, most = listing, count
        if most == len(sheets):
            break
    return best


def _places(folder: Path, root: Path, images: Path | None) -> Iterator[list[Path]]:
    """Where tools keep images, likeliest first. A place may be several folders, as DIOR's two halves are."""
    if images:
        below = folder.relative_to(root).parts if root.is_dir() else ()
        for home in [[images], *_image_folders(images)]:
            for tail in dict.fromkeys([below, below[1:], (folder.resolve().name,), ()]):
                yield [each.joinpath(*tail) for each in home]
        return
    yield [folder]
    yield from _image_folders(folder)
    # labels/train goes with images/train, and Annotations/Oriented with JPEGImages.
    whole = absolute(folder)
    for depth, above in enumerate(list(whole.parents)[:3]):
        tail = whole.parts[len(whole.parts) - depth :]
        for home in _image_folders(above):
            yield [each.joinpath(*tail) for each in home]
            if depth == 1:
                yield home
    yield [whole.parent]


def _image_folders(parent: Path) -> list[list[Path]]:
    found = defaultdict(list)
    for name in names_in(parent):
        kind = "jpegimages" if name_key(name).startswith("jpegimages") else name_key(name)
        if kind in _IMAGE_FOLDERS:
            found[kind].append(parent / name)
    return list(found.values())


def _listing(folders: Sequence[Path]) -> Listing:
    listing = defaultdict(list)
    for path in (folder / name for folder in folders for name in names_in(folder) if not name.startswith(".")):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            listing[name_key(path.stem)].append(path)
    return listing


def _as_stated(sheet: Sheet) -> Path | None:
    """LabelMe gives the way from the label file to its image."""
    if sheet.origin.suffix.lower() != ".json" or not sheet.image:
        return None
    path = sheet.origin.parent / sheet.image.replace("\\", "/")
    return path if is_image_there(path) else None


def _candidates(sheet: Sheet, listing: Listing) -> list[Path]:
    """The file's own name comes first: the name inside it is often that of before a renaming."""
    stems = [sheet.origin.stem, PureWindowsPath(sheet.image).stem]
    if stems[0].lower().endswith(IMAGE_SUFFIXES):  # as in a.jpg.json
        stems.insert(1, Path(stems[0]).stem)
    return next((listing[key] for key in map(name_key, stems) if key in listing), [])


def _choose(sheet: Sheet, listing: Listing) -> Path | None:
    """Of images that differ only in their suffix, the one that the file names."""
    candidates = _candidates(sheet, listing)
    names = {name_key(PureWindowsPath(sheet.image).name), name_key(sheet.origin.stem)}
    candidates = [path for path in candidates if name_key(path.name) in names] or candidates
    if len(candidates) > 1:
        raise HullspotError(f"{sheet.origin} could describe {candidates[0]} or {candidates[1]}. Move one of them away.")
    return candidates[0] if candidates else None
