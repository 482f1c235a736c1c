"""Makes the starter weights: python -m hullspot.train.starter.recipe DATA -o edge.safetensors

MODEL_CARD.md, beside this file, says what DATA holds. A run that was cut off goes on when it is started again,
and only the narrowing starts afresh.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hullspot.core.geometry import bounds, upright_iou
from hullspot.core.progress import with_progress
from hullspot.labels.labels import Label, LabelledImage, Labels
from hullspot.labels.reading import read_labels
from hullspot.runtime.sources.folders import list_images
from hullspot.runtime.sources.frame import read_all
from hullspot.runtime.sources.images import open_image
from hullspot.train.base import TrainSettings, load_scenes, score_model, train_base
from hullspot.train.checkpoint import Checkpoint
from hullspot.train.model.detector import EdgeDetector
from hullspot.train.starter.narrowing import narrowed
from hullspot.train.starter.ports import Materials, Port
from hullspot.train.starter.sensors import coarse_view, radar_view

SETTINGS = TrainSettings(
    steps=13000, terms="Research only: trained on NWPU VHR-10, HRSC2016 hulls and Google Earth imagery."
)
View = Callable[[Port, np.random.Generator], np.ndarray]
_PORTS = 400  # of each kind
_WATER_PX = 140
_BY_WATER = ("ship", "harbor", "bridge")


def nwpu_with_outlines(data: Path) -> Labels:
    """The base labels, each with the published outline that matches it. Outlines of other classes are not read."""
    labels = read_labels(data / "tasks/nwpu/base.json", data)
    document = json.loads((data / "nwpu/outlines.coco.json").read_bytes())
    files = {image["id"]: image["file_name"] for image in document["images"]}
    names = {category["id"]: category["name"].replace("_", " ") for category in document["categories"]}
    outlines = defaultdict(list)
    for entry in document["annotations"]:
        if (name := names[entry["category_id"]]) in labels.classes:
            outlines[files[entry["image_id"]], name].append(np.reshape(entry["segmentation"][0], (-1, 2)).astype(float))
    images = (
        replace(image, labels=tuple(_outlined(label, outlines[image.path.name, label.name]) for label in image.labels))
        for image in labels.images
    )
    return replace(labels, images=tuple(images))


def _outlined(label: Label, outlines: list[np.ndarray]) -> Label:
    boxes = np.array([bounds(outline) for outline in outlines]).reshape(-1, 4)
    overlaps = upright_iou(label.xyxy, boxes)
    return replace(label, outline=outlines[overlaps.argmax()]) if overlaps.max(initial=0) > 0.4 else label


def rendered_ports(data: Path, nwpu: Labels, optical: Labels, folder: Path) -> list[Labels]:
    """One set as a camera sees them, and one through other sensors."""
    rng, waters = np.random.default_rng(0), _open_waters(optical)
    hulls = [read_all(open_image(path).raster) for path in list_images(data / "hull_chips")]
    dry = [image for image in nwpu.images if not any(label.name in _BY_WATER for label in image.labels)]
    lands = [read_all(image.open()) for image in dry]
    # A camera would still see the labelled objects on land, so its land has none.
    bare = [land for land, image in zip(lands, dry, strict=True) if not image.labels]
    folder.mkdir(parents=True, exist_ok=True)

    def render(
        number: int, lands: list[np.ndarray], lengths_px: tuple[float, float], view: View | None
    ) -> LabelledImage:
        port = Port(Materials(waters, lands, hulls), lengths_px, view is None, rng)
        cv2.imwrite(str(path := folder / f"{number}.jpg"), (view(port, rng) if view else port.pixels)[..., ::-1])
        return LabelledImage(path, tuple(Label("ship", bounds(outline), outline) for outline in port.ships.outlines))

    sharp = [(bare, lengths_px, None) for lengths_px in ((11, 60), (50, 180))] * _PORTS
    others = [(lands, (14, 80), coarse_view), (lands, (15, 170), radar_view)] * _PORTS
    images = [render(number, *kind) for number, kind in enumerate(with_progress(sharp + others, "rendering"))]
    return [Labels(folder, tuple(part), ("ship",)) for part in (images[: len(sharp)], images[len(sharp) :])]


def _open_waters(optical: Labels) -> list[np.ndarray]:
    """The corners of the images that hold no boat, and are too even to be land."""
    corners = [
        read_all(image.open())[:_WATER_PX, :_WATER_PX].copy()
        for image in optical.images
        if all(label.xyxy[:2].max() > _WATER_PX + 8 for label in image.labels)
    ]
    return [corner for corner in corners if np.ptp(cv2.blur(corner, (7, 7)), (0, 1)).max() < 45]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    data, output = (arguments := parser.parse_args()).data, arguments.output
    optical = read_labels(data / "tasks/optical/train.json", data)
    nwpu = nwpu_with_outlines(data)
    sets = [nwpu, optical, *rendered_ports(data, nwpu, optical, output.parent / "ports")]
    validation = read_labels(data / "tasks/nwpu/val.json", data)
    if not (wide_path := output.with_suffix(".wide.safetensors")).exists():
        print(train_base(sets, validation, wide_path, SETTINGS, resume=True))
    wide = Checkpoint.load(wide_path)
    assert isinstance(wide.model, EdgeDetector)
    narrow = narrowed(wide.model, load_scenes(sets, wide.info))
    replace(wide, model=narrow).save(output)
    print(score_model(narrow, wide.info, validation))


if __name__ == "__main__":
    main()
