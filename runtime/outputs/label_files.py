"""Finds as COCO and LabelMe files, to correct in a labelling tool and teach from.

Each class keeps the form in which it was taught: an oriented box, or an upright one.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.urls import is_url
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.pictures import paths_in
from hullspot.runtime.outputs.rounding import Box, Polygon, rounded
from hullspot.runtime.outputs.text import TextSink, open_text
from hullspot.runtime.sources.frame import Frame

_COCO_START = '{"licenses": [],\n"annotations": ['
_COCO_END = '"info": {"description": "Finds by hullspot", "sha256": "%s"}}\n'  # of all that stands before this line


@contextmanager
def open_coco(output: Output) -> Iterator[Writer]:
    with file_errors("read", output.path):
        if output.path.is_file() and output.path.stat().st_size and not _is_as_written(output.path):
            raise HullspotError(f"{output.path} is not as `detect` wrote it, and may hold labels. Choose another name.")
    with open_text(output) as sink:
        yield (writer := _CocoWriter(output, sink))
        writer.finish()


@contextmanager
def open_labelme(output: Output) -> Iterator[Writer]:
    """A new folder with a file for each image. An existing one may hold corrections."""
    folder = output.path
    if os.path.lexists(folder):
        raise HullspotError(f"{folder} exists, and may hold your corrections. Choose another name.")
    draft = folder.with_name(f".{folder.name[:40]}.{os.urandom(4).hex()}.part")
    with file_errors("write", folder):
        draft.mkdir(parents=True)
    try:
        yield _LabelMeWriter(output, draft)
        with file_errors("write", folder):
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class _CocoWriter:
    def __init__(self, output: Output, sink: TextSink) -> None:
        self._output, self._sink, self._digest = output, sink, hashlib.sha256()
        self._images: list[dict[str, Any]] = []
        self._count = 0
        self._put(_COCO_START)

    def write(self, frame: Frame, found: Detections) -> None:
        name, extent = _image_name(frame, self._output, self._output.path), frame.raster.extent
        image_id, lines = len(self._images) + 1, []
        self._images.append({"id": image_id, "file_name": name, "width": extent.width, "height": extent.height})
        for class_id, score, (x0, y0, x1, y1), corners in _finds(found, self._output):
            self._count += 1
            entry = {
                "id": self._count,
                "image_id": image_id,
                "category_id": class_id + 1,
                "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
                "area": round((x1 - x0) * (y1 - y0), 2),
                "segmentation": [[value for corner in corners for value in corner]] if corners else [],
                "iscrowd": 0,
                "score": score,
            }
            lines.append(f"{',' * (self._count > 1)}\n{json.dumps(entry)}")
        self._put("".join(lines))

    def finish(self) -> None:
        classes = enumerate(self._output.info.classes, 1)
        categories = [{"id": number, "name": one.name, "oriented": one.oriented} for number, one in classes]
        for key, rows in (("images", self._images), ("categories", categories)):
            self._put(f'\n],\n"{key}": [\n' + ",\n".join(map(json.dumps, rows)))
        self._put("\n],\n")
        self._put(_COCO_END % self._digest.hexdigest())

    def _put(self, text: str) -> None:
        self._digest.update(text.encode())
        self._sink.write(text)


class _LabelMeWriter:
    def __init__(self, output: Output, folder: Path) -> None:
        self._output, self._paths, self._taken = output, paths_in(folder, output.sources), set[str]()

    def write(self, frame: Frame, found: Detections) -> None:
        picture = self._paths[frame.source]
        # LabelMe looks for a.json beside a.tif. A second image of that stem keeps its suffix, as a.png.json.
        path = picture.with_name(f"{Path(frame.source).stem if not is_url(frame.source) else picture.stem}.json")
        if str(path).casefold() in self._taken:
            path = picture.with_name(f"{picture.name}.json")
        self._taken.add(str(path).casefold())
        shapes: list[dict[str, Any]] = [
            {
                "label": found.classes[class_id],
                "points": corners or [box[:2], box[2:]],
                "shape_type": "polygon" if corners else "rectangle",
                "group_id": None,
                "description": "",
                "flags": {},
                "score": score,
                "oriented": bool(corners),
            }
            for class_id, score, box, corners in _finds(found, self._output)
        ]
        image = {"imagePath": _image_name(frame, self._output, path), "imageData": None}
        size = {"imageHeight": frame.raster.extent.height, "imageWidth": frame.raster.extent.width}
        with file_errors("write", self._output.path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"version": "5.0.1", "flags": {}, "shapes": shapes, **image, **size}))


def _finds(found: Detections, output: Output) -> Iterator[tuple[int, float, Box, Polygon | None]]:
    for class_id, score, box, corners, _ in rounded(found):
        yield class_id, score, box, corners if output.info.classes[class_id].oriented else None


def _image_name(frame: Frame, output: Output, label_file: Path) -> str:
    """The way from the label file to the image."""
    if frame.time_s is not None or frame.index:
        raise HullspotError(
            f"{output.target} describes image files, and {frame.source} is a video. Use .jsonl or .csv."
        )
    if is_url(frame.source):
        return frame.source
    image = Path(frame.source)
    return Path(os.path.relpath(image.parent.resolve() / image.name, label_file.parent.resolve())).as_posix()


def _is_as_written(path: Path) -> bool:
    """A text editor keeps the layout, so only the digest shows its corrections."""
    with path.open("rb") as file:
        if (last := file.read(len(_COCO_START))) != _COCO_START.encode():
            return False
        digest = hashlib.sha256()
        for line in file:
            digest.update(last)
            last = line
    return last == (_COCO_END % digest.hexdigest()).encode()
