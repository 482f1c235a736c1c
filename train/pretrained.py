"""Published weights, from the Hugging Face hub or from a folder that the user names."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note

FOLDER_VARIABLE = "HULLSPOT_PRETRAINED"
_FILE = "model.safetensors"


def load_pretrained(repository: str, alternative: str = "") -> dict[str, Tensor]:
    """The tensors of a hub repository. `alternative` tells the user how to do without them."""
    folder = os.environ.get(FOLDER_VARIABLE)
    try:
        return load_file(Path(folder, repository, _FILE) if folder else _cached_or_downloaded(repository))
    except (OSError, SafetensorError) as error:
        raise HullspotError(
            f"cannot load the weights of {repository}: {error}\n"
            f"Save https://huggingface.co/{repository}/resolve/main/{_FILE} as DIR/{repository}/{_FILE} "
            f"and set {FOLDER_VARIABLE}=DIR. {alternative}".rstrip()
        ) from error


def _cached_or_downloaded(repository: str) -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, _FILE), str):
        return cached
    note(f"Downloading {repository} from the Hugging Face hub, once.")
    try:
        return hf_hub_download(repository, _FILE)
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise OSError(f"the download failed ({type(error).__name__}).") from error
