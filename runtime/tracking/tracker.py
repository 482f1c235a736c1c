"""The tracker: a constant-velocity Kalman filter for each object, carried along with the camera."""

from collections import Counter

import numpy as np

from hullspot.core.detections import Detections
from hullspot.core.geometry import bounds
from hullspot.core.metadata import ModelInfo
from hullspot.runtime.tracking.matching import match, radii, shapes_of

WEAK_SHARE = 0.5  # of a class's threshold. Finds down to there may continue a track, but start none.
_SURE_AFTER = 3  # finds. A track with fewer is soon forgotten, and is not counted.
_KEPT_FOR_FRAMES = 150  # of the source, after a sure track's last find
_KEPT_FOR_MISSES = 5  # frames that were looked at, however many were dropped between them
_MEMORY = 300  # finds, over which class and score settle
_RECENT = 30  # finds, over which a track's level is taken
_EDGE_PX = 2
_TINY = 1e-9

# Standard deviations, in the object's radii.
_MEASURED = 0.1
_MEASURED_IF_CUT = 0.7  # The middle of what the frame's edge leaves is not the object's.
_SHAKE = 0.04  # what the camera's estimate leaves, in each frame
_SWERVE = 0.006  # the change of velocity in each frame
_FIRST_SPEED = 0.8
_MOST_DOUBT = 1.0


class Tracker:
    """Gives ids to the finds of one video. Every box that it reports is one that the detector found in that frame."""

    def __init__(self, info: ModelInfo, thresholds: np.ndarray) -> None:
        self._names, self._thresholds = info.names, thresholds
        self._oriented = np.array([taught.oriented for taught in info.classes])
        # `doubt` is the filter's variance of place, their covariance, and the variance of velocity, along either axis.
        state = [("centre", float, 2), ("velocity", float, 2), ("doubt", float, 3), ("shape", float, (2, 2))]
        # `hits`, `score` and `votes` are of the strong finds. `level` is all finds' mean share of their threshold.
        record = [("id", int), ("hits", int), ("misses", int), ("seen", int), ("score", float), ("level", float)]
        self._tracks = np.zeros(0, [*state, *record, ("cut", bool), ("votes", float, (len(self._names),))])
        self._ended = np.zeros(len(self._names), int)
        self._ids = self._frames = 0
        self._index = -1

    def __len__(self) -> int:
        """The tracks that are remembered."""
        return len(self._tracks)

    def update(self, found: Detections, index: int, motion: np.ndarray, size: tuple[int, int]) -> Detections:
        """The finds of frame `index`, best first, with each one's track, and that track's class and score.

        `motion` [2, 3] maps the pixels of the last frame that was looked at to this one's. A find under its class's
        threshold is kept only if it continues a sure track, whose recent finds average above the threshold.
        """
        steps, self._index = index - self._index, index
        self._frames += 1
        self._predict(steps, motion)
        fresh = self._start(found, steps, size)
        strong = fresh["hits"] > 0
        old, new = match(self._tracks, fresh)
        fresh[new] = _corrected(self._tracks[old], fresh[new])
        born = strong & (fresh["id"] == 0)
        fresh["id"][born] = self._ids + 1 + np.arange(born.sum())
        self._ids += int(born.sum())
        missed = self._still_remembered(np.delete(self._tracks, old))
        self._tracks = np.concatenate([fresh[fresh["id"] > 0], missed], dtype=fresh.dtype)
        class_ids = fresh["votes"].argmax(1)
        xyxy = np.where(self._oriented[class_ids, None], bounds(found.corners), found.xyxy)
        tracked = Detections(xyxy, found.corners, fresh["score"], class_ids, found.classes, fresh["id"])
        shown = np.flatnonzero(strong | ((fresh["hits"] >= _SURE_AFTER) & (fresh["level"] >= 1)))
        return tracked[shown[np.argsort(-tracked.scores[shown], kind="stable")]]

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

    def _start(self, found: Detections, steps: int, size: tuple[int, int]) -> np.ndarray:
        """A track for each find, as if all were new."""
        fresh, thresholds = np.zeros(len(found), self._tracks.dtype), self._thresholds[found.class_ids]
        fresh["centre"], fresh["shape"] = shapes_of(found.corners)
        fresh["cut"] = np.minimum(found.xyxy[:, :2], size - found.xyxy[:, 2:]).min(1) < _EDGE_PX
        area = radii(fresh["shape"]) ** 2
        fresh["doubt"][:, 0] = area * np.where(fresh["cut"], _MEASURED_IF_CUT, _MEASURED) ** 2
        fresh["doubt"][:, 2] = area * (_FIRST_SPEED / steps) ** 2
        fresh["hits"], fresh["seen"] = found.scores >= thresholds, self._index
        fresh["score"], fresh["level"] = found.scores, found.scores / np.maximum(thresholds, _TINY)
        fresh["votes"][np.arange(len(found)), found.class_ids] = np.maximum(found.scores, _TINY)
        return fresh

    def _still_remembered(self, missed: np.ndarray) -> np.ndarray:
        missed["misses"] += 1
        recent = (missed["hits"] >= _SURE_AFTER) & (self._index - missed["seen"] <= _KEPT_FOR_FRAMES)
        kept = recent | (missed["misses"] <= _KEPT_FOR_MISSES)
        if not kept.all():
            self._ended += self._tally(missed[~kept])
        return missed[kept]

    def _tally(self, tracks: np.ndarray) -> np.ndarray:
        sure = tracks["hits"] >= min(_SURE_AFTER, self._frames)
        return np.bincount(tracks["votes"][sure].argmax(1), minlength=len(self._names))


def _corrected(tracks: np.ndarray, finds: np.ndarray) -> np.ndarray:
    """The tracks, each after one more find."""
    doubt = tracks["doubt"]
    gains = doubt[:, :2] / (doubt[:, :1] + finds["doubt"][:, :1])
    surprise = finds["centre"] - tracks["centre"]
    tracks["centre"] += gains[:, :1] * surprise
    tracks["velocity"] += gains[:, 1:] * surprise
    tracks["doubt"] = doubt - gains[:, (0, 0, 1)] * doubt[:, (0, 1, 1)]
    whole = ~finds["cut"] | (radii(finds["shape"]) > radii(tracks["shape"]))
    tracks["shape"] += whole[:, None, None] * (finds["shape"] - tracks["shape"]) / 2
    tracks["hits"] += finds["hits"]
    tracks["misses"], tracks["seen"], tracks["cut"] = 0, finds["seen"], finds["cut"]
    tracks["level"] += (finds["level"] - tracks["level"]) / np.minimum(tracks["hits"] + 1, _RECENT)
    weight = finds["hits"] / np.minimum(tracks["hits"], _MEMORY)
    tracks["score"] += weight * (finds["score"] - tracks["score"])
    tracks["votes"] += weight[:, None] * (finds["votes"] - tracks["votes"])
    return tracks
