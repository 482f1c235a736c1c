"""What was found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Finds in the source's pixels. Index with a mask, a slice or an array of positions."""

    xyxy: np.ndarray  # [N, 4], the upright boxes
    corners: np.ndarray  # [N, 4, 2], the oriented boxes
    scores: np.ndarray  # [N], from 0 to 1
    class_ids: np.ndarray  # [N], positions in `classes`
    classes: tuple[str, ...]
    track_ids: np.ndarray | None = None  # [N], from 1; None unless the finds were tracked
    class_scores: np.ndarray | None = None  # [N, classes]; None once the finds were tracked

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.xyxy.shape, self.corners.shape, self.scores.shape, self.class_ids.shape)
        if shapes != ((count, 4), (count, 4, 2), (count,), (count,)):
            raise ValueError(f"xyxy, corners, scores and class_ids have shapes that disagree: {shapes}")
        if self.track_ids is not None and self.track_ids.shape != (count,):
            raise ValueError(f"{count} finds cannot have track_ids of shape {self.track_ids.shape}")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: int | np.integer | slice | np.ndarray | list[int]) -> "Detections":
        if isinstance(chosen, bool):  # It would count as a position, and give the wrong find.
            raise TypeError("`names` is a list, so it makes no mask. Use found[numpy.isin(found.names, name)].")
        if isinstance(chosen, int | np.integer):
            chosen = [int(chosen)]
        arrays = self.xyxy[chosen], self.corners[chosen], self.scores[chosen], self.class_ids[chosen]
        extras = (None if extra is None else extra[chosen] for extra in (self.track_ids, self.class_scores))
        return Detections(*arrays, self.classes, *extras)

    @property
    def names(self) -> list[str]:
        """The class of each find."""
        return [self.classes[class_id] for class_id in self.class_ids.tolist()]

    @property
    def tracks(self) -> list[int | None]:
        """The track of each find, or None."""
        return [None] * len(self) if self.track_ids is None else self.track_ids.tolist()

    @staticmethod
    def empty(classes: tuple[str, ...]) -> "Detections":
        arrays = np.zeros((0, 4)), np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, np.intp)
        return Detections(*arrays, classes, class_scores=np.zeros((0, len(classes))))

    @staticmethod
    def concatenate(parts: Sequence["Detections"]) -> "Detections":
        """Join one or more sets of finds that have the same classes."""
        return Detections(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.corners for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.class_ids for part in parts]),
            parts[0].classes,
            _joined([part.track_ids for part in parts]),
            _joined([part.class_scores for part in parts]),
        )


def _joined(extras: Sequence[np.ndarray | None]) -> np.ndarray | None:
    given = [extra for extra in extras if extra is not None]
    return np.concatenate(given) if len(given) == len(extras) else None
