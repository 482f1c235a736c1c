"""The `detect` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hullspot.core.command import new_app, run_app
from hullspot.core.progress import note

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="The .onnx file that `teach` wrote.")]
ScaleOption = Annotated[float | None, Option(help="Network pixels for each source pixel. [default: the model's]")]
BackendOption = Annotated[str, Option(help="auto, openvino or onnxruntime.")]
ThreadsOption = Annotated[int | None, Option(help="Threads for the network. [default: all cores]")]


def detect(
    model: ModelArgument,
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Images, or folders of them.")],
    outputs: Annotated[
        list[str] | None,
        Option("--output", "-o", help="A .jsonl, .csv, .jpg or .png file, or a folder for pictures. Repeatable."),
    ] = None,
    min_score: Annotated[float | None, Option(help="The lowest score to report. [default: each class's own]")] = None,
    scale: ScaleOption = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Find the model's classes in images. Without -o, JSON Lines go to stdout."""
    from hullspot.runtime.batches import NothingReadError, detect_files
    from hullspot.runtime.detector import Detector

    detector = Detector(model, min_score=min_score, scale=scale, backend=backend, threads=threads)
    try:
        summary = detect_files(detector, model, sources, outputs or [])
    except NothingReadError:
        raise Exit(1) from None
    note(str(summary))
    raise Exit(1 if summary.failures else 0)


if __name__ == "__main__":
    app = new_app()
    app.command()(detect)
    run_app(app)
