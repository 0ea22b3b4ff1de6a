"""Run the scorers: small pretrained models that read a text and give a few numbers.

Each input is run alone, on one core or on the GPU. That needs no padding, and a score cannot depend on its batch.
On a CPU, BERT encoders run in int8 through CTranslate2. flan-t5 runs in bf16 where the processor has that. On other x86
processors it uses `int8.py`, since plain int8 quantization ruins it. The output layer runs in fp32, as bf16 scores tie.
"""

import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from shelflab.models import download
from shelflab.models.cache import HOME
from shelflab.models.parallel import CORES, using
from shelflab.models.pretrained import BERTS, REVISIONS

_loading = threading.RLock()


def once[T](load: Callable[..., T]) -> Callable[..., T]:
    """Load a model once, however many threads ask for it."""
    remembered = cache(load)

    @wraps(load)
    def locked(*args: object) -> T:
        with _loading:
            return remembered(*args)

    return locked


@cache
def device() -> str:
    """Where models run: `cuda`, `mps` (Apple) or `cpu`. SHELFLAB_DEVICE overrides the choice."""
    if chosen := os.environ.get("SHELFLAB_DEVICE"):
        return chosen
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@once
def tokenizer(name: str, window: int) -> Tokenizer:
    with download.fetching(name):
        loaded = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", revision=REVISIONS.get(name)))
    loaded.no_padding()
    loaded.enable_truncation(window)
    return loaded


def _convert(name: str, folder: Path) -> None:
    """Save a BERT model in CTranslate2's format, with its classifier's weights if it has any."""
    import ctranslate2

    transformers = quiet_transformers()
    with download.fetching(name):
        model = transformers.AutoModelForSequenceClassification.from_pretrained(name, revision=REVISIONS.get(name))
        vocabulary = transformers.AutoTokenizer.from_pretrained(name, revision=REVISIONS.get(name))
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        model.bert.save_pretrained(scratch)
        vocabulary.save_pretrained(scratch)
        built = Path(scratch) / "converted"
        ctranslate2.converters.TransformersConverter(scratch).convert(str(built), quantization="int8")
        head = {key: value.numpy() for key, value in model.classifier.state_dict().items()}
        np.savez(built / "head.npz", **head)
        built.rename(folder)


@once
def _bert(name: str, precision: str = "int8") -> tuple[Any, dict[str, np.ndarray]]:
    import ctranslate2

    folder = HOME / "models" / f"{name}@{REVISIONS.get(name, 'main')}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            _convert(name, folder)
    encoder = ctranslate2.Encoder(str(folder), compute_type=precision, inter_threads=CORES, intra_threads=1)
    return encoder, dict(np.load(folder / "head.npz"))


def _has_bf16() -> bool:
    import torch

    return device() == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _uses_int8() -> bool:
    import torch

    return device() == "cpu" and not _has_bf16() and torch.cpu.get_capabilities()["architecture"] == "x86_64"


def slowness() -> int:
    """Time estimates are for a processor with bf16. On one without, the large models take this many times as long."""
    return 4 if device() == "cpu" and not _has_bf16() else 1


def how(name: str) -> str:
    """How a model is run here, for the cache's key. Empty for a CPU, with BERT in int8 or flan-t5 in bf16."""
    if device() != "cpu":
        return f" on {device()}"
    return "" if name in BERTS or _has_bf16() else " in int8" if _uses_int8() else " in fp32"


def _pack(layer: Any) -> None:
    """Lay a linear layer's weights out for oneDNN once, where PyTorch would do it on every call."""
    import torch

    packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 128)
    layer.forward = lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")
    layer.weight.data = layer.weight.new_empty(0)


@once
def _workers() -> ThreadPoolExecutor:
    import torch

    return ThreadPoolExecutor(CORES if device() == "cpu" else 1, initializer=torch.set_num_threads, initargs=(1,))


@once
def _loaded(name: str, kind: str) -> Any:
    import torch

    from shelflab.models import int8

    dtype = torch.bfloat16 if _has_bf16() else torch.float32
    model = getattr(quiet_transformers(), kind).from_pretrained(download.to_load(name, device()), dtype=dtype)
    if _uses_int8():
        int8.quantize(torch.nn.ModuleList([model.encoder, model.decoder]), dtype)
        for weights in model.parameters():  # copied, so that the file is no longer held in memory
            weights.data = weights.data.clone()
    elif device() == "cpu" and torch.backends.mkldnn.is_available():
        for place, layer in model.named_modules():
            if isinstance(layer, torch.nn.Linear) and "." in place:  # not the output layer, which runs in fp32
                _pack(layer)
    return model.to(device())


def _run(name: str, kind: str, forward: Callable[..., Any], *rows: Sequence[int]) -> np.ndarray:
    """`forward(model, *tensors)` on a worker, where each of `rows` has become a batch of one."""
    import torch

    model = _loaded(name, kind)

    @using(1)
    @torch.inference_mode()
    def work() -> np.ndarray:
        return forward(model, *(torch.tensor([row], device=device()) for row in rows)).float().cpu().numpy()

    return _workers().submit(work).result()


def embedding(name: str, ids: Sequence[int], portable: bool = False) -> np.ndarray:
    """The mean of the token vectors, at unit length.

    In int8 it differs by several percent between processors. A `portable` one is slower, and differs by a millionth.
    """
    if portable or device() == "cpu":
        encoder, _ = _bert(name, "float32") if portable else _bert(name)
        with using(1):
            states = np.array(encoder.forward_batch([ids]).last_hidden_state)
    else:
        states = _run(name, "AutoModel", lambda model, ids: model(ids).last_hidden_state, ids)
    mean = states[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def relevance(name: str, ids: Sequence[int], type_ids: Sequence[int]) -> float:
    """A cross-encoder's logit."""
    if device() == "cpu":
        encoder, head = _bert(name)
        with using(1):
            pooled = np.array(encoder.forward_batch([ids], token_type_ids=[type_ids]).pooler_output)[0]
        return float((head["weight"] @ pooled + head["bias"])[0])

    def forward(model: Any, ids: Any, types: Any) -> Any:
        return model(ids, token_type_ids=types).logits[0, 0]

    return float(_run(name, "AutoModelForSequenceClassification", forward, ids, type_ids))


def _answering(model: Any, ids: Any) -> tuple[Any, Any]:
    """flan-t5's encoder state for each input token, and its decoder state for the first output token."""
    read = model.encoder(input_ids=ids).last_hidden_state
    start = ids.new_full((1, 1), model.config.decoder_start_token_id)
    state = model.decoder(input_ids=start, encoder_hidden_states=read, use_cache=False).last_hidden_state
    return read[0].float(), state[0, 0].float()


def first_token_logits(name: str, ids: Sequence[int], choices: Sequence[int]) -> list[float]:
    """flan-t5's logits for starting its answer with each of the tokens `choices`."""

    def forward(model: Any, ids: Any) -> Any:
        return model.lm_head.weight[list(choices)].float() @ _answering(model, ids)[1]

    return _run(name, "AutoModelForSeq2SeqLM", forward, ids).tolist()


def inner_state(name: str, ids: Sequence[int], start: int, end: int) -> np.ndarray:
    """flan-t5's mean encoder state over the tokens `start` to `end`, concatenated with its first decoder state."""
    import torch

    def forward(model: Any, ids: Any) -> Any:
        read, state = _answering(model, ids)
        return torch.cat([read[start:end].mean(dim=0), state])

    return _run(name, "AutoModelForSeq2SeqLM", forward, ids)
