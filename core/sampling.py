"""Taking a part of something that is too large to use whole."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def spread_out(items: Sequence[T], most: int) -> list[T]:
    """At most so many of the items, evenly spaced."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
