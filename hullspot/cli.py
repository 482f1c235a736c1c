"""The command line. Each command imports its workflow only when it runs."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hullspot.core.command import new_app, run_app
from hullspot.core.progress import note
from hullspot.runtime.detect import (
    BackendOption,
    BandsOption,
    GsdOption,
    ModelArgument,
    ScaleOption,
    ThreadsOption,
    detect,
)
from hullspot.workflows.export_command import export

app = new_app()

LabelsArgument = Annotated[
    Path, Argument(metavar="LABELS", help="A label file, a folder of them, or a folder of chips.")
]
ImagesOption = Annotated[
    Path | None, Option(help="The folder of the labelled images, or a vector layer's scene. [default: near the labels]")
]
ClassFieldOption = Annotated[
    str | None, Option(help="The field of a vector layer that holds the class. [default: class]")
]
ClassesOption = Annotated[list[str] | None, Option(metavar="A,B", help="Use only these classes, listed with commas.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
SeedOption = Annotated[int, Option(help="Seeds all that is random.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hullspot {version('hullspot')}")
        raise Exit


@app.callback()
def hullspot(
    _version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Teach a small detector from a few boxes, and find the rest in overhead imagery."""


@app.command()
def demo(output: Annotated[Path, Option("--output", "-o", help="A folder.")] = Path("hullspot-demo")) -> None:
    """Teach from five boxes in a rendered harbour, and detect in others."""
    from hullspot.demo.run import run_demo

    print(run_demo(output))


@app.command()
def teach(
    labels: LabelsArgument,
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file. A checkpoint is written beside it.")],
    images: ImagesOption = None,
    base: Annotated[
        Path | None, Option(help="The checkpoint to start from. A taught one keeps its classes. [default: the starter]")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fit only the last layer: seconds, and no download.")] = False,
    precise: Annotated[
        bool, Option("--precise", help="Add a second graph that looks again at each find: surer, and slower.")
    ] = False,
    unlabelled: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Images in which to find more examples: a file or a folder. Repeatable."),
    ] = None,
    background: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Images without the classes: a file, a folder or a label file. Repeatable."),
    ] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Every object of the classes is labelled.")] = False,
    classes: ClassesOption = None,
    shots: Annotated[
        int | None, Option(metavar="K", help="Use only K examples of each class, picked by --seed.")
    ] = None,
    class_field: ClassFieldOption = None,
    bands: BandsOption = None,
    gsd: GsdOption = None,
    seed: SeedOption = 0,
) -> None:
    """Make a model from a few labelled examples."""
    from hullspot.workflows import teaching

    print(
        teaching.teach(
            labels,
            output,
            images,
            base=base,
            quick=quick,
            precise=precise,
            unlabelled=unlabelled or (),
            background=background or (),
            exhaustive=exhaustive,
            classes=classes or None,
            shots=shots,
            class_field=class_field,
            bands=bands,
            gsd=gsd,
            seed=seed,
        )
    )


app.command()(export)
app.command()(detect)


@app.command(name="eval")
def evaluate(
    model: ModelArgument,
    labels: LabelsArgument,
    images: ImagesOption = None,
    as_json: JsonOption = False,
    report: Annotated[Path | None, Option(help="An .html page of curves, confusions and the worst mistakes.")] = None,
    class_field: ClassFieldOption = None,
    bands: BandsOption = None,
    gsd: GsdOption = None,
    scale: ScaleOption = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Score a model on completely labelled images."""
    from hullspot.workflows import evaluating

    result = evaluating.evaluate(
        model,
        labels,
        images,
        report=report,
        class_field=class_field,
        bands=bands,
        gsd=gsd,
        scale=scale,
        backend=backend,
        threads=threads,
    )
    for failure in result.failures:
        note(f"error: {failure}")
    print(json.dumps(result.as_dict()) if as_json else result)
    raise Exit(1 if result.failures else 0)


@app.command()
def bench(
    model: ModelArgument,
    source: Annotated[
        str | None, Argument(metavar="SOURCE", help="An image, a folder or a video. [default: a rendered frame]")
    ] = None,
    as_json: JsonOption = False,
    bands: BandsOption = None,
    gsd: GsdOption = None,
    scale: ScaleOption = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Time a model on this device, stage by stage."""
    from hullspot.bench import run
    from hullspot.runtime.detector import Detector

    scale = 1 if source is None and scale is None else scale
    detector = Detector(model, scale=scale, backend=backend, threads=threads, bands=bands, gsd=gsd)
    timings = run.bench(detector, source)
    print(json.dumps(timings.as_dict()) if as_json else timings)


@app.command()
def info(
    model: Annotated[Path | None, Argument(metavar="MODEL", help="An .onnx file, an engine or a checkpoint.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a model holds or, without one, which backends work."""
    from hullspot.workflows.describing import describe_machine, describe_model

    fields, text = describe_model(model) if model else describe_machine()
    print(json.dumps(fields) if as_json else text)


@app.command()
def train(
    labels: Annotated[
        list[Path], Argument(metavar="LABELS", help="Label files or folders in which every object is labelled.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors file.")],
    images: ImagesOption = None,
    class_field: ClassFieldOption = None,
    val: Annotated[Path | None, Option(help="Labels to validate on. [default: a tenth of the first file]")] = None,
    arch: Annotated[str, Option(help="The preset: edge, context or relation.")] = "edge",
    width: Annotated[float, Option(help="Multiplies the channels; in `edge`, not the backbone's.")] = 1.0,
    steps: Annotated[int | None, Option(help="[default: the recipe's]")] = None,
    split: Annotated[str | None, Option(help="Use only the base classes of nwpu, dior or hrsc2016.")] = None,
    recipe: Annotated[str, Option(help="For context and relation: paper, or short for a CPU.")] = "paper",
    without: Annotated[
        list[str] | None, Option(metavar="PART", help="A part of context or relation to leave out. Repeatable.")
    ] = None,
    window: Annotated[int, Option(help="The side of relation's support kernels: 1, 3, 5 or 7.")] = 3,
    ways: Annotated[int | None, Option(help="Classes in each episode. [default: the recipe's]")] = None,
    supports: Annotated[int | None, Option(help="Of each class in each episode. [default: the recipe's]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was cut off.")] = False,
    terms: Annotated[str, Option(help="The terms of the data, which every model taught from it will state.")] = "",
    seed: SeedOption = 0,
) -> None:
    """Train a base model on a large set, to replace the starter."""
    from hullspot.workflows import training

    design = {"arch": arch, "width": width, "without": tuple(without or ()), "window": window, "recipe": recipe}
    settings = {"steps": steps, "ways": ways, "supports": supports, "seed": seed, "terms": terms}
    if score := training.train(
        labels, output, images, val, resume, class_field=class_field, split=split, design=design, **settings
    ):
        print(score)


def main() -> None:
    run_app(app)
