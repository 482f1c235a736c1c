"""A PyTorch model behind the runtime's backend contract, so that it is judged by the code that detects."""

import numpy as np
import torch
from torch import nn


class TorchBackend:
    def __init__(self, model: nn.Module) -> None:
        self._model = model

    @torch.no_grad()
    def run(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, code = self._model.eval()(torch.tensor(batch, device=next(self._model.parameters()).device))
        return scores.cpu().numpy(), code.cpu().numpy()
