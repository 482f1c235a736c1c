"""Taking a part of something that is too large to use whole."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def pick(items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]


def spread_out(items: Sequence[T], most: int) -> list[T]:
    """At most so many of the items, evenly spaced."""
    return exactly(items, min(most, len(items)))


def exactly(items: Sequence[T], count: int) -> list[T]:
    """So many of the items, evenly spaced, and repeated if they are too few."""
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]
