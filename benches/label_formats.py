"""The same labels, written as each tool saves them. Nothing here shares code with the readers."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyogrio.raw
import rasterio
import rasterio.warp
import shapely

WIDTH, HEIGHT, UTM = 640, 480, "EPSG:32648"
NAMES = ("ship", "storage tank")
_NWPU_NUMBERS = {"ship": 2, "storage tank": 3}


@dataclass(frozen=True)
class Box:
    name: str
    x: float
    y: float
    length: float
    breadth: float
    degrees: float = 0.0  # clockwise on screen

    @property
    def corners(self) -> list[list[float]]:
        turn = complex(math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees)))
        halves = (complex(u * self.length, v * self.breadth) / 2 for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
        return [[round(self.x + (half * turn).real, 2), round(self.y + (half * turn).imag, 2)] for half in halves]

    @property
    def flat(self) -> list[float]:
        return [value for corner in self.corners for value in corner]

    @property
    def xyxy(self) -> list[float]:
        xs, ys = zip(*self.corners, strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]


Shots = dict[str, list[Box]]  # by the stem of the image


def write_scenes(folder: Path, stems: list[str]) -> Path:
    """Blank scenes of half a metre, side by side in UTM."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, stem in enumerate(stems):
        layout = {"width": WIDTH, "height": HEIGHT, "count": 3, "dtype": "uint8", "sparse_ok": True}
        rasterio.open(folder / f"{stem}.tif", "w", "GTiff", crs=UTM, transform=_transform(number), **layout).close()
    return folder


def _transform(number: int) -> rasterio.Affine:
    return rasterio.Affine(0.5, 0, 500_000 + 400 * (number % 100), 0, -0.5, 140_000 + 400 * (number // 100))


def _save(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def _each(folder: Path, suffix: str, shots: Shots, text: Callable[[str, list[Box]], str]) -> Path:
    for stem, boxes in shots.items():
        _save(folder / f"{stem}{suffix}", text(stem, boxes))
    return folder


def _tags(**fields: object) -> str:
    return "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in fields.items())


def _names(shots: Shots) -> list[str]:
    return list(dict.fromkeys(box.name for boxes in shots.values() for box in boxes))


def coco(root: Path, shots: Shots) -> Path:
    names, annotations = _names(shots), list[dict[str, object]]()
    for number, boxes in enumerate(shots.values()):
        for box in boxes:
            x0, y0, x1, y1 = box.xyxy
            shape = {"bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)], "segmentation": [box.flat]}
            annotations.append(
                {"id": len(annotations), "image_id": number, "category_id": names.index(box.name)} | shape
            )
    images = [{"id": i, "file_name": f"{stem}.tif", "width": WIDTH, "height": HEIGHT} for i, stem in enumerate(shots)]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    document = {"images": images, "categories": categories, "annotations": annotations}
    return _save(root / "coco/instances_default.json", json.dumps(document))


def labelme(root: Path, shots: Shots) -> Path:
    def shape(box: Box) -> dict[str, object]:
        if any(one.degrees for one in next(iter(shots.values())) if one.name == box.name):
            return {"label": box.name, "points": box.corners, "shape_type": "polygon"}
        return {"label": box.name, "points": [box.xyxy[2:], box.xyxy[:2]], "shape_type": "rectangle"}

    def text(stem: str, boxes: list[Box]) -> str:
        image = {"imagePath": f"..\\images\\{stem}.tif", "imageData": None, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        return json.dumps({"version": "5.4.1", "flags": {}, "shapes": list(map(shape, boxes))} | image)

    return _each(root / "labelme", ".json", shots, text)


def _voc(folder: Path, shots: Shots, shape: Callable[[Box], str]) -> Path:
    def text(stem: str, boxes: list[Box]) -> str:
        objects = "".join(_tags(object=_tags(name=escape(box.name), difficult=0) + shape(box)) for box in boxes)
        return _tags(annotation=_tags(filename=f"{stem}.tif", size=_tags(width=WIDTH, height=HEIGHT)) + objects)

    return _each(folder, ".xml", shots, text)


def voc(root: Path, shots: Shots) -> Path:
    sides = ("xmin", "ymin", "xmax", "ymax")
    return _voc(root / "voc", shots, lambda box: _tags(bndbox=_tags(**dict(zip(sides, box.xyxy, strict=True)))))


def rotated_voc(root: Path, shots: Shots) -> Path:
    def shape(box: Box) -> str:
        return _tags(robndbox=_tags(cx=box.x, cy=box.y, w=box.length, h=box.breadth, angle=math.radians(box.degrees)))

    return _voc(root / "rotated_voc", shots, shape)


def dior(root: Path, shots: Shots) -> Path:
    tags = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]
    return _voc(root / "dior", shots, lambda box: _tags(robndbox=_tags(**dict(zip(tags, box.flat, strict=True)))))


def hrsc(root: Path, shots: Shots) -> Path:
    ids = {name: 100000001 + number for number, name in enumerate(_names(shots))}
    classes = "".join(_tags(HRSC_Class=_tags(Class_ID=key, Class_EngName=escape(name))) for name, key in ids.items())
    _save(root / "hrsc/sysdata.xml", _tags(sysdata=classes))

    def shape(box: Box) -> str:
        sides = _tags(mbox_w=box.length, mbox_h=box.breadth, mbox_ang=math.radians(box.degrees))
        return _tags(HRSC_Object=_tags(Class_ID=ids[box.name], mbox_cx=box.x, mbox_cy=box.y) + sides)

    def text(stem: str, boxes: list[Box]) -> str:
        image = _tags(Img_FileName=stem, Img_FileFmt="tif", Img_SizeWidth=WIDTH, Img_SizeHeight=HEIGHT)
        return _tags(HRSC_Image=image + _tags(HRSC_Objects="".join(map(shape, boxes))))

    return _each(root / "hrsc", ".xml", shots, text)


def cvat(root: Path, shots: Shots) -> Path:
    def shape(box: Box) -> str:
        x, y, rotation = box.length / 2, box.breadth / 2, f' rotation="{box.degrees}"' * bool(box.degrees)
        sides = f'xtl="{box.x - x}" ytl="{box.y - y}" xbr="{box.x + x}" ybr="{box.y + y}"'
        return f"<box label={quoteattr(box.name)} {sides}{rotation}></box>\n"

    images = "".join(
        f'<image name="{stem}.tif" width="{WIDTH}" height="{HEIGHT}">\n{"".join(map(shape, boxes))}</image>\n'
        for stem, boxes in shots.items()
    )
    return _save(root / "cvat/annotations.xml", f'<?xml version="1.0" encoding="utf-8"?>\n{_tags(annotations=images)}')


def _yolo(folder: Path, shots: Shots, pixels: Callable[[Box], list[float]]) -> Path:
    names = _names(shots)
    _save(folder / "classes.txt", "\n".join(names) + "\n")

    def line(box: Box) -> str:
        shares = (f"{value / (WIDTH, HEIGHT)[index % 2]:.6f}" for index, value in enumerate(pixels(box)))
        return f"{names.index(box.name)} {' '.join(shares)}\n"

    return _each(folder, ".txt", shots, lambda _, boxes: "".join(map(line, boxes)))


def yolo(root: Path, shots: Shots) -> Path:
    return _yolo(root / "yolo", shots, lambda box: [box.x, box.y, *np.subtract(box.xyxy[2:], box.xyxy[:2])])


def yolo_obb(root: Path, shots: Shots) -> Path:
    return _yolo(root / "yolo_obb", shots, lambda box: box.flat)


def dota(root: Path, shots: Shots) -> Path:
    def text(_: str, boxes: list[Box]) -> str:
        lines = (f"{' '.join(map(str, box.flat))} {box.name} 0\n" for box in boxes)
        return "imagesource:GoogleEarth\ngsd:0.5\n" + "".join(lines)

    return _each(root / "dota", ".txt", shots, text)


def nwpu(root: Path, shots: Shots) -> Path:
    def line(box: Box) -> str:
        return "({},{}),({},{}),{} \n".format(*box.xyxy, _NWPU_NUMBERS[box.name])

    return _each(root / "nwpu", ".txt", shots, lambda _, boxes: "".join(map(line, boxes)))


def _rings(shots: Shots, crs: str) -> Iterator[tuple[str, np.ndarray]]:
    for number, boxes in enumerate(shots.values()):
        pixels = np.array([box.corners + box.corners[:1] for box in boxes]).reshape(-1, 2)
        metres = np.reshape(_transform(number), (3, 3))[:2] @ np.vstack([pixels.T, np.ones(len(pixels))])
        points = np.array(rasterio.warp.transform(UTM, crs, *metres)).T
        yield from zip((box.name for box in boxes), points.reshape(-1, 5, 2), strict=True)


def geojson(root: Path, shots: Shots) -> Path:
    features = [
        {
            "type": "Feature",
            "properties": {"class": name},
            "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]},
        }
        for name, ring in _rings(shots, "EPSG:4326")
    ]
    return _save(root / "geojson/shots.geojson", json.dumps({"type": "FeatureCollection", "features": features}))


def _layer(path: Path, shots: Shots, crs: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    names, rings = zip(*_rings(shots, crs), strict=True)
    shapes = shapely.to_wkb([shapely.MultiPolygon([shapely.Polygon(ring)]) for ring in rings])
    pyogrio.raw.write(path, shapes, [np.array(names, object)], ["Class"], crs=crs, geometry_type="MultiPolygon")
    return path


def projected_geojson(root: Path, shots: Shots) -> Path:
    return _layer(root / "projected_geojson/shots.geojson", shots, "EPSG:3857")


def geopackage(root: Path, shots: Shots) -> Path:
    return _layer(root / "geopackage/shots.gpkg", shots, "EPSG:4326")


def shapefile(root: Path, shots: Shots) -> Path:
    return _layer(root / "shapefile/shots.shp", shots, UTM)


UPRIGHT = (voc, yolo, nwpu)
VECTOR = (geojson, projected_geojson, geopackage, shapefile)
ORIENTED = (coco, labelme, rotated_voc, dior, hrsc, cvat, yolo_obb, dota, *VECTOR)
