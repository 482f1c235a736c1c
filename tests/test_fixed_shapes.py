"""All of running an engine that needs no GPU: candidates, padding, batches and lanes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import hullspot
from hullspot.demo.harbour import Harbour
from hullspot.runtime.backends.choice import backend_status
from hullspot.runtime.backends.feeding import run_tiles
from hullspot.runtime.backends.fixed_shape import FixedShapeBackend, InputShape
from hullspot.runtime.backends.onnxruntime_cpu import open_session
from hullspot.runtime.backends.tensorrt.candidates import as_maps, leaves_some_out
from hullspot.runtime.backends.tensorrt.turns import Turns
from hullspot.runtime.decoding import decode_tile
from hullspot.workflows.exporting import export_model


def test_the_candidates_give_the_finds_of_the_whole_maps_or_say_that_they_cannot(model, tmp_path):
    pixels = Harbour(21).pixels
    export_model(model, tmp_path / "m.onnx", tile=640, batch=2)
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    session = open_session((tmp_path / "m.onnx").read_bytes())
    for scores, code, candidates in zip(*session.run(None, {"pixels": np.stack([pixels, pixels[::-1]])}), strict=True):
        whole, few = (
            decode_tile(*maps, np.array([0.2]), ("ship",), (640, 640))
            for maps in ((scores, code), as_maps(candidates, scores.shape[1:]))
        )
        assert len(whole) > 4
        assert (whole.corners == few.corners).all()
        assert (whole.scores == few.scores).all()
        assert not leaves_some_out(candidates, 0.2)
        assert leaves_some_out(candidates, np.sort(scores.ravel())[-candidates.shape[1] - 1])


@pytest.mark.parametrize("backend", [name for name in ("openvino", "onnxruntime") if backend_status(name)[0]])
def test_a_fixed_shape_finds_the_same_ships_in_padded_batches(model, backend, tmp_path):
    pixels = Harbour(21).pixels
    export_model(model, tmp_path / "m.onnx", tile="704x416", batch=3, precision="fp32")
    fixed, free = (hullspot.Detector(path, backend=backend)(pixels) for path in (tmp_path / "m.onnx", model))
    gaps = np.linalg.norm(fixed.corners.mean(1)[:, None] - free.corners.mean(1), axis=2)
    # A find near the threshold comes and goes with rounding.
    assert min(len(fixed), len(free)) > 4
    assert max(gaps.min(1)[:5].max(), gaps.min(0)[:5].max()) < 6


@pytest.mark.parametrize(
    ("size", "snug"),
    [((1080, 1000), None), ((720, 1280), (1280, 736)), ((340, 500), (512, 352)), ((32, 64), (128, 128))],
)
def test_a_tile_with_much_padding_has_a_closer_fit(size, snug):
    assert InputShape(2, 1280, 1280).snug_for(np.empty((*size, 3))) == (snug and InputShape(2, *snug))


def test_a_batch_is_begun_before_the_one_before_it_is_awaited():
    events = []

    class Recorder(FixedShapeBackend):
        shape = InputShape(2, 128, 128)

        def start(self, tiles, floor):
            events.append(f"start {tiles}")
            return lambda: events.append(f"wait {tiles}") or [(tile, -tile) for tile in tiles]

    assert list(run_tiles(Recorder(), zip("abc", (1, 2, 3), strict=True))) == [("a", 1, -1), ("b", 2, -2), ("c", 3, -3)]
    assert events == ["start (1, 2)", "start (3,)", "wait (1, 2)", "wait (3,)"]


class HeldLane:
    """Gives its tiles back, once `done` is set."""

    def __init__(self):
        self.awaited, self.done = threading.Event(), threading.Event()

    def start(self, tiles):
        self.tiles = tiles

    def finish(self, count, floor):
        self.awaited.set()
        assert self.done.wait(20)
        return self.tiles


def test_one_thread_fills_a_lane_while_another_waits_and_none_loses_its_results():
    lanes = [HeldLane(), HeldLane()]
    turns = Turns(lanes)
    with ThreadPoolExecutor(1) as other:
        first = other.submit(turns.start(["a"], 0))
        assert lanes[0].awaited.wait(20)
        waits = [turns.start(["b"], 0)]
        for lane in lanes:
            lane.done.set()
        waits += [turns.start([name], 0) for name in "cde"]
        assert [first.result(), *(wait() for wait in waits)] == [[name] for name in "abcde"]
