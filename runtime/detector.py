"""The detector: a model file, a backend and the pipeline, put together."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.errors import HullspotError
from hullspot.runtime.backends.choice import choose_backend, open_backend
from hullspot.runtime.model_file import read_model
from hullspot.runtime.pipeline import DetectSettings, Pipeline
from hullspot.runtime.sources.folders import list_images
from hullspot.runtime.sources.frame import ArrayRaster, Frame, Raster
from hullspot.runtime.sources.images import open_image, open_images

_MAX_THREADS = 1024


class Detector:
    """Finds a model's classes in images of any size.

    `min_score` replaces the model's threshold for each class, and `scale` its working scale.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        min_score: float | None = None,
        scale: float | None = None,
        backend: str = "auto",
        threads: int | None = None,
    ) -> None:
        settings = DetectSettings(min_score, scale)
        if threads is not None and not 1 <= threads <= _MAX_THREADS:
            raise HullspotError(f"the number of threads must be between 1 and {_MAX_THREADS}, not {threads}.")
        graph, self.info = read_model(Path(model))
        self.backend = choose_backend(backend)
        try:
            runner = open_backend(self.backend, graph, threads)
        except Exception as error:  # Each library has errors of its own, with no common base.
            reason = str(error).strip().splitlines()[-1]
            raise HullspotError(f"{self.backend} cannot load {model} ({reason}). Copy or teach it again.") from error
        self._pipeline = Pipeline(runner, self.info, settings)

    def __call__(self, image: np.ndarray | str | os.PathLike[str] | Raster) -> Detections:
        """The finds in a uint8 RGB or grey array, an image file or a raster, best first."""
        if isinstance(image, np.ndarray):
            return self._pipeline(ArrayRaster(image))
        if isinstance(image, str | os.PathLike):
            return self._pipeline(open_image(Path(image)).raster)
        if isinstance(image, Raster):
            return self._pipeline(image)
        raise HullspotError(f"an image must be a NumPy array or a path, not {type(image).__name__}.")

    def stream(self, source: str | os.PathLike[str]) -> Iterator[tuple[Frame, Detections]]:
        """Each image of a file or folder, with its finds. Those that cannot be read raise an error after the rest."""
        failures: list[HullspotError] = []
        for frame in open_images(list_images(Path(source), failures.append), failures.append):
            yield frame, self._pipeline(frame.raster)
        if failures:
            raise HullspotError("\n".join(map(str, failures)))
