"""From the name of a scene to its frame."""

from pathlib import Path

from rasterio.io import DatasetReader

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.urls import is_url, without_secrets
from hullspot.runtime.geo.georeferencing import read_ground
from hullspot.runtime.geo.ground import Ground
from hullspot.runtime.scenes.bands import (
    ALPHA,
    PART_OF_COLOUR,
    POLARISATIONS,
    Band,
    choose_bands,
    common_name,
    name_bands,
)
from hullspot.runtime.scenes.gdal import gdal_calls, open_dataset
from hullspot.runtime.scenes.products import band_in_name, band_set_bands, is_band_set, product_at, product_bands
from hullspot.runtime.scenes.raster import GdalRaster
from hullspot.runtime.scenes.stack import Stack
from hullspot.runtime.scenes.stretch import OPTICAL, RADAR
from hullspot.runtime.scenes.times import acquisition_time
from hullspot.runtime.sources.frame import Frame
from hullspot.runtime.sources.reading import Reading
from hullspot.runtime.tiling import Window


def open_scene(source: str, reading: Reading) -> Frame:
    """Only headers are read here."""
    with gdal_calls(source):
        bands, opened = _list_bands(source)
        chosen, names = choose_bands(bands, reading, source)
        places = dict.fromkeys(band.place for band in chosen)
        files = {place: opened.get(place) or open_dataset(place, source) for place in places}
        stack = Stack(source, chosen, files, next((band for band in bands if band.name == ALPHA), None))
        if not is_url(source) and product_at(Path(source)):
            stack.nodata = [0] * len(chosen)
        suited = RADAR if names[0] in POLARISATIONS else OPTICAL
        raster = GdalRaster(stack, names, suited if reading.stretch == "none" else reading.stretch)
        taken = acquisition_time(stack.finest, [_file_name(chosen[0].place), _file_name(source)])
    return Frame(raster, without_secrets(source), time_utc=taken)


def survey_scene(source: str) -> tuple[Window, Ground | None]:
    with gdal_calls(source):
        bands, opened = _list_bands(source)
        datasets = opened.values() or [open_dataset(band.place, source) for band in bands]
        finest = max(datasets, key=lambda dataset: dataset.width)
        return Window(0, 0, finest.width, finest.height), read_ground(finest)


def _list_bands(source: str) -> tuple[list[Band], dict[str, DatasetReader]]:
    """Also returns the file that it had to open."""
    place = source
    if not is_url(source):
        path = Path(source)
        if is_band_set(path):
            return band_set_bands(path), {}
        with file_errors("read", path):
            path.stat()
        if product := product_at(path):
            return product_bands(product), {}
        place = str(path.absolute())
    elif not source.lower().startswith(("http://", "https://")):
        raise HullspotError(f"cannot read {source}: a scene's URL must start with http:// or https://.")
    dataset, name = open_dataset(place, source), _file_name(source)
    labels = [label or "" for label in dataset.descriptions]
    names = name_bands(labels, [colour.name for colour in dataset.colorinterp], name)
    in_name = common_name(band_in_name(name), name)
    if names == [""] and (in_name in POLARISATIONS or PART_OF_COLOUR.fullmatch(in_name)):
        names = [in_name]
    return [Band(names[n], place, n + 1, labels[n]) for n in range(dataset.count)], {place: dataset}


def _file_name(place: str) -> str:
    return Path(place.partition("?")[0] if is_url(place) else place).name
