"""The `detect` command."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from hullspot.core.command import new_app, run_app
from hullspot.core.errors import HullspotError
from hullspot.core.progress import note

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="The .onnx file that `teach` wrote, or an engine.")]
ScaleOption = Annotated[float | None, Option(help="Network pixels for each source pixel. [default: the model's]")]
BackendOption = Annotated[str, Option(help="auto, openvino, onnxruntime or tensorrt.")]
ThreadsOption = Annotated[int | None, Option(help="Threads for the network. [default: all cores]")]
BandsOption = Annotated[
    str | None, Option(help="One band or three, by name or number: vv, 5,3,2. [default: the taught ones, or colour]")
]
GsdOption = Annotated[float | None, Option(help="Metres for each pixel, in images without georeferencing.")]

_SOURCES = "Images, scenes, videos, folders of them, URLs, /dev/videoN, env:VARIABLE, or - for Y4M on stdin."
_OUTPUTS = (
    "A .jsonl, .csv, .geojson, .geojsonl, .gpkg, .json (COCO), .html, .jpg, .png, .mp4 or .txt (MOT) file, "
    "a .labelme folder, any other folder for pictures, or an rtsp:// URL. Repeatable."
)


def detect(
    model: ModelArgument,
    sources: Annotated[list[str] | None, Argument(metavar="SOURCE", help=_SOURCES)] = None,
    outputs: Annotated[list[str] | None, Option("--output", "-o", metavar="OUT", help=_OUTPUTS)] = None,
    min_score: Annotated[float | None, Option(help="The lowest score to report. [default: each class's own]")] = None,
    scale: ScaleOption = None,
    backend: BackendOption = "auto",
    threads: ThreadsOption = None,
    bands: BandsOption = None,
    gsd: GsdOption = None,
    within: Annotated[
        list[Path] | None, Option(metavar="AREA", help="Search only a vector file's polygons. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[Path] | None, Option(metavar="AREA", help="Leave out a vector file's polygons. Repeatable.")
    ] = None,
    watch: Annotated[Path | None, Option(help="Take each scene of this folder once, as it arrives.")] = None,
    resume: Annotated[bool, Option("--resume", help="Write scene by scene, and skip those already done.")] = False,
    cluster: Annotated[str | None, Option(help="Run on Dask workers: local, or a scheduler's address.")] = None,
    track: Annotated[bool, Option(help="Give ids to the finds in video.")] = True,
    live: Annotated[bool, Option("--live", help="Take stdin or a pipe as a camera: drop frames to keep up.")] = False,
) -> None:
    """Find the model's classes in images, scenes and video. Without -o, JSON Lines go to stdout."""
    if not (sources or watch):
        raise BadParameter("give a SOURCE after the MODEL, or --watch with a folder.")
    from hullspot.runtime.backends.opening import note_unused_gpu
    from hullspot.runtime.batches import NothingReadError, Summary, run_batch
    from hullspot.runtime.detector import Detector
    from hullspot.runtime.outputs.targets import check_targets, needs_ground
    from hullspot.runtime.sources.folders import IMAGE_SUFFIXES, list_sources
    from hullspot.runtime.video.sources import is_video

    detector = Detector(
        model,
        min_score=min_score,
        scale=scale,
        backend=backend,
        threads=threads,
        bands=bands,
        gsd=gsd,
        within=within or (),
        exclude=exclude or (),
    )
    note_unused_gpu(model, backend)
    summary, targets, archive = Summary(), outputs or [], watch or resume or cluster
    listed = list_sources(sources or (), summary.fail, videos=not (archive or within or exclude))
    if video := next((name for name in listed if is_video(name, IMAGE_SUFFIXES)), None):
        if archive or within or exclude or bands or needs_ground(targets):
            raise HullspotError(
                f"{video} is taken for video, and map layers, --bands, --within, --exclude, --watch, --resume "
                "and --cluster are for images and scenes."
            )
        from hullspot.runtime.video.run import detect_videos

        raise Exit(detect_videos(detector, listed, targets, summary, track=track, live=live))
    check_targets(targets, detector.area_files, append=bool(watch or resume))
    try:
        if archive:
            from hullspot.runtime.archive.runs import run_archive

            endings = (KeyboardInterrupt, SystemExit) if watch else ()  # A signal is the way in which a watch ends.
            with suppress(*endings):
                run_archive(detector, listed, targets, summary, watch=watch, resume=resume, cluster=cluster)
        else:
            run_batch(detector, listed, targets, summary)
    except NothingReadError:
        raise Exit(1) from None
    note(str(summary))
    raise Exit(1 if summary.failures else 0)


if __name__ == "__main__":
    app = new_app()
    app.command()(detect)
    run_app(app)
