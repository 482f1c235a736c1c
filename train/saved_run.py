"""The folder from which a training run can be resumed."""

import json
import shutil
from pathlib import Path

from hullspot.core.errors import HullspotError
from hullspot.core.files import write_whole
from hullspot.core.progress import note
from hullspot.train.checkpoint import read_tensors, tensor_bytes
from hullspot.train.learner import Learner
from hullspot.train.optimising import Stepper, diverged


class SavedRun:
    def __init__(self, folder: Path, identity: dict[str, object]) -> None:
        """Only a run of the same `identity` may go on from what is saved."""
        self.cache, self._state, self._identity = folder / "guides", folder / "state.safetensors", json.dumps(identity)

    def restore(self, learner: Learner, stepper: Stepper, resume: bool) -> int:
        """The step from which to go on."""
        if not self._state.exists():
            if resume:
                note(f"There is no saved run in {self._state.parent}, so training starts from the beginning.")
            return 0
        tensors, metadata = read_tensors(self._state)
        saved = json.loads(metadata.get("run", "{}"))
        other = [name for name, value in json.loads(self._identity).items() if saved.get(name) != value]
        if other or not resume:
            differences = f", which differs in: {', '.join(other)}" if other else ""
            raise HullspotError(
                f"{self._state.parent} holds an unfinished run of the '{saved.get('arch')}' preset{differences}. "
                "Go on with --resume and the labels and options that began it, or delete the folder to start again."
            )
        learner.load_state_dict({name: tensors.pop(name) for name in learner.state_dict()})
        stepper.restore(tensors)
        return int(metadata["step"])

    def save(self, learner: Learner, stepper: Stepper, step: int) -> None:
        """Weights that are no longer finite never replace the last good ones."""
        tensors = {**learner.state_dict(), **stepper.state()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise diverged(step, "some weights are")
        write_whole(self._state, tensor_bytes(tensors, {"run": self._identity, "step": str(step)}))

    def clear(self) -> None:
        self._state.unlink(missing_ok=True)
        shutil.rmtree(self.cache, ignore_errors=True)
        if self._state.parent.exists() and not any(self._state.parent.iterdir()):
            self._state.parent.rmdir()
