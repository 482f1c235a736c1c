"""From a container's time stamps to the place in a video."""

_JUMP_S = 10.0  # by which a live source's stamps may run ahead of the wall clock between two frames


class Clock:
    """Seconds from the start of a video, which never run backwards.

    Where the stamps are missing or start anew, as in a raw stream, joined recordings or after a reconnection, time
    goes on by one frame, or by the wall clock if the source is live.
    """

    def __init__(self) -> None:
        self._offset_s: float | None = None
        self._last_s: float | None = None
        self._last_wall_s = 0.0
        self._start_s: float | None = None

    def restart(self, start_s: float | None) -> None:
        """`start_s` is the stamp at which a file starts, even if its first frames cannot be decoded."""
        self._offset_s, self._start_s = None, start_s

    def place(self, stamp_s: float | None, step_s: float, wall_s: float | None = None) -> float:
        waited_s = 0.0 if wall_s is None else wall_s - self._last_wall_s
        place_s = 0.0 if self._last_s is None else self._last_s + max(step_s, waited_s)
        if stamp_s is not None and self._start_s is not None and self._last_s is None:
            place_s = max(0.0, stamp_s - self._start_s)
        if stamp_s is not None and self._offset_s is not None and self._last_s is not None:
            gap_s = stamp_s + self._offset_s - self._last_s
            if gap_s > 0 and (wall_s is None or gap_s < waited_s + _JUMP_S):
                place_s = stamp_s + self._offset_s
        if stamp_s is not None:
            self._offset_s = place_s - stamp_s
        self._last_s, self._last_wall_s = place_s, wall_s or 0.0
        return round(place_s, 6)
