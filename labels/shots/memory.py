"""What a checkpoint keeps of its shots, so that teaching can go on without their images: patches, with their labels."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from hullspot.core.errors import HullspotError
from hullspot.core.geometry import shared_upright_area
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import Label, LabelledImage, Labels, xyxy_of
from hullspot.labels.resized import ResizedRaster
from hullspot.labels.shots.picking import spread_shots
from hullspot.runtime.sources.frame import ArrayRaster, Raster
from hullspot.runtime.tiling import Window

_SHOTS, _NEGATIVES, _BACKGROUNDS = 96, 64, 24  # at most
_SHOT_PX, _NEGATIVE_PX, _LARGEST_PX = 448, 256, 2048  # the sides of the patches, at the working scale


def remember(labels: Labels, backgrounds: Sequence[LabelledImage], scale: float) -> bytes:
    shots, negatives = dict(spread_shots(labels, _SHOTS)), defaultdict(list)
    for image, negative in spread_out(labels.negatives(), _NEGATIVES):
        negatives[image].append(negative)
    patches: list[dict[str, Any]] = []
    for image in dict.fromkeys([*shots, *negatives]):
        patches += _patches(image, shots.get(image, []), negatives[image], scale)
    for image in spread_out(backgrounds, _BACKGROUNDS):
        raster = image.open()
        window = _window_round(np.array(raster.extent.xyxy).reshape(2, 2).mean(0), _SHOT_PX / scale, raster.extent)
        patches.append(_patch(raster, window, scale, _reaching(image.labels, window), []) | {"background": True})
    return json.dumps(patches).encode()


def recall(memory: bytes, checkpoint: Path, classes: tuple[str, ...]) -> list[LabelledImage]:
    try:
        images = [_image(patch, checkpoint / f"patch {number}") for number, patch in enumerate(json.loads(memory), 1)]
        if set(classes) != {label.name for image in images for label in image.labels if not label.ignored}:
            raise ValueError("they are not of its classes")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise HullspotError(f"the shots kept in {checkpoint} are damaged ({error}). Copy it again.") from error
    return images


def _patches(image: LabelledImage, shots: list[Label], negatives: list[Label], scale: float) -> Iterator[dict]:
    """A patch round each box that no earlier patch holds whole. A shot is an example in one patch only."""
    raster, left = image.open(), [*shots, *negatives]
    while left:
        focus = left[0]
        side = max(_SHOT_PX, 1.5 * focus.length_px * scale) if focus in shots else _NEGATIVE_PX
        window = _window_round(focus.xyxy.reshape(2, 2).mean(0), min(side, _LARGEST_PX) / scale, raster.extent)
        whole = [focus, *(label for label in left[1:] if _holds(window, label))]
        left = [label for label in left if label not in whole]
        own = [label if label in whole else replace(label, ignored=True) for label in _reaching(image.labels, window)]
        yield _patch(raster, window, scale, own, [label for label in whole if label in negatives])


def _window_round(centre: np.ndarray, side: float, extent: Window) -> Window:
    size = np.array([extent.width, extent.height])
    sides = np.minimum(round(side), size)
    start = np.clip(np.round(centre - sides / 2), 0, size - sides).astype(int)
    return Window(*start.tolist(), *(start + sides).tolist())


def _holds(window: Window, label: Label) -> bool:
    return bool((label.xyxy[:2] >= window.xyxy[:2]).all() and (label.xyxy[2:] <= window.xyxy[2:]).all())


def _reaching(labels: Sequence[Label], window: Window) -> list[Label]:
    shared = shared_upright_area(xyxy_of(labels), np.array(window.xyxy))
    return [labels[index] for index in np.flatnonzero(shared).tolist()]


def _patch(raster: Raster, window: Window, scale: float, labels: list[Label], negatives: list[Label]) -> dict[str, Any]:
    def entry(label: Label) -> dict[str, Any]:
        label = label.moved(1.0, -np.array(window.xyxy[:2]))
        outline = None if label.outline is None else label.outline.tolist()
        flags = {"oriented": label.oriented, "ignored": label.ignored}
        return {"name": label.name, "xyxy": label.xyxy.tolist(), "outline": outline, **flags}

    pixels = np.ascontiguousarray(raster.read(window, *window.scaled_size(min(scale, 1))))
    return {
        "jpeg": base64.b64encode(simplejpeg.encode_jpeg(pixels, 95)).decode(),
        "size": [window.width, window.height],
        "labels": list(map(entry, labels)),
        "negatives": list(map(entry, negatives)),
        "background": False,
    }


def _image(patch: dict[str, Any], name: Path) -> LabelledImage:
    jpeg, (width, height) = base64.b64decode(patch["jpeg"]), map(int, patch["size"])
    # A checkpoint may come from a stranger, so the sizes are checked before anything is decoded or enlarged.
    rows, columns, *_ = simplejpeg.decode_jpeg_header(jpeg)
    if max(rows, columns) > _LARGEST_PX + 1 or not (columns <= width <= 256 * columns and rows <= height <= 256 * rows):
        raise ValueError("a patch has an impossible size")
    labels, negatives = (tuple(map(_label, patch[key])) for key in ("labels", "negatives"))
    opener = partial(ResizedRaster, ArrayRaster(simplejpeg.decode_jpeg(jpeg)), width, height)
    return LabelledImage(name, labels, negatives=negatives, background=bool(patch["background"]), opener=opener)


def _label(entry: dict[str, Any]) -> Label:
    xyxy = np.array(entry["xyxy"], float).reshape(4)
    outline = None if entry["outline"] is None else np.array(entry["outline"], float).reshape(-1, 2)
    if not ((xyxy[2:] > xyxy[:2]).all() and np.isfinite(np.append(xyxy, [] if outline is None else outline)).all()):
        raise ValueError("a box is impossible")
    return Label(str(entry["name"]), xyxy, outline, bool(entry["oriented"]), bool(entry["ignored"]))
