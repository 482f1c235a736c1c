"""How long to wait before connecting again."""

_FIRST_S, _LONGEST_S = 0.25, 5.0


class BackOff:
    def __init__(self) -> None:
        self._wait_s = _FIRST_S / 2

    def next_s(self) -> float:
        self._wait_s = min(2 * self._wait_s, _LONGEST_S)
        return self._wait_s
