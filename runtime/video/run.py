"""The `detect` command's run, when its sources include video."""

from collections.abc import Sequence

from hullspot.core.progress import note, status_lines
from hullspot.runtime.batches import Summary, detect_stills
from hullspot.runtime.detector import Detector
from hullspot.runtime.outputs.targets import open_writers
from hullspot.runtime.video.anything import split_videos
from hullspot.runtime.video.feeds import Feed, Feeds
from hullspot.runtime.video.outlets import Outlets, Run, open_outlets
from hullspot.runtime.video.sources import describe
from hullspot.runtime.video.status import Status


def detect_videos(
    detector: Detector,
    sources: Sequence[str],
    targets: Sequence[str],
    summary: Summary,
    *,
    track: bool = True,
    live: bool = False,
) -> int:
    """Run the images and then the videos, report on each, and return the exit code."""
    images, videos = split_videos(sources)
    run = Run(detector.model, detector.info, images, describe(videos, live), summary.fail)
    try:
        with open_outlets(targets, run) as outlets:
            if images:
                _run_images(detector, run, outlets, summary)
            _run_videos(detector, run, outlets, track)
    except (KeyboardInterrupt, SystemExit):
        if not run.endless:  # For any other run, a signal is the way to end.
            raise
    return 1 if summary.failures else 0


def _run_images(detector: Detector, run: Run, outlets: Outlets, summary: Summary) -> None:
    if outlets.of_images:
        with open_writers(outlets.of_images, run.images, run.model, run.info, run.on_error) as writers:
            detect_stills(detector, run.images, [*outlets.shared, *writers], summary)
    else:
        detect_stills(detector, run.images, outlets.shared, summary)
    note(str(summary))


def _run_videos(detector: Detector, run: Run, outlets: Outlets, track: bool) -> None:
    feeds = Feeds(run.videos, lambda: detector.new_finder(track), run.on_error)
    statuses = {feed: Status(feed) for feed in feeds.all}

    def lines() -> list[str]:
        return [status.line() for feed, status in statuses.copy().items() if feed.source.endless or status.frames]

    def sum_up(feed: Feed) -> None:
        if (status := statuses.pop(feed)).frames:
            note(status.summary(track))

    try:
        with feeds, status_lines(lines):
            for feed, result in feeds:
                own = outlets.of_video[feed.source.name]
                if result is None:
                    for outlet in own:
                        outlet.close()
                    sum_up(feed)
                    continue
                frame, found = result
                for outlet in (*outlets.shared, *own):
                    outlet.write(frame, found)
                statuses[feed].finished(frame)
    finally:
        for feed in list(statuses):
            sum_up(feed)
