"""Timing work on the GPU by its own clock."""

import statistics
from collections.abc import Callable

import torch

_WARM_UP, _ROUNDS, _CALLS = 3, 7, 10


def eager_ms(work: Callable[[], object]) -> float:
    """The median time of a call, with Python's share where the GPU must wait for it."""
    for _ in range(_WARM_UP):
        work()
    times = []
    for _ in range(_ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(_CALLS):
            work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / _CALLS)
    return statistics.median(times)


def graph_ms(work: Callable[[], object]) -> float:
    """The same, replayed as a CUDA graph, so that no form pays for Python."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP):
            work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    return eager_ms(graph.replay)


def bytes_per_ms() -> float:
    """The bandwidth of a copy far larger than any cache, counting what is read and what is written."""
    source, target = (torch.zeros(2**29, dtype=torch.uint8, device="cuda") for _ in range(2))
    return 2 * source.nbytes / eager_ms(lambda: target.copy_(source))
