"""Training that goes wrong at a chosen step."""

from contextlib import contextmanager

import pytest
import torch

from hullspot.core.errors import HullspotError
from hullspot.train.optimising import Stepper


@contextmanager
def diverging_at(bad_step):
    """The block must stop with the error for a loss that is not finite."""
    step = Stepper.step
    with pytest.MonkeyPatch.context() as patch, pytest.raises(HullspotError, match="not finite"):
        patch.setattr(Stepper, "step", lambda self, loss, n: step(self, loss * (torch.nan if n == bad_step else 1), n))
        yield
