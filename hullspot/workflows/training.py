"""The `train` workflow: label files in, a base checkpoint out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hullspot.core.errors import HullspotError, require_train_extra
from hullspot.core.files import check_writable, refuse_overwriting
from hullspot.labels.coco import read_coco
from hullspot.labels.evaluation import Evaluation


def train(
    labels: Sequence[Path], output: Path, images: Path | None, val: Path | None, resume: bool, **settings: Any
) -> Evaluation:
    require_train_extra()
    if output.suffix != ".safetensors":
        raise HullspotError(f"the output of `train` must end with .safetensors, and {output} does not.")
    check_writable(output)
    refuse_overwriting([output], [*labels, *([val] if val else [])])
    sets = [read_coco(path, images) for path in labels]
    validation = read_coco(val, images) if val else None

    from hullspot.train.base import TrainSettings, train_base

    return train_base(sets, validation, output, TrainSettings(**settings), resume)
