"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hullspot.runtime.tiling import TILE_PX


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="The .onnx file that `teach` wrote.")],
    output: Annotated[
        Path, Option("--output", "-o", help="An .engine file, or an .onnx file for other tools to build.")
    ],
    precision: Annotated[str, Option(help="fp16 or fp32.")] = "fp16",
    batch: Annotated[int, Option(help="Tiles in each run of the engine.")] = 1,
    tile: Annotated[str, Option(help="The tile in network pixels: a side, or WIDTHxHEIGHT.")] = str(TILE_PX),
    plugins: Annotated[bool, Option("--plugins", help="Use hullspot's CUDA kernels in the papers' presets.")] = False,
    images: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Check FP16 on these images too, and not on the shots alone. Repeatable."),
    ] = None,
) -> None:
    """Build a TensorRT engine, for `detect` on an NVIDIA GPU."""
    from hullspot.workflows.exporting import export_model

    out = export_model(model, output, precision=precision, batch=batch, tile=tile, plugins=plugins, images=images or ())
    print(out)
