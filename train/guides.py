"""The teacher's features of whole scenes, towards which base training draws the network's own."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from hullspot.core.files import write_whole
from hullspot.core.progress import with_progress
from hullspot.train.data.scenes import Scene
from hullspot.train.teacher import Teacher

GUIDE_CHANNELS = 64
_CELL_PX = 12


def add_guides(scenes: Sequence[Scene], cache: Path, device: torch.device) -> list[Scene]:
    """The scenes with the principal components of their teacher features. `cache` keeps them for a resumed run."""
    teacher = Teacher(device)
    files = [_described(scene, teacher, cache) for scene in with_progress(scenes, "describing the images")]
    sample = np.concatenate([np.load(file)[::3, ::3].reshape(-1, np.load(file).shape[-1]) for file in files])
    mean = sample.mean(0, np.float32)
    centred = sample - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    # Half-way whitening keeps the few strongest components, which are mostly land against water, from ruling.
    projection = axes[:, -GUIDE_CHANNELS:] / np.maximum(variances[-GUIDE_CHANNELS:], 1e-6) ** 0.25
    guides = (((np.load(file) - mean) @ projection).astype(np.float16) for file in files)
    return [replace(scene, guide=guide) for scene, guide in zip(scenes, guides, strict=True)]


def _described(scene: Scene, teacher: Teacher, cache: Path) -> Path:
    file = cache / f"{hashlib.sha256(scene.pixels.tobytes()).hexdigest()}.npy"
    if not file.exists():
        content = io.BytesIO()
        np.save(content, teacher.describe_image(scene.pixels, _CELL_PX).half().numpy())
        write_whole(file, content.getvalue())
    return file
