"""Makes the starter weights: python -m hullspot.train.starter.recipe DATA -o edge.safetensors

MODEL_CARD.md, beside this file, says what DATA holds. A run that was cut off goes on when it is started again.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hullspot.core.geometry import bounds, place, upright_iou
from hullspot.core.sampling import pick
from hullspot.labels.labels import Label, LabelledImage, Labels
from hullspot.labels.reading import read_labels
from hullspot.runtime.resampling import resample
from hullspot.runtime.sources.folders import list_images
from hullspot.runtime.sources.frame import read_all
from hullspot.runtime.sources.images import open_image
from hullspot.train.base import TrainSettings, train_base
from hullspot.train.data.objects import Objects, rounded_square
from hullspot.train.data.pasting import blend, cut_out, is_clear
from hullspot.train.data.warps import log_uniform, similarity

SETTINGS = TrainSettings(terms="Research only: trained on NWPU VHR-10, HRSC2016 hulls and Google Earth imagery.")
_HULL_SCENES = 320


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


def hull_scenes(data: Path, waters: Labels, folder: Path) -> Labels:
    """Cut-out hulls pasted, alone and abreast, at every angle among the boats of `waters`."""
    rng = np.random.default_rng(0)
    hulls = [read_all(open_image(path).raster) for path in list_images(data / "hull_chips")]
    folder.mkdir(parents=True, exist_ok=True)
    images = []
    for number in range(_HULL_SCENES):
        water = pick(waters.images, rng)
        pixels, labels = read_all(water.open()), list(water.labels)
        for _ in range(4):
            _moor(pixels, labels, hulls, rng)
        cv2.imwrite(str(path := folder / f"{number}.jpg"), pixels[..., ::-1])
        images.append(LabelledImage(path, tuple(labels)))
    return Labels(folder, tuple(images), ("ship",))


def _moor(pixels: np.ndarray, labels: list[Label], hulls: list[np.ndarray], rng: np.random.Generator) -> None:
    length, angle = log_uniform(rng, 24, 170), rng.uniform(0, 2 * np.pi)
    centre, size = rng.uniform(0.1, 0.9, 2) * pixels.shape[1::-1], pixels.shape[1::-1]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        sides = np.round([length * rng.uniform(0.85, 1.15), length / rng.uniform(3.5, 7.5)])
        outline = place(rounded_square(3.5), sides[None] / 2, sides[None], np.zeros(1))[0]
        chip = resample(pick(hulls, rng), *sides.astype(int).tolist())
        cutout = cut_out(chip, Objects.single(0, bounds(outline), outline), 1.0)
        matrix = similarity(cutout.objects.centres[0], centre, 1.0, angle, rng.random() < 0.5)
        hull = cutout.objects.moved(matrix)
        others = Objects.concatenate([Objects.single(0, label.xyxy, label.outline) for label in labels])
        if hull.xyxy.min() > 0 and (hull.xyxy[0, 2:] < size).all() and is_clear(others, hull.corners[0]):
            blend(pixels, cutout, matrix)
            labels.append(Label("ship", hull.xyxy[0], hull.outlines[0]))
        centre = centre + np.array([-np.sin(angle), np.cos(angle)]) * (sides[1] * rng.uniform(1.1, 1.5) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    data, output = (arguments := parser.parse_args()).data, arguments.output
    optical = read_labels(data / "tasks/optical/train.json", data)
    sets = [nwpu_with_outlines(data), optical, hull_scenes(data, optical, output.parent / "hull-scenes")]
    score = train_base(sets, read_labels(data / "tasks/nwpu/val.json", data), output, SETTINGS, resume=True)
    if score:
        print(json.dumps(score.as_dict()))


if __name__ == "__main__":
    main()
