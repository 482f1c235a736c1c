"""Counts in words."""

from collections import Counter


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"


def many(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
