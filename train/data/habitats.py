"""What surrounds an object. A hull that is pasted on land teaches that any bright speck on land is a ship."""

from dataclasses import dataclass

import cv2
import numpy as np

_CALM_SHARE = 0.3
_HUE_STEP, _LIGHT_STEP = 0.1, 1.0  # in the logarithm of the colours
_HAZE, _LEAST_ROUGHNESS = 12.0, 2.5  # so that noise in the dark counts for little


@dataclass(frozen=True, eq=False)
class Habitat:
    """The calmest part of some ground: beside a moored ship that is the water, and not the quay."""

    colour: np.ndarray
    roughness: float

    @staticmethod
    def round_about(pixels: np.ndarray, centre: np.ndarray, length_px: float) -> "Habitat":
        reach_px = length_px + 8
        (left, top), (right, bottom) = np.maximum(centre - reach_px, 0).astype(int), (centre + reach_px + 1).astype(int)
        ground = cv2.resize(pixels[top:bottom, left:right], (24, 24), interpolation=cv2.INTER_AREA)
        ranges = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).mean(2).ravel()
        calm = np.argsort(ranges)[: round(_CALM_SHARE * len(ranges))]
        return Habitat(ground.reshape(-1, 3)[calm].mean(0), float(ranges[calm[-1]]) + _LEAST_ROUGHNESS)

    def strangeness(self, other: "Habitat") -> float:
        """About 1 where the other is twice as rough, or of a clearly different colour. Calmer ground is not strange."""
        rougher = max(np.log2(other.roughness / self.roughness), 0)
        ratios = np.log((other.colour + _HAZE) / (self.colour + _HAZE))
        return float(rougher + ratios.std() / _HUE_STEP + abs(ratios.mean()) / _LIGHT_STEP)
