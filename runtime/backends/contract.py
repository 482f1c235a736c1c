"""What every backend does."""

from typing import Protocol

import numpy as np

INPUT_NAME = "pixels"
OUTPUT_NAMES = ("scores", "boxes")
Maps = tuple[np.ndarray, np.ndarray]


class Backend(Protocol):
    def run(self, batch: np.ndarray) -> Maps:
        """uint8 RGB [B, H, W, 3] -> scores [B, classes, rows, columns] and box codes [B, 9, rows, columns]."""
        ...
