"""A PyTorch model behind the runtime's backend contract, so that it is judged by the code that detects."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

from hullspot.train.optimising import mixed_precision


class TorchBackend:
    def __init__(self, model: nn.Module, mixed: bool = False) -> None:
        """`mixed` precision is faster where the device has it, and rough."""
        self._model, self._mixed = model, mixed

    @torch.no_grad()
    def run(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        device = next(self._model.parameters()).device
        with mixed_precision(device) if self._mixed else nullcontext():
            scores, code = self._model.eval()(torch.tensor(batch, device=device))
        return scores.cpu().numpy(), code.cpu().numpy()
