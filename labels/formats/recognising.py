"""Telling a label file's format from its suffix and content, and reading it."""

from collections.abc import Callable
from pathlib import Path

from hullspot.labels.formats import layers
from hullspot.labels.formats.coco import read_coco
from hullspot.labels.formats.contents import Contents
from hullspot.labels.formats.cvat import read_cvat
from hullspot.labels.formats.documents import read_json, read_xml
from hullspot.labels.formats.hrsc import hrsc_names, read_hrsc
from hullspot.labels.formats.labelme import read_labelme
from hullspot.labels.formats.lines import read_text_labels
from hullspot.labels.formats.vectors import read_vectors
from hullspot.labels.formats.voc import read_voc
from hullspot.labels.formats.yolo_sets import yolo_names

LABEL_SUFFIXES = (".json", ".geojson", ".xml", ".txt", *layers.LAYER_SUFFIXES)
FORMATS = "COCO, LabelMe, Pascal VOC, CVAT, HRSC2016, YOLO, DOTA, NWPU, GeoJSON, GeoPackage and Shapefile"


class FileReader:
    """`images` and `class_field` are for vector layers. A folder's list of classes is read once."""

    def __init__(self, images: Path | None, class_field: str | None) -> None:
        self._images, self._class_field = images, class_field
        self._names: dict[tuple[object, Path], dict[str, str]] = {}

    def read(self, path: Path) -> Contents | None:
        """None if it is no label file."""
        suffix = path.suffix.lower()
        if suffix in layers.LAYER_SUFFIXES:
            return read_vectors(path, layers.gdal_layers(path), self._images, self._class_field)
        if suffix == ".txt":
            return read_text_labels(path, lambda: self._names_for(path, yolo_names))
        if suffix == ".xml":
            return self._read_xml(path)
        return self._read_json(path) if suffix in (".json", ".geojson") else None

    def _read_json(self, path: Path) -> Contents | None:
        if not isinstance(document := read_json(path), dict):
            return None
        if document.get("type") in ("FeatureCollection", "Feature"):
            return read_vectors(path, layers.geojson_layers(path, document), self._images, self._class_field)
        if "shapes" in document:
            return read_labelme(path, document)
        return read_coco(path, document) if {"images", "annotations"} & document.keys() else None

    def _read_xml(self, path: Path) -> Contents | None:
        root = read_xml(path)
        if root.tag == "HRSC_Image":
            return read_hrsc(path, root, self._names_for(path, hrsc_names))
        if root.tag == "annotations":
            return read_cvat(path, root)
        return read_voc(path, root) if root.tag.lower() == "annotation" else None

    def _names_for(self, path: Path, find: Callable[[Path], dict[str, str]]) -> dict[str, str]:
        if (key := (find, path.parent)) not in self._names:
            self._names[key] = find(path)
        return self._names[key]
