"""A case's way through the PyTorch operators."""

import torch

from hullspot.kernels import torch_ops


def tensors_for(case, device):
    features, *constants = (torch.from_numpy(one).to(device) for one in case.inputs())
    shifted = features.new_empty(case.offset + features.numel())[case.offset :].view_as(features)
    return [shifted.copy_(features), *constants]


def results_of(case, device):
    results = getattr(torch_ops, case.name)(*tensors_for(case, device))
    return [result.cpu().numpy() for result in (results if isinstance(results, tuple) else [results])]
