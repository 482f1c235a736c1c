"""Engines on a GPU, against the graphs that they were built from."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from benches.gpu.engines import write_untrained
from hullspot.export.half.convert import to_half
from hullspot.export.half.simulate import HalfSimulator
from hullspot.export.parity import Drift
from hullspot.runtime.backends.choice import backend_status
from hullspot.runtime.backends.feeding import run_tiles
from hullspot.runtime.backends.opening import open_model
from hullspot.train.checkpoint import STARTER, Checkpoint
from hullspot.workflows.exporting import export_model
from tests.paper_models import random_chips, untrained

SIDE_PX = 320  # more cells than candidates


@pytest.fixture(scope="module")
def tiles():
    works, detail = backend_status("tensorrt")
    if not works:
        pytest.skip(detail)
    return random_chips(1, 5, SIDE_PX).pixels[0].numpy()


def engine_of(source, **options):
    export_model(source, source.with_suffix(".engine"), tile=SIDE_PX, batch=2, **options)
    return open_model(source.with_suffix(".engine"), "auto", None).runner


@pytest.fixture(scope="module")
def edge(tiles, tmp_path_factory):
    model = Checkpoint.load(STARTER).model
    source = write_untrained(model, len(model.vectors), tmp_path_factory.mktemp("edge") / "edge.onnx")
    return onnx.load(source), engine_of(source)


def test_an_fp16_engine_strays_no_more_than_its_simulation(edge, tiles):
    graph, runner = edge
    exact = HalfSimulator(graph).run(tiles)
    simulated, real = (Drift.between(exact, one.run(tiles)) for one in (HalfSimulator(to_half(graph, ())), runner))
    assert real.scores <= 3 * simulated.scores + 1e-3
    assert real.boxes <= 3 * simulated.boxes + 1e-3


@pytest.mark.parametrize("passing", [100, 1500])
def test_every_cell_above_the_floor_comes_back_however_many_there_are(edge, tiles, passing):
    scores, code = (maps[0] for maps in edge[1].run(tiles[:1]))
    floor = np.sort(scores.max(0).ravel())[-passing]
    ((_, some_scores, some_code),) = run_tiles(edge[1], enumerate(tiles[:1]), floor)
    kept = scores.max(0) >= floor
    assert (some_scores[:, kept] == scores[:, kept]).all()
    assert (some_code[:, kept] == code[:, kept]).all()


def test_threads_that_share_an_engine_each_get_their_own_results(edge, tiles):
    expected = [edge[1].run(tile[None])[0] for tile in tiles]
    with ThreadPoolExecutor(4) as threads:
        for index, (scores, _) in enumerate(threads.map(edge[1].run, np.tile(tiles, (8, 1, 1, 1))[:, None])):
            assert (scores == expected[index % len(tiles)]).all()


@pytest.mark.parametrize("arch", ["context", "relation"])
def test_an_engine_with_plugins_says_what_the_standard_ops_say(arch, tiles, tmp_path):
    source = write_untrained(untrained(arch, tiles), 3, tmp_path / "model.onnx")
    exact = HalfSimulator(onnx.load(source)).run(tiles)
    assert Drift.between(exact, engine_of(source, precision="fp32", plugins=True).run(tiles)).worst < 1e-2
