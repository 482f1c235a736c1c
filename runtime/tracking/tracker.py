"""The tracker: a constant-velocity Kalman filter for each object, carried along with the camera."""

from collections import Counter

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import bounds
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.tracking.matching import match, radii, shapes_of

SURE_AFTER = 3  # finds. A track with fewer is soon forgotten, and is not counted.
_KEPT_FOR_FRAMES = 90  # of the source, after a sure track's last find
_KEPT_FOR_MISSES = 5  # frames that were looked at, however many were dropped between them
_MEMORY = 300  # finds, over which class and score settle

# Standard deviations, in the object's radii.
_MEASURED = 0.1
_SHAKE = 0.04  # what the camera's estimate leaves, in each frame
_SWERVE = 0.006  # the change of velocity in each frame
_FIRST_SPEED = 0.8
_MOST_DOUBT = 1.0


class Tracker:
    """Gives ids to the finds of one video. It adds and drops no find, and moves no box."""

    def __init__(self, info: ModelInfo) -> None:
        self._names = info.names
        self._oriented = np.array([taught.oriented for taught in info.classes])
        # `doubt` is the filter's variance of place, their covariance, and the variance of velocity, along either axis.
        state = [("centre", float, 2), ("velocity", float, 2), ("doubt", float, 3), ("shape", float, (2, 2))]
        record = [("id", int), ("hits", int), ("misses", int), ("seen", int), ("score", float)]
        self._tracks = np.zeros(0, [*state, *record, ("votes", float, (len(self._names),))])
        self._ended = np.zeros(len(self._names), int)
        self._ids = self._frames = 0
        self._index = -1

    def __len__(self) -> int:
        """The tracks that are remembered."""
        return len(self._tracks)

    def update(self, found: Detections, index: int, motion: np.ndarray) -> Detections:
        """The finds of frame `index`, best first, with each one's track, and that track's class and score.

        `motion` [2, 3] maps the pixels of the last frame that was looked at to this one's.
        """
        steps, self._index = index - self._index, index
        self._frames += 1
        self._predict(steps, motion)
        fresh = self._start(found, steps)
        old, new = match(self._tracks, fresh)
        fresh[new] = _corrected(self._tracks[old], fresh[new])
        born = fresh["id"] == 0
        fresh["id"][born] = self._ids + 1 + np.arange(born.sum())
        self._ids += int(born.sum())
        self._tracks = np.concatenate([fresh, self._still_remembered(np.delete(self._tracks, old))], dtype=fresh.dtype)
        class_ids = fresh["votes"].argmax(1)
        xyxy = np.where(self._oriented[class_ids, None], bounds(found.corners), found.xyxy)
        tracked = Detections(xyxy, found.corners, fresh["score"].copy(), class_ids, found.classes, fresh["id"].copy())
        return tracked[np.argsort(-tracked.scores, kind="stable")]

    def counts(self) -> Counter[str]:
        """How many sure tracks each class has had."""
        return +Counter(dict(zip(self._names, (self._ended + self._tally(self._tracks)).tolist(), strict=True)))

    def _predict(self, steps: int, motion: np.ndarray) -> None:
        tracks, turn = self._tracks, motion[:, :2]
        tracks["centre"] = (tracks["centre"] + steps * tracks["velocity"]) @ turn.T + motion[:, 2]
        tracks["velocity"] = tracks["velocity"] @ turn.T
        tracks["shape"] = turn @ tracks["shape"] @ turn.T
        advance = np.array([[1, 0, 0], [2 * steps, 1, 0], [steps**2, steps, 1]])
        noise = np.array([_SHAKE**2 + _SWERVE**2 * steps**3 / 3, _SWERVE**2 * steps**2 / 2, _SWERVE**2 * steps])
        area = radii(tracks["shape"])[:, None] ** 2
        doubt = tracks["doubt"] @ advance + noise * area
        # Unbounded doubt would let a lost track take any new object.
        tracks["doubt"] = doubt * np.minimum(1, _MOST_DOUBT**2 * area / doubt[:, :1])

    def _start(self, found: Detections, steps: int) -> np.ndarray:
        """A track for each find, as if all were new."""
        fresh = np.zeros(len(found), self._tracks.dtype)
        fresh["centre"], fresh["shape"] = shapes_of(found.corners)
        fresh["doubt"] = radii(fresh["shape"])[:, None] ** 2 * (_MEASURED**2, 0, (_FIRST_SPEED / steps) ** 2)
        fresh["hits"], fresh["seen"], fresh["score"] = 1, self._index, found.scores
        fresh["votes"][np.arange(len(found)), found.class_ids] = np.maximum(found.scores, 1e-9)
        return fresh

    def _still_remembered(self, missed: np.ndarray) -> np.ndarray:
        missed["misses"] += 1
        recent = (missed["hits"] >= SURE_AFTER) & (self._index - missed["seen"] <= _KEPT_FOR_FRAMES)
        kept = recent | (missed["misses"] <= _KEPT_FOR_MISSES)
        if not kept.all():
            self._ended += self._tally(missed[~kept])
        return missed[kept]

    def _tally(self, tracks: np.ndarray) -> np.ndarray:
        sure = tracks["hits"] >= min(SURE_AFTER, self._frames)
        return np.bincount(tracks["votes"][sure].argmax(1), minlength=len(self._names))


def _corrected(tracks: np.ndarray, finds: np.ndarray) -> np.ndarray:
    """The tracks, each after one more find."""
    doubt = tracks["doubt"]
    gains = doubt[:, :2] / (doubt[:, :1] + finds["doubt"][:, :1])
    surprise = finds["centre"] - tracks["centre"]
    tracks["centre"] += gains[:, :1] * surprise
    tracks["velocity"] += gains[:, 1:] * surprise
    tracks["doubt"] = doubt - gains[:, (0, 0, 1)] * doubt[:, (0, 1, 1)]
    tracks["shape"] = (tracks["shape"] + finds["shape"]) / 2
    tracks["hits"] += 1
    tracks["misses"], tracks["seen"] = 0, finds["seen"]
    weight = 1 / np.minimum(tracks["hits"], _MEMORY)
    tracks["score"] += weight * (finds["score"] - tracks["score"])
    tracks["votes"] += weight[:, None] * (finds["votes"] - tracks["votes"])
    return tracks
