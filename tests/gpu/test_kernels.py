"""The kernels on a GPU: through NVRTC and PyTorch, and through the C library."""

import ctypes
import shutil
import subprocess

import pytest
import torch

from hullspot.export.fold import fold
from hullspot.export.parity import Drift
from hullspot.kernels import torch_ops
from hullspot.kernels.launching import SOURCES
from hullspot.train.torch_backend import TorchBackend
from tests.kernels.cases import CASES, LARGE_CASES
from tests.kernels.through_torch import results_of, tensors_for
from tests.paper_models import random_chips, untrained


@pytest.fixture(scope="module", autouse=True)
def pytorch_for_cuda():
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_awkward_sizes_match_the_twin(case):
    case.check(results_of(case, "cuda"))


@pytest.mark.parametrize("case", LARGE_CASES, ids=str)
def test_large_sizes_match_the_twin_and_repeat_to_the_bit(case):
    case.check(first := results_of(case, "cuda"))
    for _ in range(5):
        assert all((a == b).all() for a, b in zip(first, results_of(case, "cuda"), strict=True))


def test_a_cuda_graph_replays_both_launches_on_new_values():
    case = LARGE_CASES[-1]
    features, *constants = tensors_for(case, "cuda")
    held, graph = torch.zeros_like(features), torch.cuda.CUDAGraph()
    torch_ops.assign_vertices(held, *constants)
    with torch.cuda.graph(graph):
        results = torch_ops.assign_vertices(held, *constants)
    held.copy_(features)
    graph.replay()
    case.check([result.cpu().numpy() for result in results])


@pytest.mark.parametrize("arch", ["context", "relation"])
def test_a_folded_model_says_the_same_with_the_kernels(arch, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    tiles = random_chips(1, 4, 160).pixels[0].numpy()
    folded = fold(untrained(arch, tiles))
    assert Drift.between(TorchBackend(folded).run(tiles), TorchBackend(folded.cuda()).run(tiles)).worst < 1e-2


class Features(ctypes.Structure):
    _fields_ = (("values", ctypes.c_void_p), ("type", ctypes.c_int), ("shape", ctypes.c_int * 4))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc was not found")
def test_the_c_library_matches_the_twin(gpu, tmp_path):
    source, path = SOURCES / "library" / "hullspot_kernels.cu", tmp_path / "kernels.so"
    options = ["-std=c++17", f"-arch=sm_{gpu.capability}", "-shared", "-Xcompiler=-fPIC"]
    subprocess.run(["nvcc", *options, source, "-o", path], check=True)
    library = ctypes.CDLL(str(path))
    library.hullspot_assign_workspace.restype = ctypes.c_size_t
    for case in LARGE_CASES:
        inputs = tensors_for(case, "cuda")
        features = Features(inputs[0].data_ptr(), case.half, case.shape)
        results = [torch.from_numpy(one.astype(case.result_type, "C")).zero_().cuda() for one in case.expected()]
        workspace = torch.empty(library.hullspot_assign_workspace(features), dtype=torch.uint8, device="cuda")
        arguments = {
            "correlate": [inputs[1], *case.sizes, *results],
            "correlate_with_head": [inputs[1], *case.sizes[:2], *inputs[2:], *case.sizes[2:], *results],
            "assign_vertices": [*inputs[1:], *results, workspace],
        }[case.name]
        values = [ctypes.c_void_p(one.data_ptr()) if torch.is_tensor(one) else one for one in arguments]
        assert getattr(library, f"hullspot_{case.name}")(features, *values, None) == 0
        case.check([result.cpu().numpy() for result in results])
