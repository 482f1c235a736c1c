"""How each paper's preset is trained and taught."""

from dataclasses import dataclass, replace

from hullspot.train.model.design import Design
from hullspot.train.optimising import Method


@dataclass(frozen=True)
class Recipe:
    crop_px: int
    batch: int
    chip_px: int
    ways: int  # at most; a set with fewer classes has them all in every episode
    supports: int
    method: Method
    rate: float
    steps: int
    tuning_rate: float
    tuning_steps: tuple[int, int, int]  # for 3, 5 and 10 shots
    freeze_backbone: bool  # in few-shot tuning


_CONTEXT = Recipe(512, 8, 512, 20, 1, Method(False, 5e-5), 1e-4, 12_000, 1e-4, (2000, 2500, 4000), False)
# Its paper gives only the optimiser, the episodes and what is frozen. The rest is as for the other.
_RELATION = replace(
    _CONTEXT, chip_px=224, ways=5, supports=5, method=Method(False, 0, True), rate=1e-3, tuning_rate=1e-3,
    freeze_backbone=True,
)  # fmt: skip
# For a narrow model on a CPU, which the papers' recipes would take days to train.
_SHORT = Recipe(192, 16, 64, 20, 2, Method(), 5e-3, 4000, 2e-3, (600, 600, 600), False)


def recipe_of(design: Design) -> Recipe:
    return _SHORT if design.recipe == "short" else {"context": _CONTEXT, "relation": _RELATION}[design.arch]
