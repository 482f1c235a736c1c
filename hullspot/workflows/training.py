"""The `train` workflow: label files in, a base checkpoint out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.files import check_writable, refuse_overwriting
from hullspot.labels.reading import read_labels
from hullspot.labels.scoring.evaluation import Evaluation


def train(
    labels: Sequence[Path],
    output: Path,
    images: Path | None,
    val: Path | None,
    resume: bool,
    class_field: str | None = None,
    *,
    split: str | None = None,
    design: dict[str, Any],
    **settings: Any,
) -> Evaluation | None:
    """The validation score. Under `torchrun`, only the first process has one."""
    require_extra("train", "training")
    if output.suffix != ".safetensors":
        raise HullspotError(f"the output of `train` must end with .safetensors, and {output} does not.")
    check_writable(output)
    refuse_overwriting([output], [*labels, *([val] if val else [])])
    sets = [read_labels(path, images, class_field=class_field) for path in labels]
    validation = read_labels(val, images, class_field=class_field) if val else None

    from hullspot.train.base import TrainSettings, train_base
    from hullspot.train.model.design import Design
    from hullspot.train.papers.splits import base_classes, keeping

    if split is not None:
        base = base_classes(sets, split)
        sets, validation = [keeping(each, base) for each in sets], validation and keeping(validation, base)
    return train_base(sets, validation, output, TrainSettings(Design(**design), **settings), resume)
