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
    freeze_backbone: bool = False  # in few-shot tuning


_CONTEXT = Recipe(
    crop_px=512, batch=8, chip_px=512, ways=20, supports=1,
    method=Method(muon=False, weight_decay=5e-5), rate=1e-4, steps=12_000,
    tuning_rate=1e-4, tuning_steps=(2000, 2500, 4000),
)  # fmt: skip
# Its paper gives only the optimiser, the episodes and what is frozen. The rest is as for the other.
_RELATION = replace(
    _CONTEXT, chip_px=224, ways=5, supports=5,
    method=Method(muon=False, halved_late=True), rate=1e-3,
    tuning_rate=1e-3, freeze_backbone=True,
)  # fmt: skip
# For a narrow model on a CPU, which the papers' recipes would take days to train.
_SHORT = Recipe(
    crop_px=192, batch=16, chip_px=64, ways=20, supports=2,
    method=Method(), rate=5e-3, steps=4000,
    tuning_rate=2e-3, tuning_steps=(600, 600, 600),
)  # fmt: skip


def recipe_of(design: Design) -> Recipe:
    return _SHORT if design.recipe == "short" else {"context": _CONTEXT, "relation": _RELATION}[design.arch]
