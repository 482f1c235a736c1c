"""The detector: a model file, a backend and the pipeline, put together."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.files import PathName, as_paths
from hullspot.runtime.backends.opening import open_model
from hullspot.runtime.pipeline import DetectSettings, Pipeline, UnsuitedError
from hullspot.runtime.scenes.products import is_product
from hullspot.runtime.sources.folders import OnError
from hullspot.runtime.sources.frame import ArrayRaster, Frame, Raster
from hullspot.runtime.sources.images import open_image
from hullspot.runtime.sources.reading import BandNames, Reading, parse_bands
from hullspot.runtime.stills import search_stills
from hullspot.runtime.video.sources import VIDEO_SUFFIXES

if TYPE_CHECKING:
    from hullspot.runtime.geo.areas import Areas
    from hullspot.runtime.video.anything import Results
    from hullspot.runtime.video.finding import Finder

_MAX_THREADS = 1024


class Detector:
    """Finds a model's classes in images and scenes of any size, and in video.

    `min_score` replaces the model's threshold for each class, and `scale` its working scale.
    `bands` replaces the taught ones, and `gsd` is the side in metres of a pixel that has no georeferencing.
    `within` and `exclude` name vector files whose polygons limit the search.
    """

    def __init__(
        self,
        model: PathName,
        *,
        min_score: float | None = None,
        scale: float | None = None,
        backend: str = "auto",
        threads: int | None = None,
        bands: BandNames = None,
        gsd: float | None = None,
        within: PathName | Sequence[PathName] = (),
        exclude: PathName | Sequence[PathName] = (),
    ) -> None:
        within, exclude, chosen = as_paths(within), as_paths(exclude), parse_bands(bands)
        settings = DetectSettings(min_score, scale, gsd_m=gsd, areas=_areas(within, exclude))
        if threads is not None and not 1 <= threads <= _MAX_THREADS:
            raise HullspotError(f"the number of threads must be between 1 and {_MAX_THREADS}, not {threads}.")
        self.model = Path(model)
        opened = open_model(self.model, backend, threads)
        self.info, self.backend = opened.info, opened.backend
        self.reading = Reading(chosen, self.info.bands, self.info.stretch)
        self.pipeline = Pipeline(opened.runner, self.info, settings, opened.tile, opened.verifier)
        self.area_files = [*within, *exclude]
        self.options: dict[str, Any] = {"min_score": min_score, "scale": scale, "bands": chosen or None, "gsd": gsd}
        self.options |= {"backend": backend, "threads": threads, "within": within, "exclude": exclude}

    def __call__(self, image: np.ndarray | PathName | Raster) -> Detections:
        """The finds in a uint8 RGB or grey array, an image or scene, or a raster, best first."""
        if isinstance(image, np.ndarray):
            image = ArrayRaster(image)
        elif isinstance(image, str | os.PathLike):
            _refuse_many(image)
            with naming(image):
                return self.pipeline(self.open(image).raster)
        elif not isinstance(image, Raster):
            advice = ' Give numpy.asarray(image.convert("RGB")).' if hasattr(image, "convert") else ""
            raise HullspotError(f"an image must be a NumPy array or a path, not {type(image).__name__}.{advice}")
        try:
            return self.pipeline(image)
        except UnsuitedError as error:
            raise HullspotError(f"the image {error}") from None

    def stream(
        self, source: PathName | Iterable[PathName] | Iterable[np.ndarray], *, track: bool = True, live: bool = False
    ) -> "Results":
        """Each frame of files, folders, streams or arrays, with its finds. Failures raise an error after the rest."""
        from hullspot.runtime.video.anything import stream_anything

        return stream_anything(source, lambda: self.new_finder(track), self.stills, live)

    def open(self, source: PathName) -> Frame:
        """An image or scene, in the model's bands and stretch."""
        return open_image(os.fspath(source), self.reading)

    def stills(
        self, images: Iterable[str], on_error: OnError, progress: bool = False
    ) -> Iterator[tuple[Frame, Detections]]:
        """The images and scenes that can be read, with their finds. With `progress`, a scene shows a bar."""

        def search(frame: Frame) -> Detections:
            with naming(frame.source):
                return self.pipeline(frame.raster, progress=progress)

        return search_stills(images, self.open, search, on_error, 1 if progress or self.options["threads"] == 1 else 2)

    def new_finder(self, track: bool) -> "Finder":
        from hullspot.runtime.video.finding import Finder

        return Finder(self.pipeline, self.info, track)


@contextmanager
def naming(source: PathName) -> Iterator[None]:
    """Say which image it is that does not suit."""
    try:
        yield
    except UnsuitedError as error:
        raise HullspotError(f"{os.fspath(source)} {error}") from None


def _refuse_many(source: PathName) -> None:
    name = os.fspath(source)
    if name.lower().endswith(VIDEO_SUFFIXES) or (os.path.isdir(name) and not is_product(Path(name))):  # noqa: PTH112 - never raises
        raise HullspotError(f"{name} is a folder or a video. Loop over detector.stream(source) for those.")


def _areas(within: list[Path], exclude: list[Path]) -> "Areas | None":
    if not (within or exclude):
        return None
    require_extra("geo", "an area")
    from hullspot.runtime.geo.areas import Areas

    return Areas(within, exclude)
