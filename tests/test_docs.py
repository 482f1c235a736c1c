"""The docs' commands, links and tables."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from benches.clips import write_clip
from benches.report import redrawn
from hullspot.cli import app
from tests.footage import flight
from tests.scene_files import harbour, ring, write_area, write_scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "train/starter/MODEL_CARD.md"]
# These need a stream, a cluster, a GPU, a public data set or a label format that other tests cover, or never end.
ONLY_PARSED = r"://|\.engine|^train |--watch|--cluster|\.zip|--precise|--unlabelled"
ONLY_PARSED += r"|^teach (?!(shots\.json|finds\.labelme) .*ships)"


def commands():
    blocks = (block for page in PAGES for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text()))
    lines = (line for block in blocks for line in block.replace("\\\n", " ").splitlines())
    found = (re.search(r"(?:^|\s)hullspot ([^#&]*)", line) for line in lines)
    return list(dict.fromkeys(" ".join(match[1].split()) for match in found if match))


@pytest.mark.parametrize("line", commands())
def test_a_documented_command_has_only_options_that_exist(line):
    name, *arguments = shlex.split(line)
    assert get_command(app).commands[name].make_context(name, arguments).args == []


def test_the_documented_commands_run(harbours, tmp_path, monkeypatch):
    """In the docs' order, on the demo's harbours, with `--quick` added to `teach`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(harbours / "shots", "imagery/shots")
    for name in ("shots", "test", "val"):
        shutil.copy(harbours / "shots.json", f"{name}.json")
    shutil.copytree(harbours / "shots", "shots")
    shutil.copy(write_scene(Path("archive/scene.tif"), harbour(20).pixels), "scene.tif")
    write_area(Path("land.gpkg"), ring(105.1, 0, 105.2, 2))
    write_clip(Path("flight.mp4"), flight()[0][:4])
    chosen = [line for line in commands() if not re.search(ONLY_PARSED, line)]
    assert {line.split()[0] for line in chosen} >= {"teach", "detect", "eval", "bench"}
    monkeypatch.setattr("hullspot.bench.run._TIMED", (2, 1))
    for line in chosen:
        Path("ships.gpkg").unlink(missing_ok=True)
        result = CliRunner().invoke(app, shlex.split(line) + ["--quick"] * line.startswith("teach"))
        assert result.exit_code == 0, (line, result.exception, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (
            anchor
        )


def test_the_tables_hold_the_recorded_figures():
    page = (ROOT / "docs/benchmarks.md").read_text()
    assert redrawn(page) == page
