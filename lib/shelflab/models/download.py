"""Fetch a large model, after saying so and checking that this computer can hold it."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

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


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Explain in one line why a model's files could not be had."""
    try:
        yield
    except (OSError, httpx2.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(". ")
        raise ShelflabError(
            f"Could not download {name} from Hugging Face into {constants.HF_HUB_CACHE} ({cause}). "
            "Check the network and the room on that disk, unset HF_HUB_OFFLINE if it is set, and run again."
        ) from None


def _has_weights(folder: Path) -> bool:
    """The folder may hold only the tokenizer, which is fetched apart, or what an interrupted download left."""
    index = folder / "model.safetensors.index.json"
    parts = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all((folder / part).exists() for part in parts)


def files(name: str, device: str) -> str:
    """The folder that holds a model's files. Nothing is downloaded that this computer could not run."""
    disk, _ = NEEDS.get(name, (0, 0))
    options: dict[str, Any] = {"revision": REVISIONS.get(name), "allow_patterns": FILES}
    with suppress(LocalEntryNotFoundError):
        folder = snapshot_download(name, local_files_only=True, **options)
        if _has_weights(Path(folder)):
            return folder
    _check_memory(name, device)
    _check_disk(name, disk)
    size = f" ({disk:g} GB)" if disk else ""
    print(f"Downloading {name}{size} from Hugging Face into {constants.HF_HUB_CACHE}.", file=sys.stderr)
    with fetching(name):
        folder = snapshot_download(name, **options)  # with no network, this may return what it already has
        if not _has_weights(Path(folder)):
            raise FileNotFoundError("its safetensors weights are missing")
    return folder


def to_load(name: str, device: str) -> str:
    """Like `files`, but checks free memory even if the model is already downloaded."""
    _check_memory(name, device)
    return files(name, device)
