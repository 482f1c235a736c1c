"""Reading labelled scenes in one set of bands, by one stretch, and at one ground resolution."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hullspot.core.metadata import ModelInfo
from hullspot.core.sampling import spread_out
from hullspot.labels.labels import LabelledImage, Labels
from hullspot.labels.resized import ResizedRaster
from hullspot.runtime.scales import check_gsd, zoom_to
from hullspot.runtime.sources.frame import Raster, SceneRaster, read_all
from hullspot.runtime.sources.images import open_image, picture_bands, survey_image
from hullspot.runtime.sources.reading import BandNames, Reading, parse_bands
from hullspot.runtime.tiling import Pair, Window

_MOST_LOOKED_AT = 8


def read_as(labels: Labels, reading: Reading) -> Labels:
    return replace(labels, images=tuple(_read_as(image, reading) for image in labels.images))


def for_teaching(
    labels: Labels,
    backgrounds: Sequence[LabelledImage],
    base: ModelInfo,
    taught_before: bool,
    bands: BandNames,
    gsd_m: float | None,
) -> tuple[Labels, list[LabelledImage], ModelInfo]:
    """The images as the model will see them, and `base` with the bands, stretch and resolution that it is to keep."""
    check_gsd(gsd_m)
    chosen, shots = parse_bands(bands), list(dict.fromkeys(image for image, _ in labels.examples()))
    surveys = {image: _survey(image, gsd_m) for image in (*labels.images, *backgrounds)}
    if not taught_before:
        names, stretch = _look_of(shots, chosen)
        known = [math.sqrt(size[0] * size[1]) for image in shots if (size := surveys[image][1])]
        typical = float(f"{statistics.median_low(known):.4g}") if known else None
        base = replace(base, bands=names, stretch=stretch, gsd_m=typical)
    reading = Reading(chosen, base.bands, base.stretch)

    def prepared(image: LabelledImage) -> LabelledImage:
        extent, size_m = surveys[image]
        return _zoomed(_read_as(image, reading), extent, zoom_to(base.gsd_m, size_m))

    return replace(labels, images=tuple(map(prepared, labels.images))), list(map(prepared, backgrounds)), base


def _look_of(shots: Sequence[LabelledImage], chosen: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """The bands and the stretch of some of the shots. Where they differ, colour counts before grey."""
    looks = []
    for image in spread_out(shots, _MOST_LOOKED_AT):
        raster = _read_as(image, Reading(chosen)).open()
        if isinstance(raster, SceneRaster):
            looks.append((raster.bands, raster.stretch))
        else:
            looks.append((picture_bands(read_all(image.open()), chosen, str(image.path)), "none"))
    return max(looks, key=lambda look: (len(look[0]), look[1] != "none"), default=(ModelInfo.bands, "none"))


def _survey(image: LabelledImage, gsd_m: float | None) -> tuple[Window, Pair | None]:
    """Its extent, and the size of its pixels on the ground."""
    extent, ground = (image.opener().extent, None) if image.opener else survey_image(image.path)
    return extent, ground.pixel_m if ground else None if gsd_m is None else (gsd_m, gsd_m)


def _read_as(image: LabelledImage, reading: Reading) -> LabelledImage:
    return image if image.opener else replace(image, opener=lambda: open_image(image.path, reading).raster)


def _zoomed(image: LabelledImage, extent: Window, zoom: Pair) -> LabelledImage:
    if zoom == (1, 1):
        return image
    width, height = extent.scaled_size(zoom)
    factor = np.array([width / extent.width, height / extent.height])
    labels, negatives = (tuple(label.moved(factor) for label in each) for each in (image.labels, image.negatives))
    return replace(image, labels=labels, negatives=negatives, size=None, opener=partial(_resized, image, width, height))


def _resized(image: LabelledImage, width: int, height: int) -> Raster:
    return ResizedRaster(image.open(), width, height)
