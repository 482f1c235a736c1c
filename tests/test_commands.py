"""The other commands, and what holds for all of them."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import hullspot
from tests.footage import pictures_in
from tests.support import assert_refused, cli, edited

# Records each Python-level attempt to use the network, from this process or any child, and stops it.
WATCH = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "urllib.Request"):
        with open(os.environ["ATTEMPTS"], "a") as log:
            log.write(f"{event} {arguments}\\n")
        raise OSError("no network in this test")
sys.addaudithook(watch)
"""


def without(modules, *arguments):
    """Run a command as if the modules were not installed."""
    program = f"import sys; sys.modules.update(dict.fromkeys({modules})); from hullspot.cli import main; main()"
    return subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)


def test_eval_prints_every_figure(model, harbours):
    fields = json.loads(cli("eval", model, harbours / "unseen.json", "--json").stdout)
    ship = fields["classes"]["container ship"]
    assert ship["labels"] == len(json.loads((harbours / "unseen.json").read_text())["annotations"])
    assert fields["ap50"] == ship["ap50"] > ship["ap50_95"] > 0.3
    assert fields["oriented"]["ap50_11point"] > 0.75
    assert f"{ship['ap50']:.3f}" in cli("eval", model, harbours / "unseen.json").stdout


@pytest.mark.parametrize("name", ["unseen/gone.jpg", "shots.json"])
def test_eval_scores_the_other_images_when_one_is_bad(model, harbours, tmp_path, name):
    labels = edited(harbours / "unseen.json", tmp_path / "l.json", lambda d: d["images"][0].update(file_name=name))
    result = cli("eval", model, labels, "--images", harbours, "--json")
    assert_refused(result, name)
    assert json.loads(result.stdout)["images"] == 5


def test_eval_refuses_labels_of_other_classes(model, harbours, tmp_path):
    labels = edited(harbours / "unseen.json", tmp_path / "l.json", lambda d: d["categories"][0].update(name="buoy"))
    assert_refused(cli("eval", model, labels, "--images", harbours), "buoy", "container ship")


@pytest.mark.parametrize("labelled", [True, False])
def test_eval_says_when_most_finds_have_no_label(model, harbours, tmp_path, capsys, labelled):
    def drop(document):
        document["annotations"] = document["annotations"][:: 1 if labelled else 10]

    hullspot.evaluate(model, edited(harbours / "unseen.json", tmp_path / "l.json", drop), harbours)
    assert ("have no label" in capsys.readouterr().err) != labelled


def test_a_plain_install_detects_and_says_how_to_teach(model, harbours, tmp_path):
    extras = ["torch", "onnxsim", "safetensors", "huggingface_hub"]
    assert "container ship" in without(extras, "detect", model, harbours / "unseen").stdout
    assert_refused(
        without(extras, "teach", harbours / "shots.json", "-o", tmp_path / "m.onnx"), "pip install", "[train]"
    )


def test_auto_takes_the_backend_that_is_there_and_a_named_one_is_never_swapped(model, harbours):
    fields = json.loads(without(["openvino"], "info", "--json").stdout)
    assert (fields["auto"], fields["backends"]["openvino"]["works"]) == ("onnxruntime", False)
    assert "container ship" in without(["openvino"], "detect", model, harbours / "unseen").stdout
    assert_refused(without(["openvino"], "detect", model, harbours / "unseen", "--backend", "openvino"), "openvino")


def test_help_loads_no_heavy_library():
    assert "teach" in without(["numpy", "cv2", "torch", "onnx"], "-h").stdout


def test_the_version_is_the_installed_one():
    assert cli("--version").stdout == f"hullspot {version('hullspot')}\n"


def test_the_source_folder_imports_as_the_package():
    """-S leaves out the editable install's map, which a plain install does not have."""
    command = [sys.executable, "-S", "-c", "from hullspot import HullspotError"]
    assert subprocess.run(command, cwd=Path(__file__).parents[1]).returncode == 0


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "shots.json").write_text("mine")
    assert_refused(cli("demo", "-o", tmp_path), "other files")


@pytest.fixture
def watched(tmp_path):
    """Runs Python for a new user, outside CI, and gives back all traces of telemetry.

    Native code escapes the audit hook, but each library stores an id in the home folder before it reports.
    """
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    env = {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": tmp_path, "ATTEMPTS": home / "attempts"}
    env["OMP_NUM_THREADS"] = "1"

    def run(*arguments, **more):
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env | more)
        return result, [path for path in home.rglob("*") if path.is_file() and path.suffix != ".compiled"]

    return run


def test_the_watch_sees_an_attempt(watched):
    _, traces = watched("-c", "import socket; socket.getaddrinfo('localhost', 9)")
    assert [path.name for path in traces] == ["attempts"]


def test_the_demo_runs_and_no_command_tries_to_send_telemetry(watched, tmp_path):
    result, traces = watched("-m", "hullspot", "demo", "-o", "d")
    assert (result.returncode, traces) == (0, []), result.stderr
    assert "ms for each" in result.stdout
    assert len(list((tmp_path / "d/pictures").glob("*.jpg"))) == 8
    assert len(pictures_in(tmp_path / "d/tracked.mp4")) == 150
    for command in (
        "info",
        "info d/ships.onnx",
        "teach d/shots.json --quick -o m.onnx",
        "detect m.onnx d/unseen",
        "detect m.onnx d/unseen --backend onnxruntime",
        "detect m.onnx d/flight.mp4 -o tracked.mp4",
        "eval m.onnx d/unseen.json",
    ):
        result, traces = watched("-m", "hullspot", *command.split())
        assert (result.returncode, traces) == (0, []), command


def test_the_python_page_s_example_runs(harbours, tmp_path, monkeypatch, capsys):
    example = (Path(__file__).parents[1] / "docs/python.md").read_text().split("```")[1].removeprefix("python")
    (tmp_path / "hullspot-demo").symlink_to(harbours)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.8


def test_with_the_weights_at_hand_training_uses_no_network(published_weights, watched, harbours):
    from huggingface_hub.constants import HF_HUB_CACHE

    labels = harbours / "shots.json"
    tune = f"import hullspot; hullspot.teach({str(labels)!r}, 'm.onnx', steps=1)"
    for arguments in (("-m", "hullspot", "train", labels, "--steps", 1, "-o", "b.safetensors"), ("-c", tune)):
        result, traces = watched(*arguments, HF_HUB_CACHE=HF_HUB_CACHE)
        assert (result.returncode, traces) == (0, []), result.stderr
