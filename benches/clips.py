"""Made clips with known tracks: a camera moved over real labelled images, and real hulls moved over real water."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from hullspot.core.geometry import bounds, corners_of_rectangles, rectangles_of_corners, shared_upright_area
from hullspot.demo.flight import camera_path
from hullspot.labels.labels import LabelledImage
from hullspot.runtime.sources.frame import read_all
from hullspot.train.data.warps import similarity, warp

Shot = tuple[np.ndarray, np.ndarray]  # a frame, and every object's upright box [N, 4], in or out of view
_WATER_PX = 192
_LANE_PX = 90
LIKE_A_CAMERA = {"tune": "zerolatency", "g": "10"}


def write_clip(path: Path, frames: Iterable[np.ndarray], rate: int | Fraction = 30, **x264: str) -> Path:
    """H.264 in High profile, with B-frames unless the options say otherwise."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "21", **x264})
        for index, pixels in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def pan_over(
    pixels: np.ndarray, xyxy: np.ndarray, view: tuple[int, int], frames: int, shake_px: float
) -> Iterator[Shot]:
    """Objects that lie still. A box keeps its shape while the camera rolls by a few degrees."""
    centres, halves = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]) / 2
    for camera in camera_path(pixels.shape[1::-1], view, frames, shake_px, seed=len(xyxy)):
        seen, half = centres @ camera[:, :2].T + camera[:, 2], halves * np.hypot(*camera[0, :2])
        yield warp(pixels, camera, view), np.hstack([seen - half, seen + half])


def sail_past(
    scenes: list[LabelledImage], view: tuple[int, int], frames: int, shake_px: float, seed: int
) -> Iterator[Shot]:
    """Hulls cut from the scenes, on slanted lanes in both directions, over the water of one of them."""
    rng = np.random.default_rng(seed)
    ground = (round(1.6 * view[0]), round(1.6 * view[1]))
    chosen = [scenes[index] for index in rng.permutation(len(scenes))]
    water = _water(chosen[0], ground)
    hulls = [_hull(scene, rng.integers(len(scene.labels))) for scene in chosen[: ground[1] // _LANE_PX]]
    slant = rng.uniform(-0.6, 0.6)
    ahead, abeam = np.array([np.cos(slant), np.sin(slant)]), np.array([-np.sin(slant), np.cos(slant)])
    lanes = (np.arange(len(hulls)) - (len(hulls) - 1) / 2) * _LANE_PX
    halfway = (
        np.divide(ground, 2) + lanes[:, None] * abeam + rng.uniform(-0.3, 0.3, (len(hulls), 1)) * ground[0] * ahead
    )
    velocities = rng.uniform(0.5, 4, (len(hulls), 1)) * rng.choice([-1, 1], (len(hulls), 1)) * ahead
    sides = np.array([hull.shape[1::-1] for hull in hulls], float)
    for index, camera in enumerate(camera_path(ground, view, frames, shake_px, seed)):
        centres, picture = halfway + (index - frames / 2) * velocities, warp(water, camera, view)
        for hull, centre, size in zip(hulls, centres, sides, strict=True):
            placed = camera @ np.vstack([similarity(size / 2, centre, 1, slant), (0, 0, 1)])
            centred = placed + np.column_stack([np.zeros((2, 2)), placed[:, :2].sum(1) / 2 - 0.5])
            cv2.warpAffine(hull, centred, view, picture, borderMode=cv2.BORDER_TRANSPARENT)
        corners = corners_of_rectangles(centres, sides, np.full(len(hulls), slant))
        yield picture, bounds(corners @ camera[:, :2].T + camera[:, 2])


def _hull(scene: LabelledImage, number: int) -> np.ndarray:
    (centre,), (sides,), (angle,) = rectangles_of_corners(scene.labels[number].corners[None])
    return warp(read_all(scene.open()), similarity(centre, sides / 2, 1, -angle), tuple(sides.round().astype(int)))


def _water(scene: LabelledImage, size: tuple[int, int]) -> np.ndarray:
    """The emptiest square of a scene, mirrored out to a size."""
    pixels, ships = read_all(scene.open()), np.array([label.xyxy for label in scene.labels])
    origins = (
        np.mgrid[: min(pixels.shape[:2]) - _WATER_PX : 16, : min(pixels.shape[:2]) - _WATER_PX : 16].reshape(2, -1).T
    )
    squares = np.hstack([origins - 8, origins + _WATER_PX + 8])
    x, y = origins[shared_upright_area(squares[:, None], ships).sum(1).argmin()]
    padding = [(0, size[1] - _WATER_PX), (0, size[0] - _WATER_PX), (0, 0)]
    return np.pad(pixels[y : y + _WATER_PX, x : x + _WATER_PX], padding, "symmetric")
