"""A folder of cut-out chips, with a sub-folder for each class."""

from functools import partial
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note
from hullspot.labels.formats import values
from hullspot.labels.formats.contents import Contents, Sheet
from hullspot.labels.formats.documents import read_each
from hullspot.labels.labels import BACKGROUND, class_key
from hullspot.runtime.sources.folders import walk_images

_NO_CLASSES = ("images", "jpegimages", "allimages", "train", "val", "valid", "test", "positive image set")


def read_chips(folder: Path) -> Contents:
    """Each chip is one example, which fills it."""
    chips = [chip for chip in walk_images(folder) if "__MACOSX" not in chip.parts]
    stray = next((chip for chip in chips if chip.parent == folder or _class_of(folder, chip) in _NO_CLASSES), None)
    if stray or not chips:
        raise HullspotError(
            f"{folder} holds no label files"
            + (f", and {stray} is not in a folder named for its class. " if stray else " and no images. ")
            + "Give a label file, a folder of them, or a folder with a sub-folder of chips for each class."
        )
    note(f"{folder} holds no label files, so each whole picture is taken as one example of its sub-folder's class.")
    return Contents("chips", read_each(folder, "chip", enumerate(chips, 1), partial(_sheet, folder)), sidecar=False)


def _class_of(folder: Path, chip: Path) -> str:
    return class_key(chip.relative_to(folder).parts[0])


def _sheet(folder: Path, chip: Path) -> Sheet:
    if _class_of(folder, chip) == BACKGROUND:
        return Sheet(folder, path=chip, background=True)
    label = values.upright(values.class_name(chip.relative_to(folder).parts[0]), 0.0, 0.0, 1.0, 1.0)
    return Sheet(folder, path=chip, labels=[label], in_shares=True)
