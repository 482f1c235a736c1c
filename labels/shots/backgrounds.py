"""Images that the user says hold none of the classes, or may hold any."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.labels.formats.recognising import LABEL_SUFFIXES
from hullspot.labels.labels import LabelledImage, Labels, class_key
from hullspot.labels.reading import read_labels
from hullspot.runtime.sources.folders import list_images


def list_backgrounds(
    paths: Sequence[Path], images: Path | None, labels: Labels, earlier: Sequence[str], class_field: str | None
) -> list[LabelledImage]:
    """The images in files and folders, or in label files. In those, boxes of a new or `earlier` class are spared."""
    taught, listed = set(map(class_key, (*labels.classes, *earlier))), []
    for path in paths:
        for image in _images_in(path, images, class_field):
            own = (replace(label, ignored=True) for label in image.labels if class_key(label.name) in taught)
            listed.append(replace(image, labels=tuple(own), negatives=()))
    with_shots = {image.path.resolve() for image, _ in labels.examples()}
    if clash := next((image.path for image in listed if image.path.resolve() in with_shots), None):
        raise HullspotError(f"{clash} holds a shot, so it cannot be background too. Keep background images apart.")
    return listed


def list_unlabelled(
    paths: Sequence[Path], images: Path | None, taken: Sequence[LabelledImage], class_field: str | None
) -> list[LabelledImage]:
    """The images in files and folders, or in label files, whose boxes are not read. Those `taken` are left out."""
    listed = [
        replace(image, labels=(), negatives=(), background=False)
        for path in paths
        for image in _images_in(path, images, class_field)
    ]
    known = {image.path.resolve() for image in taken}
    if paths and not (listed := [image for image in listed if image.path.resolve() not in known]):
        raise HullspotError(
            "every --unlabelled image is already among the labelled or background ones, which `teach` searches anyway. "
            "Give other images, or leave it out."
        )
    return listed


def _images_in(path: Path, images: Path | None, class_field: str | None) -> Sequence[LabelledImage]:
    if path.suffix.lower() in LABEL_SUFFIXES:
        return read_labels(path, images, class_field=class_field).images
    return [LabelledImage(file) for file in list_images(path)]
