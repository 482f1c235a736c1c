"""Training in several processes, as `torchrun` starts them. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def share_of(batch: int) -> int:
    """This process's crops. The batch stays that of the recipe, rounded up to an equal share for each."""
    return -(-batch // distributed.get_world_size()) if distributed.is_initialized() else batch


@contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes, each on a GPU of its own if there are GPUs."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def synchronised(module: nn.Module) -> nn.Module:
    """The module with the first process's weights, and gradients that are averaged over all."""
    if not distributed.is_initialized():
        return module
    return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False, find_unused_parameters=True)
