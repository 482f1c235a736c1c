"""Reading labels, whichever tool saved them."""

from pathlib import Path

from hullspot.labels.coco import read_coco
from hullspot.labels.labels import Labels


def read_labels(
    path: Path, images: Path | None = None, *, class_field: str | None = None, allow_missing: bool = False
) -> Labels:
    """Read a label file or folder, and find its images. With `allow_missing`, some of them may be gone."""
    return read_coco(path, images, allow_missing)
