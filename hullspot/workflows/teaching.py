"""The `teach` workflow: shots in, a deployed model and its checkpoint out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hullspot.core.errors import HullspotError, require_extra
from hullspot.core.files import PathName, as_paths, check_writable, refuse_overwriting, write_together
from hullspot.core.metadata import ModelInfo
from hullspot.labels.imaging import for_teaching
from hullspot.labels.reading import read_labels
from hullspot.labels.shots.backgrounds import list_backgrounds, list_unlabelled
from hullspot.labels.shots.check import ShotCheck, check_shots
from hullspot.labels.shots.memory import remember
from hullspot.labels.shots.picking import with_classes, with_shots
from hullspot.runtime.backends.choice import choose_backend, open_backend
from hullspot.runtime.sources.reading import BandNames


@dataclass(frozen=True)
class Taught:
    """What `teach` made, and how it fared in its checks."""

    model: Path
    checkpoint: Path
    info: ModelInfo
    shots: ShotCheck
    export: str  # how far each step of the export strayed

    def __str__(self) -> str:
        classes = ", ".join(f"{one.name} (threshold {one.threshold:.2f})" for one in self.info.classes)
        taught = f"Taught {classes} at scale {self.info.scale:g}."
        wrote = f"Wrote {self.model}, and {self.checkpoint} for `teach --base`, which holds patches of your images."
        return "\n".join([taught, self.export, str(self.shots), wrote])


def teach(
    labels: PathName,
    output: PathName,
    images: PathName | None = None,
    *,
    base: PathName | None = None,
    quick: bool = False,
    precise: bool = False,
    background: PathName | Sequence[PathName] = (),
    unlabelled: PathName | Sequence[PathName] = (),
    exhaustive: bool = False,
    classes: str | Sequence[str] | None = None,
    shots: int | None = None,
    class_field: str | None = None,
    bands: BandNames = None,
    gsd: float | None = None,
    seed: int = 0,
    steps: int | None = None,
) -> Taught:
    """Teach the classes of a label file or folder, and write `output` (.onnx) and a checkpoint beside it.

    Objects that have no label are not taken for background, unless the labels are `exhaustive`.
    `background` names images that hold none of the classes, and `unlabelled` ones in which to find more examples.
    `quick` fits only the last layer. `precise` adds a second graph, which looks again at each find.
    `classes` and `shots` pick from a larger set. A `base` that was taught keeps its classes, and gains these.
    `class_field` names the class in a vector layer. `bands` and `gsd` are as for a `Detector`.
    `steps` replaces the number of tuning steps.
    """
    require_extra("train", "teaching")
    model_path, checkpoint_path = _output_paths(Path(output))
    folder = None if images is None else Path(images)
    labelled = read_labels(Path(labels), folder, class_field=class_field)
    if classes is not None:
        labelled = with_classes(labelled, classes)

    from hullspot.export.deploy import deploy
    from hullspot.train.checkpoint import STARTER, Checkpoint
    from hullspot.train.teaching.syllabus import plan
    from hullspot.train.teaching.teach import TeachSettings, teach_model

    base_path = STARTER if base is None else Path(base)
    refuse_overwriting([model_path, checkpoint_path], [labelled.path, base_path])
    settings = TeachSettings(quick, exhaustive, seed, steps, precise)
    start = Checkpoint.load(base_path)
    earlier = start.info.names if start.memory else ()
    backgrounds = list_backgrounds(as_paths(background), folder, labelled, earlier, class_field)
    if shots is not None:
        labelled = with_shots(labelled, shots, seed, exhaustive)
    further = list_unlabelled(as_paths(unlabelled), folder, [*labelled.images, *backgrounds], class_field)
    labelled, others, seen = for_teaching(labelled, backgrounds + further, start.info, bool(start.memory), bands, gsd)
    start = replace(start, info=seen)
    syllabus = plan(start, base_path, labelled, others[: len(backgrounds)])
    learnt = teach_model(start, replace(syllabus, unlabelled=tuple(others[len(backgrounds) :])), settings)
    taught, deployed = learnt.checkpoint, deploy(learnt.checkpoint.model, learnt.tiles, learnt.verifier)
    backend = choose_backend("auto")
    first, second = deployed.int8.model.SerializeToString(), deployed.verifier
    verifier = open_backend(backend, second) if second else None
    check = check_shots(open_backend(backend, first), taught.info, syllabus.shots, verifier)
    info = replace(taught.info, classes=check.classes, precision=deployed.precision, precise=precise)
    memory = remember(syllabus.shots, syllabus.backgrounds, info.scale)
    checkpoint = Checkpoint(taught.model, replace(info, precision="fp32", precise=False), memory)
    write_together({model_path: deployed.graph(info), checkpoint_path: checkpoint.to_bytes()})
    return Taught(model_path, checkpoint_path, info, check, str(deployed))


def _output_paths(output: Path) -> tuple[Path, Path]:
    if output.suffix != ".onnx":
        raise HullspotError(f"the output of `teach` must end with .onnx, and {output} does not.")
    paths = output, output.with_suffix(".safetensors")
    for path in paths:
        check_writable(path)
    if paths[1].exists() and not output.exists():
        raise HullspotError(
            f"{paths[1]} would be replaced, and may be a base model. Move it, or choose another output."
        )
    return paths
