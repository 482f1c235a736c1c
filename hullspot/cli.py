"""The command line. Each command imports its workflow only when it runs."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hullspot.core.command import new_app, run_app
from hullspot.core.progress import note
from hullspot.runtime.detect import BackendOption, ModelArgument, ScaleOption, ThreadsOption, detect

app = new_app()

LabelsArgument = Annotated[Path, Argument(metavar="LABELS", help="A COCO label file.")]
ImagesOption = Annotated[Path | None, Option(help="The folder of the labelled images. [default: beside the labels]")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
SeedOption = Annotated[int, Option(help="Seeds all that is random.")]


@app.callback()
def hullspot() -> None:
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
    base: Annotated[Path | None, Option(help="The checkpoint to start from. [default: the starter]")] = None,
    quick: Annotated[bool, Option("--quick", help="Fit only the last layer: seconds, and no download.")] = False,
    background: Annotated[
        list[Path] | None, Option(help="Images without the classes: a file, a folder or a COCO file. Repeatable.")
    ] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Every object of the classes is labelled.")] = False,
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
            background=background or (),
            exhaustive=exhaustive,
            seed=seed,
        )
    )


app.command()(detect)


@app.command(name="eval")
def evaluate(
    model: ModelArgument,
    labels: LabelsArgument,
    images: ImagesOption = None,
    as_json: JsonOption = False,
    scale: ScaleOption = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Score a model on completely labelled images."""
    from hullspot.workflows import evaluating

    result = evaluating.evaluate(model, labels, images, scale=scale, backend=backend, threads=threads)
    for failure in result.failures:
        note(f"error: {failure}")
    print(json.dumps(result.as_dict()) if as_json else result)
    raise Exit(1 if result.failures else 0)


@app.command()
def info(model: Annotated[Path | None, Argument(metavar="[MODEL]")] = None, as_json: JsonOption = False) -> None:
    """Show what a model holds or, without one, which backends work on this machine."""
    from hullspot.workflows.describing import describe_machine, describe_model

    fields, text = describe_model(model) if model else describe_machine()
    print(json.dumps(fields) if as_json else text)


@app.command()
def train(
    labels: Annotated[list[Path], Argument(metavar="LABELS...", help="COCO files in which every object is labelled.")],
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors file.")],
    images: ImagesOption = None,
    val: Annotated[Path | None, Option(help="Labels to validate on. [default: a tenth of the first file]")] = None,
    arch: Annotated[str, Option(help="The preset.")] = "edge",
    width: Annotated[float, Option(help="Multiplies the channels of the neck and the head.")] = 1.0,
    steps: Annotated[int | None, Option(help="[default: as many as the starter had]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was cut off.")] = False,
    terms: Annotated[str, Option(help="The terms of the data, which every model taught from it will state.")] = "",
    seed: SeedOption = 0,
) -> None:
    """Train a base model on a large labelled set, to use in place of the starter."""
    from hullspot.workflows import training

    settings = {"arch": arch, "width": width, "seed": seed, "terms": terms} | (
        {} if steps is None else {"steps": steps}
    )
    print(training.train(labels, output, images, val, resume, **settings))


def main() -> None:
    run_app(app)
