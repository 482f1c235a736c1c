"""A GeoPackage with one layer of finds, to which each scene is added in one transaction."""

import io
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from hullspot.core.appending import sole_writer
from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.files import whole_file
from hullspot.runtime.outputs.contract import Output, Writer
from hullspot.runtime.outputs.features import FIELDS, Feature, Ring, features
from hullspot.runtime.sources.frame import Frame

_LAYER = "finds"
_ROWS_AT_ONCE = 20_000


@contextmanager
def open_geopackage(output: Output) -> Iterator[Writer]:
    path = output.path
    if path.exists() and path.stat().st_size:
        with _errors(path):
            if others := [name for name, _ in pyogrio.list_layers(path) if name not in (_LAYER, "layer_styles")]:
                raise HullspotError(f"{path} holds other layers ({', '.join(others)}). Choose another output.")
    with _errors(path):
        _write(empty := io.BytesIO(), [])
    if output.append:
        with sole_writer(path) as file:
            with file_errors("write", path):
                file.write(b"" if path.stat().st_size else empty.getvalue())
            yield _LayerWriter(path, path, rows_at_once=1)
        return
    with whole_file(path) as draft:
        with file_errors("write", path):
            draft.write_bytes(empty.getvalue())
        yield (writer := _LayerWriter(draft, path, _ROWS_AT_ONCE))
        writer.flush()


def last_row(path: Path) -> int:
    """The number of the last find that was added, which stays when a user deletes some."""
    with _errors(path), closing(sqlite3.connect(path, timeout=30)) as database:
        return int(database.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = ?", [_LAYER]).fetchone()[0])


def drop_rows_after(path: Path, row: int) -> None:
    with _errors(path), closing(sqlite3.connect(path, timeout=30)) as database, database:
        database.execute(f"DELETE FROM {_LAYER} WHERE fid > ?", [row])
        database.execute("UPDATE sqlite_sequence SET seq = ? WHERE name = ?", [row, _LAYER])


class _LayerWriter:
    def __init__(self, file: Path, name: Path, rows_at_once: int) -> None:
        self._file, self._name, self._rows_at_once = file, name, rows_at_once
        self._rows: list[Feature] = []

    def write(self, frame: Frame, found: Detections) -> None:
        self._rows += features(frame, found)
        if len(self._rows) >= self._rows_at_once:
            self.flush()

    def flush(self) -> None:
        rows, self._rows = self._rows, []
        with _errors(self._name):
            _write(self._file.absolute(), rows)


def _write(file: Path | io.BytesIO, rows: Sequence[Feature]) -> None:
    shapes = _as_wkb([rings for rings, _ in rows])
    kinds = [float if kind is float else object for kind in FIELDS.values()]
    columns = [np.array([values[index] for _, values in rows], kind) for index, kind in enumerate(kinds)]
    layer = {"layer": _LAYER, "driver": "GPKG", "geometry_type": "MultiPolygon", "crs": "EPSG:4326"}
    # The QGIS of older Linux releases warns of version 1.4.
    how = {"append": True} if isinstance(file, Path) else {"dataset_options": {"VERSION": "1.2"}}
    pyogrio.raw.write(file, shapes, columns, list(FIELDS), **layer, **how)


def _as_wkb(shapes: Sequence[list[Ring]]) -> np.ndarray:
    """Multipolygons, built in one call, as one for each find would take most of the time."""
    rings = [ring for shape in shapes for ring in shape]
    points = np.array([point for ring in rings for point in ring]).reshape(-1, 2)
    offsets = np.cumsum([0, *map(len, rings)]), np.arange(len(rings) + 1), np.cumsum([0, *map(len, shapes)])
    return shapely.to_wkb(shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, offsets))


@contextmanager
def _errors(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (DataSourceError, DataLayerError, sqlite3.Error) as error:
        raise HullspotError(f"cannot write the GeoPackage {path}: {error}") from error
