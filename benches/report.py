"""Redraws the tables and the chart of docs/benchmarks.md from benches/figures/: python -m benches.report"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from benches.figures import recorded

DOCS = Path(__file__).parents[1] / "docs"
TITLES = {
    "nwpu-3": "NWPU novel, 3 shots",
    "nwpu-5": "NWPU novel, 5 shots",
    "nwpu-10": "NWPU novel, 10 shots",
    "nwpu-10-alone": "the same, without `--background`",
    "nwpu-3-unlabelled": "NWPU novel, 3 shots, `--unlabelled`",
    "sar-5": "radar ships, 5 shots",
    "sentinel2-10": "Sentinel-2 ships, 10 shots",
    "ship-types-5": "ship types, 5 shots, oriented",
    "starter-nwpu-base": "the starter on NWPU's base classes",
    "starter-optical": "the starter on `optical`",
}
MODES = {"--quick": ("-quick", "plain", "v"), "default": ("", "plain", "o"), "--precise": ("", "precise", "s")}
# AP50 at 3, 5 and 10 shots, and the integration that we compare by.
PUBLISHED = {
    "the context paper": ("ap", (0.56, 0.69, 0.72)),
    "MSOCL with DIG-FSOD": ("ap07", (0.617, 0.708, 0.734)),
    "DAMSE, on the v2 set": ("ap07", (0.568, 0.672, 0.736)),
    "SAE-FSDet, whose test split ours is": ("ap07", (0.580, 0.594, 0.710)),
}
Figures = dict[str, Any]


def markdown(rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * (head.count(" | ") + 1) + "|", *body])


def point(accuracy: Figures, row: str, mode: str) -> tuple[list[float], float] | None:
    """The AP50 of each draw, and the ms for an image."""
    suffix, form, _ = MODES["default" if row.startswith("starter") and mode == "--quick" else mode]
    figures = accuracy.get(row + suffix, {})
    if form not in figures or (row.startswith("starter") and mode != "--quick"):
        return None
    return figures[form]["ap"], figures["ms"][form]


def accuracy_table(accuracy: Figures) -> str:
    def cell(measured: tuple[list[float], float] | None) -> str:
        if not measured:
            return ""
        scores, ms = measured
        return f"**{mean(scores):.3f}** ({min(scores):.2f} to {max(scores):.2f}), {ms:.0f} ms"

    rows = [(title, *(cell(point(accuracy, row, mode)) for mode in MODES)) for row, title in TITLES.items()]
    return markdown([("task", *MODES), *rows])


def published_table(accuracy: Figures) -> str:
    rows = [("AP50 on NWPU's novel classes", "integration", "3 shots", "5 shots", "10 shots")]
    for key, integration in (("ap", "all points"), ("ap07", "11 points")):
        for mode, form in (("default", "plain"), ("`--precise`", "precise")):
            scores = (f"**{mean(accuracy[f'nwpu-{shots}'][form][key]):.3f}**" for shots in (3, 5, 10))
            rows.append((f"hullspot, {mode}", integration, *scores))
        rows += [(name, integration, *map(str, scores)) for name, (own, scores) in PUBLISHED.items() if own == key]
    return markdown(rows)


def timed(ms: Sequence[float]) -> str:
    unit, size = ("s", 1000) if ms[1] >= 1000 else ("ms", 1)
    low, median, high = (f"{value / size:.3g}" for value in ms)
    return f"{median} {unit} ({low} to {high})"


def speed_table(speed: Figures) -> str:
    def row(title: str, name: str, faster: bool = True) -> tuple[str, ...]:
        ours, other = speed[name]["ours"], speed[name]["other"]
        result = f"{other[1] / ours[1]:.2f}x as fast" if faster else f"{ours[1] / other[1]:.2f}x the time"
        return title, timed(ours), f"{timed(other)}: {speed[name]['name']}", f"**{result}**"

    network, rest = speed["outside"]["network"], speed["outside"]["tiles and boxes"]
    starts = {"again": "`detect` on one image, the whole process", "first": "the same, a model's first run"}
    return markdown([
        ("measure", "ours", "the other", "result"),
        row("a whole frame, against the peer's network alone", "whole_frame"),
        row("`Detector(array)`, against `predict(array)`", "predict"),
        row("`detect` on 500 JPEGs, against `yolo predict`; whole processes", "folder"),
        row("`edge` at 512 px, against `context` unfolded in eager PyTorch", "context"),
        row("`--precise` on an NWPU test image, against YOLO11s's network alone", "precise"),
        row("20 classes", "classes", faster=False),
        row(f"a 1440 px frame of 2,025 boats, with {speed['boats']['finds'][0]:,} finds", "boats", faster=False),
        (f"outside the network, with {speed['outside']['finds']:.0f} finds", f"{rest:.2f} ms",
         f"{network:.2f} ms: the network", f"**{rest / (rest + network):.0%} of the frame**"),
        *((title, timed(speed["start"][key]), "", "") for key, title in (starts | {"help": "`--help`"}).items()),
    ])  # fmt: skip


def sizes_table(speed: Figures) -> str:
    sizes = {size: times for size, times in speed["sizes"].items() if size != "hardware"}
    rows = [(name, *(timed(times[name]) for times in sizes.values())) for name in next(iter(sizes.values()))]
    return markdown([("a whole frame at scale 1", *sizes), *rows])


def commands_table(speed: Figures) -> str:
    runs = {name: run for name, run in speed["commands"].items() if name != "hardware"}
    rows = [(name, f"{seconds:.3g} s", f"{mb} MB") for name, (seconds, mb) in runs.items()]
    return markdown([("one run of the whole process", "time", "peak memory"), *rows])


def chart(accuracy: Figures, path: Path) -> None:
    axes = Figure((7.5, 4), layout="constrained").subplots()
    for row in ("nwpu-3", "nwpu-10", "sar-5", "ship-types-5", "sentinel2-10"):
        points = {mode: point(accuracy, row, mode) for mode in MODES}
        x, y = zip(*((ms, mean(scores)) for scores, ms in points.values()), strict=True)
        (line,) = axes.plot(x, y, label=TITLES[row])
        for ms, score, (_, _, marker) in zip(x, y, MODES.values(), strict=True):
            axes.plot(ms, score, marker, color=line.get_color())
    for mode, (_, _, marker) in MODES.items():
        axes.plot([], [], marker, color="grey", label=mode)
    axes.set(xscale="log", xlabel="ms for each of the task's images, on 2 cores", ylabel="AP50", ylim=(0, 1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.figure.legend(loc="outside right center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hullspot"}):
        axes.figure.savefig(path, metadata={"Date": None})


def redrawn(page: str) -> str:
    """With each table between its two comments."""
    accuracy, speed = recorded("accuracy"), recorded("speed")
    tables = {"accuracy": accuracy_table(accuracy), "published": published_table(accuracy)}
    tables |= {"speed": speed_table(speed), "sizes": sizes_table(speed), "commands": commands_table(speed)}
    return re.sub(
        r"(?s)<!-- (\w+) -->.*?<!-- end -->", lambda m: f"<!-- {m[1]} -->\n\n{tables[m[1]]}\n\n<!-- end -->", page
    )


if __name__ == "__main__":
    (DOCS / "benchmarks.md").write_text(redrawn((DOCS / "benchmarks.md").read_text()))
    chart(recorded("accuracy"), DOCS / "accuracy.svg")
