"""What base training asks of each preset."""

from abc import ABC, abstractmethod
from pathlib import Path

import torch
from torch import Tensor, nn

from hullspot.train.data.scenes import Scene
from hullspot.train.model.presets import Model
from hullspot.train.optimising import Stepper


class Learner(nn.Module, ABC):
    """A model, with what only its training needs. All that a resumed run must find again is in its state."""

    model: Model

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def stepper(self, steps: int) -> Stepper: ...

    @abstractmethod
    def prepare(self, sets: list[list[Scene]], seed: int, cache: Path, fresh: bool) -> None:
        """Take each label file's scenes. A `fresh` run, which is not resumed, also sets its first weights."""

    @abstractmethod
    def forward(self, step: int) -> Tensor:
        """The loss of this process's part of a step's episode."""

    def finish(self) -> None:
        """Whatever is left to do after the last step."""

    @abstractmethod
    def settle_classes(self) -> None:
        """Give the model the supports of all its classes."""
