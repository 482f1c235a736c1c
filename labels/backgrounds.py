"""Images that the user says hold none of the classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.labels.labels import LabelledImage, Labels, class_key
from hullspot.labels.reading import LABEL_SUFFIXES, read_labels
from hullspot.runtime.sources.folders import list_images


def list_backgrounds(
    paths: Sequence[Path], images: Path | None, labels: Labels, earlier: Sequence[str], class_field: str | None
) -> list[LabelledImage]:
    """The images in files and folders, or in label files. In those, boxes of a new or `earlier` class are spared."""
    taught, listed = set(map(class_key, (*labels.classes, *earlier))), []
    for path in paths:
        if path.suffix.lower() not in LABEL_SUFFIXES:
            listed += [LabelledImage(file) for file in list_images(path)]
            continue
        for image in read_labels(path, images, class_field=class_field).images:
            own = (replace(label, ignored=True) for label in image.labels if class_key(label.name) in taught)
            listed.append(replace(image, labels=tuple(own), negatives=()))
    with_shots = {image.path.resolve() for image, _ in labels.examples()}
    if clash := next((image.path for image in listed if image.path.resolve() in with_shots), None):
        raise HullspotError(f"{clash} holds a shot, so it cannot be background too. Keep background images apart.")
    return listed
