"""Rough imitations of how other sensors would see a rendered port."""

import cv2
import numpy as np

from hullspot.core.geometry import fill
from hullspot.train.data.warps import log_uniform
from hullspot.train.starter.ports import SIDE_PX, Port, cloud


def coarse_view(port: Port, rng: np.random.Generator) -> np.ndarray:
    """Large pixels under haze, enlarged again as the working scale would."""
    side = round(SIDE_PX / rng.uniform(1.8, 3.6))
    small = cv2.resize(port.pixels, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    small = cv2.GaussianBlur(small, (5, 5), rng.uniform(0.3, 0.8)) + rng.normal(0, rng.uniform(0.3, 3), small.shape)
    haze = (rng.uniform(0, 0.25) * (1 + 0.6 * cloud(rng, 4))).clip(0, 1)[..., None]
    return (cv2.resize(small, (SIDE_PX, SIDE_PX)) * (1 - haze) + 200 * haze).clip(0, 255).astype(np.uint8)


def radar_view(port: Port, rng: np.random.Generator) -> np.ndarray:
    """Edges echo and water does not. The strongest echoes throw crosses, and all of it is speckled."""
    grey = cv2.GaussianBlur(port.pixels.mean(2, np.float32), (0, 0), rng.uniform(0.5, 1.2))
    edges = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    edges = (edges / (edges[port.land > 0].mean() if port.land.any() else 90)).clip(0, 5)
    sea = log_uniform(rng, 6, 90) * np.exp(rng.uniform(0, 0.3) * (cloud(rng, 4) + 0.6 * cloud(rng, 50)))
    land = log_uniform(rng, 35, 130) * (0.5 + 0.4 * edges ** rng.uniform(0.6, 1.5)) * np.exp(0.35 * cloud(rng, 12))
    echo, hulls = np.where(port.land, land + sea / 2, sea).astype(np.float32), np.zeros_like(grey)
    for outline in port.ships.outlines:
        fill(hulls, outline, log_uniform(rng, 70, 400) + float(sea.mean()))
    echo += hulls * (0.7 + 0.25 * edges) * np.exp(rng.uniform(0.3, 0.9) * cloud(rng, int(rng.integers(50, 160))))
    echo += port.land * (cloud(rng, 14) + cloud(rng, 120) > rng.uniform(1, 3)) * np.float32(rng.uniform(100, 400))
    echo += cv2.dilate(hulls, np.ones((5, 5))) * (cloud(rng, 110) > rng.uniform(0.7, 2))  # masts and cranes overhang
    for x, y in rng.integers(0, SIDE_PX, (rng.choice([0, 3, 12]), 2)).tolist():  # buoys and rocks
        cv2.circle(echo, (x, y), int(rng.integers(0, 3)), (rng.uniform(80, 400),), cv2.FILLED)
    glints = echo * ((echo > 250) & (rng.random(echo.shape) < log_uniform(rng, 0.002, 0.03)))
    arm = np.exp(-np.abs(np.arange(-40, 41, dtype=np.float32)) / log_uniform(rng, 3, 16))
    echo += cv2.filter2D(glints, -1, arm[:, None]) + rng.random() * cv2.filter2D(glints, -1, arm[None])
    grain_px, looks = log_uniform(rng, 1, 3) * np.array([rng.choice([1, 1, 2]), 1]), log_uniform(rng, 0.8, 5)
    echo = cv2.GaussianBlur(echo, (0, 0), rng.uniform(0.5, 1.8))
    echo = cv2.resize(echo, (SIDE_PX / grain_px).astype(int).tolist())
    echo = (echo * np.sqrt(rng.gamma(looks, 1 / looks, echo.shape))).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(cv2.resize(echo, (SIDE_PX, SIDE_PX)), cv2.COLOR_GRAY2RGB)
