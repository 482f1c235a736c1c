"""Gradient steps: the device, mixed precision and the schedule, for base training and teaching alike."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from hullspot.core.errors import HullspotError


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision_type(device: torch.device) -> torch.dtype | None:
    """The half-width type that the device computes in natively, if it has one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


class Stepper:
    """AdamW, with a warm-up and a cosine decay over a known number of steps."""

    def __init__(self, groups: Iterable[tuple[Iterable[nn.Parameter], float]], steps: int, device: torch.device):
        """`groups` pairs parameters with their peak learning rate."""
        self._steps, self._device, self._half = steps, device, mixed_precision_type(device)
        self._parameters, settings = [], []
        for parameters, rate in groups:
            tuned = [parameter for parameter in parameters if parameter.requires_grad]
            self._parameters += tuned
            settings.append({"params": [p for p in tuned if p.ndim == 4], "peak": rate, "weight_decay": 0.03})
            settings.append({"params": [p for p in tuned if p.ndim != 4], "peak": rate, "weight_decay": 0.0})
        self._optimiser = torch.optim.AdamW(settings, betas=(0.9, 0.99))
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._half == torch.float16)

    def autocast(self) -> AbstractContextManager[None]:
        return torch.autocast(self._device.type, self._half, enabled=self._half is not None)

    def step(self, loss: Tensor, step: int) -> None:
        if not loss.isfinite():
            raise HullspotError(f"training diverged at step {step}: the loss is not finite. Try another --seed.")
        warm_up = min(1.0, (step + 1) / min(200, 0.06 * self._steps))
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * warm_up * (0.505 + 0.495 * math.cos(math.pi * step / self._steps))
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._parameters, 5.0, foreach=True)
        self._scaler.step(self._optimiser)
        self._scaler.update()

    def state(self) -> dict[str, Tensor]:
        moments = self._optimiser.state_dict()["state"]
        return {f"{index}.{name}": value for index, values in moments.items() for name, value in values.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in state.items():
            index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = value
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
