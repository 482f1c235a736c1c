"""The objects in a training picture."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from hullspot.core.geometry import (
    bounds,
    corners_of_xyxy,
    enclosing_rectangle,
    rectangles_of_corners,
    shared_upright_area,
    sizes_of_xyxy,
)
from hullspot.train.data.warps import rotations, target_points

IGNORED = -1  # in place of a class: neither an example nor background
OUTLINE_POINTS = 24
_MIN_VISIBLE = 0.6
_TURNS = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


@dataclass(frozen=True, eq=False)
class Objects:
    outlines: np.ndarray  # [N, OUTLINE_POINTS, 2]: convex, and its bounds are the upright box however it is turned
    corners: np.ndarray  # [N, 4, 2], the oriented boxes
    class_ids: np.ndarray  # [N]
    shaped: np.ndarray  # [N], false where only the upright box is known
    drawn: np.ndarray  # [N], false where the box is the model's own
    portraits: np.ndarray  # [N], the place of the teacher's description of each, or -1
    slack_px: np.ndarray  # [N], by how much the box was drawn larger than the object

    def __len__(self) -> int:
        return len(self.class_ids)

    def __getitem__(self, chosen: np.ndarray | list[int]) -> "Objects":
        return Objects(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @cached_property
    def xyxy(self) -> np.ndarray:
        return bounds(self.outlines)

    @property
    def centres(self) -> np.ndarray:
        return self.xyxy.reshape(-1, 2, 2).mean(1)

    @property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(np.diff(self.corners[:, :3], axis=1), axis=2).max(1)

    def moved(self, matrix: np.ndarray) -> "Objects":
        """The objects under an affine transform [2, 3]."""
        outlines, corners = target_points(matrix, self.outlines), target_points(matrix, self.corners)
        if matrix[0, 0] * matrix[1, 1] < matrix[0, 1] * matrix[1, 0]:
            corners = corners[:, [1, 0, 3, 2]]  # clockwise again, after a mirror
        moved, zoom = replace(self, outlines=outlines, corners=corners), np.hypot(*matrix[:, 0])
        # People leave the same few pixels round a small object as round a large one.
        return moved._grown((1 - zoom) * self.slack_px) if zoom < 1 and self.slack_px.any() else moved

    def _grown(self, extra_px: np.ndarray) -> "Objects":
        centres, sides, angles = rectangles_of_corners(self.corners)
        turns = rotations(angles)
        stretch = (turns * (1 + extra_px[:, None] / sides.clip(min=1))[:, None]) @ turns.swapaxes(1, 2)
        outlines, corners = (
            (points - centres[:, None]) @ stretch + centres[:, None] for points in (self.outlines, self.corners)
        )
        return replace(self, outlines=outlines, corners=corners)

    def seen_in(self, width: int, height: int) -> "Objects":
        """Those that reach into a picture. What is mostly outside it is no longer an example."""
        xyxy = self.xyxy
        shares = shared_upright_area(xyxy, np.array([0, 0, width, height])) / sizes_of_xyxy(xyxy).prod(1)
        return replace(self, class_ids=np.where(shares < _MIN_VISIBLE, IGNORED, self.class_ids))[shares > 0]

    @staticmethod
    def single(class_id: int, xyxy: np.ndarray, shape: np.ndarray | None = None) -> "Objects":
        """One object. Its shape, any set of points, is stretched to fill the box."""
        points = corners_of_xyxy(xyxy) if shape is None else shape
        extent = bounds(points)
        points = (points - extent[:2]) * sizes_of_xyxy(xyxy) / sizes_of_xyxy(extent) + xyxy[:2]
        outline = points[(points @ _DIRECTIONS.T).argmax(0)]
        corners = enclosing_rectangle(points).astype(float)
        return Objects(*(np.array([value]) for value in (outline, corners, class_id, shape is not None, True, -1, 0.0)))

    @staticmethod
    def concatenate(parts: Sequence["Objects"]) -> "Objects":
        return Objects(
            np.concatenate([np.zeros((0, OUTLINE_POINTS, 2)), *(part.outlines for part in parts)]),
            np.concatenate([np.zeros((0, 4, 2)), *(part.corners for part in parts)]),
            np.concatenate([np.zeros(0, int), *(part.class_ids for part in parts)]),
            np.concatenate([np.zeros(0, bool), *(part.shaped for part in parts)]),
            np.concatenate([np.zeros(0, bool), *(part.drawn for part in parts)]),
            np.concatenate([np.zeros(0, int), *(part.portraits for part in parts)]),
            np.concatenate([np.zeros(0), *(part.slack_px for part in parts)]),
        )


def rounded_square(power: float) -> np.ndarray:
    """A shape that fills the unit square: a circle at power 2, and squarer above. [OUTLINE_POINTS, 2]"""
    return np.sign(_DIRECTIONS) * np.abs(_DIRECTIONS) ** (2 / power) / 2
