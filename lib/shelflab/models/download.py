"""Fetch a large model, after saying so and checking that this computer can hold it."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from shelflab.errors import ShelflabError
from shelflab.models.pretrained import NEEDS, REVISIONS

FILES = ["*.json", "*.jinja", "*.safetensors", "*.model"]
GB = 1e9


def _check_memory(name: str, device: str) -> None:
    _, needed = NEEDS.get(name, (0, 0))
    free, kind, fix = psutil.virtual_memory().available / GB, "memory", "Close other programs"
    if device.startswith("cuda"):
        import torch

        free, kind, fix = torch.cuda.mem_get_info(device)[0] / GB, "GPU memory", "Set SHELFLAB_DEVICE=cpu"
    if free < needed:
        raise ShelflabError(
            f"{name} needs about {needed:g} GB of free {kind}, and there are {free:.1f} GB. {fix}, "
            "or choose another model: see docs/models.md."
        )


def _check_disk(name: str, needed: float) -> None:
    home = Path(constants.HF_HUB_CACHE)
    free = shutil.disk_usage(next(folder for folder in (home, *home.parents) if folder.exists())).free / GB
    if free < needed:
        raise ShelflabError(
            f"{name} needs {needed:g} GB of disk in {home}, and {free:.1f} GB are free. "
            "Make room, or set HF_HOME to a folder on another disk."
        )


def files(name: str, device: str) -> str:
    """The folder that holds a model's files. Nothing is downloaded that this computer could not run."""
    disk, _ = NEEDS.get(name, (0, 0))
    options = {"revision": REVISIONS.get(name), "allow_patterns": FILES}
    with suppress(LocalEntryNotFoundError):
        folder = snapshot_download(name, local_files_only=True, **options)
        if any(Path(folder).glob("*.safetensors")):  # it may hold only the tokenizer, which is fetched apart
            return folder
    _check_memory(name, device)
    _check_disk(name, disk)
    size = f" ({disk:g} GB)" if disk else ""
    print(f"Downloading {name}{size} from Hugging Face into {constants.HF_HUB_CACHE}.", file=sys.stderr)
    try:
        return snapshot_download(name, **options)
    except (OSError, httpx2.HTTPError) as error:
        raise ShelflabError(f"Could not download {name}. Check the network, and run again. {error}") from None


def to_load(name: str, device: str) -> str:
    """The same folder, for a model that is about to be loaded."""
    _check_memory(name, device)
    return files(name, device)
