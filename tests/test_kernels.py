"""The kernels' twins, launches and compilation, without a GPU. ctest runs their source under sanitizers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from benches.gpu.kernels import all_forms, tensors_of
from hullspot.core.errors import HullspotError
from hullspot.kernels import correlation, gcu, torch_ops
from hullspot.kernels.launching import compile_kernel
from tests.kernels.cases import Case
from tests.kernels.simulated import launch_on_cpu
from tests.kernels.through_torch import results_of, tensors_for
from tests.nvidia import needs

ONE_OF_EACH = [
    Case("correlate", True, (2, 5, 7, 16), (3, 3)),
    Case("correlate_with_head", True, (2, 5, 9, 13), (3, 3, 4)),
    Case("assign_vertices", True, (2, 5, 9, 15)),
]


@pytest.fixture
def simulator(monkeypatch):
    monkeypatch.setattr(torch_ops, "_launch_on", lambda _, launches: launch_on_cpu(launches))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("side", range(1, 8))
def test_the_correlation_twins_are_pytorchs_convolutions(side):
    inputs = Case("correlate_with_head", False, (2, 4, 6, 9), (3, side, 5)).inputs()
    features, supports, weight, bias = map(torch.from_numpy, inputs)
    maps = [functional.conv2d(features, own[:, None], padding="same", groups=4) for own in supports]
    np.testing.assert_allclose(correlation.correlate(*inputs[:2]), torch.stack(maps, 1), atol=1e-5)
    read = torch.cat([functional.conv2d(one, weight[..., None, None], bias) for one in maps], 1)
    np.testing.assert_allclose(correlation.correlate_with_head(*inputs), read, atol=1e-5)


def test_the_gcu_twin_shares_a_pixel_as_gaussians_do():
    centres, sigma = np.array([[0.0, 2, 50, 50, 1, 3, *[50] * 6]]).T, np.array([[1.0] * 5 + [2] + [1] * 6]).T
    q, sums, masses = gcu.assign_vertices(np.ones((1, 1, 1, 3)), centres, sigma)
    nearer = 1 / (1 + np.exp(-0.5))
    expected = np.array([0.5, 0.5, 0, 0, nearer, 1 - nearer, *[0] * 6])
    np.testing.assert_allclose(q[0, :, 2], expected, atol=1e-12)
    np.testing.assert_allclose([sums[0, :, 0], masses[0]], [3 * expected] * 2, atol=1e-12)


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
def test_the_pytorch_operators_launch_the_kernels_rightly(case, simulator):
    case.check(results_of(case, "cpu"))
    features, *constants = tensors_for(case, "cpu")
    operator, inputs = getattr(torch_ops, case.name), (features.to(memory_format=torch.channels_last), *constants)
    case.check([result.numpy() for result in tensors_of(operator(*inputs))])
    torch.library.opcheck(operator, inputs, test_utils=["test_schema", "test_faketensor"])


def test_the_forms_that_the_benchmark_compares_give_the_same(simulator):
    features = torch.randn(2, 6, 5, 8, generator=torch.Generator().manual_seed(0)).half()
    for forms in all_forms(features):
        ours = tensors_of(forms.kernel(features))
        for other in (forms.plain, forms.dense):
            for a, b in zip(ours, tensors_of(other(features)), strict=True):
                torch.testing.assert_close(a.flatten(), b.flatten(), atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize(
    ("name", "shapes", "words"),
    [
        ("correlate", [(1, 4, 8, 8), (2, 4, 9, 9)], "1 to 7"),
        ("correlate", [(1, 4, 8, 8), (2, 5, 3, 3)], "supports"),
        ("correlate", [(1, 4, 8, 8), (2, 4, 3, 5)], "supports"),
        ("correlate", [(0, 4, 8, 8), (2, 4, 3, 3)], "values"),
        ("correlate_with_head", [(1, 4, 8, 8), (2, 4, 3, 3), (6, 4), (5,)], "head"),
        ("assign_vertices", [(1, 4, 8, 8), (8, 4), (8, 4)], r"\[12, C\]"),
        ("assign_vertices", [(1, 4, 8, 8), (12, 4), (12, 4)], "CUDA tensors"),
    ],
)
def test_tensors_that_a_kernel_would_misread_are_refused(name, shapes, words):
    with pytest.raises(HullspotError, match=words):
        getattr(torch_ops, name)(*map(torch.ones, shapes))


@pytest.mark.parametrize(("case", "capability"), list(zip(ONE_OF_EACH, (75, 87, 90), strict=True)), ids=str)
def test_nvrtc_compiles_what_the_launches_name(case, capability, monkeypatch):
    needs("cuda.bindings.nvrtc")
    launches = []
    monkeypatch.setattr(torch_ops, "_launch_on", lambda _, planned: launches.extend(planned))
    results_of(case, "cpu")
    for one in launches:
        cubin, symbol = compile_kernel(one.source, one.kernel, capability)
        assert cubin.startswith(b"\x7fELF")
        assert symbol in cubin
    with pytest.raises(HullspotError, match="sm_30"):
        compile_kernel(launches[0].source, launches[0].kernel, 30)


def test_make_gpu_loads_without_the_packages_that_a_gpu_server_may_lack():
    absent = ["av", "simplejpeg", "PIL", "rasterio", "yaml", "onnxsim", "safetensors", "huggingface_hub", "openvino"]
    modules = "benches.gpu.__main__, benches.gpu.kernels, benches.gpu.presets, tests.gpu.test_kernels"
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {modules}"
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1], check=True)
