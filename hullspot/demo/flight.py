"""A camera that flies over a still picture."""

import numpy as np

from hullspot.train.data.warps import similarity

_LAP_FRAMES = 150
_ROLL, _ZOOM = np.radians(4), 0.06


def camera_path(
    ground: tuple[int, int], view: tuple[int, int], frames: int, shake_px: float = 1.0, seed: int = 0
) -> list[np.ndarray]:
    """For each frame, the map [2, 3] from the ground's pixels to the view's. Sizes are (width, height).

    The camera pans round an ellipse that reaches the ground's edges, and rolls, zooms and shakes.
    """
    rng = np.random.default_rng(seed)
    middle, centre = np.divide(ground, 2), np.divide(view, 2)
    reach = np.maximum(middle - 1.1 * centre, 0)
    phases = 2 * np.pi * (rng.random() + np.arange(frames) / _LAP_FRAMES)
    aims = middle + reach * np.column_stack([np.cos(phases), np.sin(phases)]) + rng.normal(0, shake_px, (frames, 2))
    return [
        similarity(aim, centre, 1 + _ZOOM * np.sin(phase), _ROLL * np.sin(2 * phase))
        for aim, phase in zip(aims, phases, strict=True)
    ]
