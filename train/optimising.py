"""Gradient steps: the device, mixed precision and the schedule, for base training and teaching alike."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from hullspot.core.errors import HullspotError
from hullspot.train.muon import Muon, is_matrix

_DECAY_SHARE = 0.8  # of the steps, over which the rate falls in a straight line
_MAX_SEED = 2**64 - 1  # that PyTorch takes


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def move_to_best_device(module: nn.Module) -> None:
    module.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def mixed_precision_type(device: torch.device) -> torch.dtype | None:
    """The half-width type that the device computes in natively, if it has one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def mixed_precision(device: torch.device) -> AbstractContextManager[None]:
    half = mixed_precision_type(device)
    return torch.autocast(device.type, half, enabled=half is not None)


@torch.no_grad()
def settle_norms(model: nn.Module, batches: Iterable[Tensor]) -> None:
    """Measure each batch norm's statistics afresh. Those of training come from its last few batches, and are noisy."""
    with mixed_precision(next(model.parameters()).device):
        update_bn(batches, model)


def check_run(steps: int, seed: int) -> None:
    if steps < 1:
        raise HullspotError(f"the steps must be at least 1, not {steps}.")
    if not 0 <= seed <= _MAX_SEED:
        raise HullspotError(f"the seed must be between 0 and {_MAX_SEED}, not {seed}.")


def diverged(step: int, what: str) -> HullspotError:
    return HullspotError(
        f"training diverged at step {step}: {what} not finite. Try another --seed; "
        "with --resume, `train` then goes on from its last saved state."
    )


@dataclass(frozen=True)
class Method:
    """Muon for the convolutions and Adam for the rest, at a rate that decays; or Adam alone, as in the papers."""

    muon: bool = True
    weight_decay: float = 0.0  # Adam's
    halved_late: bool = False  # Adam alone keeps its rate, or halves it for the last quarter.

    def share(self, step: int, steps: int) -> float:
        """Of the peak rate."""
        warm_up = min(1.0, (step + 1) / min(200, 0.06 * steps))
        if self.muon:
            return warm_up * min(1.0, 0.01 + (1 - step / steps) / _DECAY_SHARE)
        return warm_up * (0.5 if self.halved_late and step >= 0.75 * steps else 1.0)


class Stepper:
    def __init__(
        self,
        groups: Iterable[tuple[Iterable[nn.Parameter], float]],
        steps: int,
        device: torch.device,
        method: Method = Method(),
    ) -> None:
        """`groups` pairs parameters with their peak learning rate."""
        self._steps, self._method, self._device, half = steps, method, device, mixed_precision_type(device)
        rates = {parameter: rate for parameters, rate in groups for parameter in parameters}
        matrices = {parameter: rate for parameter, rate in rates.items() if method.muon and is_matrix(parameter)}
        others = {parameter: rate for parameter, rate in rates.items() if parameter not in matrices}
        adam = torch.optim.Adam(_by_rate(others), betas=(0.9, 0.99), weight_decay=method.weight_decay, foreach=True)
        self._optimisers = [Muon(_by_rate(matrices), half == torch.bfloat16), adam] if matrices else [adam]
        self._parameters = list(rates)
        self._scaler = torch.amp.GradScaler(device.type, enabled=half == torch.float16)

    def autocast(self) -> AbstractContextManager[None]:
        return mixed_precision(self._device)

    def step(self, loss: Tensor, step: int) -> None:
        if not loss.isfinite():
            raise diverged(step, "the loss is")
        for optimiser in self._optimisers:
            optimiser.zero_grad()
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * self._method.share(step, self._steps)
        self._scaler.scale(loss).backward()
        for optimiser in self._optimisers:
            self._scaler.unscale_(optimiser)
        # In float16 an overflow is expected now and then: the step is left out, and the scaler backs off.
        if nn.utils.clip_grad_norm_(self._parameters, 5.0, foreach=True).isfinite():
            for optimiser in self._optimisers:
                self._scaler.step(optimiser)
        elif not self._scaler.is_enabled():
            raise diverged(step, "the gradient is")
        self._scaler.update()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{which}.{index}.{name}": value
            for which, optimiser in enumerate(self._optimisers)
            for index, moments in optimiser.state_dict()["state"].items()
            for name, value in moments.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        moments: list[dict[int, dict[str, Tensor]]] = [{} for _ in self._optimisers]
        for key, value in state.items():
            which, index, name = key.split(".")
            moments[int(which)].setdefault(int(index), {})[name] = value
        for optimiser, own in zip(self._optimisers, moments, strict=True):
            optimiser.load_state_dict({**optimiser.state_dict(), "state": own})


def _by_rate(rates: dict[nn.Parameter, float]) -> list[dict[str, Any]]:
    """An optimiser's parameter groups."""
    return [
        {"params": [parameter for parameter, rate in rates.items() if rate == peak], "peak": peak}
        for peak in dict.fromkeys(rates.values())
    ]
