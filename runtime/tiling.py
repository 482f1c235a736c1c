"""How an image of any size is divided into overlapping tiles."""

import math
from dataclasses import dataclass

TILE_PX = 1280
SIDE_MULTIPLE = 32  # The network halves its input five times.
Pair = tuple[float, float]  # across and down
Scale = float | Pair  # network pixels for each source pixel


@dataclass(frozen=True)
class Window:
    """A rectangle of source pixels. `right` and `bottom` lie outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.right, self.bottom

    def scaled_size(self, scale: Scale) -> tuple[int, int]:
        """Its width and height in network pixels."""
        across, down = _both(scale)
        return max(1, round(self.width * across)), max(1, round(self.height * down))


def overlap_for(longest_px: float, tile_px: int) -> int:
    """An overlap in which the longest taught object fits with room to spare. All in network pixels."""
    return round(min(max(1.25 * longest_px + 24, 64), 0.4 * tile_px))


def plan_windows(
    width: int, height: int, scale: Scale, tile_px: int | tuple[int, int], overlap_px: int
) -> list[Window]:
    """The fewest and smallest windows of one size that cover the image, row by row."""
    (across, down), (wide, high) = _both(scale), _both(tile_px)
    columns, rows = _spans(width, across, wide, overlap_px), _spans(height, down, high, overlap_px)
    return [Window(left, top, right, bottom) for top, bottom in rows for left, right in columns]


def padded(side_px: int, multiple: int = SIDE_MULTIPLE) -> int:
    return math.ceil(side_px / multiple) * multiple


def _both(value: float | Pair) -> Pair:
    return value if isinstance(value, tuple) else (value, value)


def _spans(length: int, scale: float, tile_px: float, overlap_px: int) -> list[tuple[int, int]]:
    side = max(1, math.floor(tile_px / scale))
    overlap = min(math.ceil(overlap_px / scale), side - 1)
    if length <= side:
        return [(0, length)]
    count = math.ceil((length - overlap) / (side - overlap))
    size = math.ceil((length - overlap) / count) + overlap
    starts = [index * (length - size) // (count - 1) for index in range(count)]
    return [(start, start + size) for start in starts]
