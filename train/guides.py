"""The teacher's features of scenes and of single objects, towards which base training draws the network's own."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from hullspot.core.files import write_whole
from hullspot.core.progress import with_progress
from hullspot.core.sampling import spread_out
from hullspot.runtime.close_ups import close_ups
from hullspot.train.data.scenes import Scene
from hullspot.train.teacher import Teacher

GUIDE_CHANNELS = 64
_CELL_PX = 12
_GUIDED_SCENES, _PORTRAITS = 500, 5000  # The teacher is slow.
_PORTRAIT_PX = 48  # A shorter object has too little detail.


def add_guides(scenes: Sequence[Scene], teacher: Teacher, cache: Path) -> list[Scene]:
    """The scenes, some with the principal components of their features. `cache` keeps them for a resumed run."""
    files = {
        scene: _described(scene.pixels, lambda pixels: teacher.describe_image(pixels, _CELL_PX), cache)
        for scene in with_progress(spread_out(scenes, _GUIDED_SCENES), "describing the images")
    }
    reduce = _principal(np.concatenate([np.concatenate(np.load(file)[::3, ::3]) for file in files.values()]))
    return [replace(scene, guide=reduce(np.load(files[scene]))) if scene in files else scene for scene in scenes]


def add_portraits(scenes: Sequence[Scene], teacher: Teacher, cache: Path) -> np.ndarray:
    """Descriptions of large outlined objects [N, GUIDE_CHANNELS], whose places are written into the scenes.

    They come from upright close-ups, in which the teacher tells types of hull apart far better than in a scene.
    """
    large = [
        (scene, np.flatnonzero(scene.objects.shaped & (scene.objects.lengths >= _PORTRAIT_PX))) for scene in scenes
    ]
    sitters = defaultdict(list)
    for place, (scene, index) in enumerate(spread_out([(scene, i) for scene, own in large for i in own], _PORTRAITS)):
        scene.objects.portraits[index] = place
        sitters[scene].append(index)
    if not sitters:
        return np.zeros((0, GUIDE_CHANNELS), np.float16)
    views = np.concatenate([close_ups(scene.pixels, scene.objects.corners[own]) for scene, own in sitters.items()])
    parts = with_progress(np.array_split(views, len(views) // 64 + 1), "describing the objects")
    features = np.concatenate([np.load(_described(part, teacher.describe_chips, cache)) for part in parts])
    return _principal(features)(features)


def _principal(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    mean = sample.mean(0, np.float32)
    centred = sample - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    # Half-way whitening keeps the few strongest components, which are mostly land against water, from ruling.
    projection = axes[:, -GUIDE_CHANNELS:] / np.maximum(variances[-GUIDE_CHANNELS:], 1e-6) ** 0.25
    return lambda features: ((features - mean) @ projection).astype(np.float16)


def _described(pixels: np.ndarray, describe: Callable[[np.ndarray], Tensor], cache: Path) -> Path:
    file = cache / f"{hashlib.sha256(pixels.tobytes()).hexdigest()}.npy"
    if not file.exists():
        content = io.BytesIO()
        np.save(content, describe(pixels).half().numpy())
        write_whole(file, content.getvalue())
    return file
