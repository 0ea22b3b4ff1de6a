"""Run many prompts through one transformers model at once.

This is continuous batching: each step packs the new tokens of all running prompts into one row, with no padding, so
the weights are read once for all. A prompt joins as soon as there is room, and copies the KV cache of a shared prefix.
"""

import math
import mmap
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from shelflab.models.parallel import CORES, using

STEP = 192  # the most prompt tokens that one job processes in a step; no job joins while this many are pending
ROOM = 18_000  # tokens of KV cache for all running prompts; SmolLM3 needs 72 kB for each
SPARE = 64  # a KV cache grows by this many tokens, so that few shapes occur: each shape compiles its own kernel
KEPT = 12  # finished jobs whose KV cache is kept, so that a new prompt can reuse a prefix
FEW = 4  # up to this many jobs, a step is memory-bound, so a wrong guess in speculative decoding costs little


def same_opening(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the common prefix, in tokens."""
    return next(
        (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


@dataclass(eq=False)
class Job:
    """`extend` takes the logits after the last token. It returns the next tokens, or none when the job is done."""

    tokens: list[int]
    extend: Callable[[Tensor], Sequence[int]]
    done: Future[None] = field(default_factory=Future)
    read: int = 0  # how many tokens are in `memory`, the job's KV cache
    memory: Tensor = field(default_factory=lambda: torch.empty(0))  # layer, keys or values, head, token, dimension

    def shared(self, other: Job) -> int:
        """The length of the prefix shared with `other`, without this job's last token, which must run to get logits."""
        return same_opening(self.tokens[:-1], other.tokens)

    def guess(self, bold: bool) -> list[int]:
        """Draft tokens for speculative decoding, by prompt lookup: what followed the latest tokens earlier in the text.

        This works because an edit is mostly copied from its prompt. A longer match gives a longer draft.
        """
        tokens = self.tokens
        ends = [end for end in range(5, len(tokens) - 1) if tokens[end] == tokens[-1]]
        matches = [(same_opening(tokens[end : end - 5 : -1], tokens[:-6:-1]), end) for end in ends]
        length, end = max(matches, default=(0, 0))
        return tokens[end + 1 : end + (length + 3 if bold and length else length)]


def attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, spans: list, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attention over the packed row. Each job's tokens attend only to that job's KV cache."""
    new, outputs = torch.cat([key, value]), []
    grouped = query[0].unflatten(0, (key.shape[1], -1))  # heads that share keys read them once
    for job, start, end, mask in spans:
        memory = job.memory[layer.layer_idx]
        memory[:, :, job.read : job.read + end - start] = new[:, :, start:end]
        asking = grouped[:, :, start:end]
        scores = torch.bmm(asking.flatten(1, 2), memory[0].mT)
        weights = torch.softmax(torch.add(mask, scores, alpha=scaling), dim=-1)
        outputs.append(torch.bmm(weights, memory[1]).view(asking.shape))
    return torch.cat(outputs, dim=2).flatten(0, 1).transpose(0, 1)[None], None


class Batcher:
    """A `frugal` one guesses less. That suits a processor so slow that tokens cost far more than steps."""

    def __init__(self, model: Any, frugal: bool = False) -> None:
        from transformers import AttentionInterface

        AttentionInterface.register("shelflab", attention)
        model.set_attn_implementation("shelflab")
        self.model, self.weights = model, model.get_input_embeddings().weight
        self.frugal = frugal
        self.waiting: deque[Job] = deque()
        self.open: list[Job] = []
        self.finished: deque[Job] = deque(maxlen=KEPT)
        self.worker = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(CORES,))

    def submit(self, job: Job) -> None:
        """Queue a job. Its `done` gives the outcome, and cancelling that drops the job."""
        self.waiting.append(job)
        self.worker.submit(self._take_turn)

    def _take_turn(self) -> None:
        if self.waiting:
            with using(CORES):
                self._drain()

    @torch.inference_mode()
    def _drain(self) -> None:
        while self.waiting or self.open:
            try:
                self._admit()
                if self.open:
                    self._step()
            except Exception as error:
                for job in self.open:
                    if job.done.set_running_or_notify_cancel():
                        job.done.set_exception(error)
                self.open = []
            self.open = [job for job in self.open if not job.done.done()]

    def _admit(self) -> None:
        while self.waiting and sum(len(job.tokens) - job.read for job in self.open) < STEP:
            job = self.waiting[0]
            if job.done.cancelled():
                self.waiting.popleft()
                continue
            if self.open and sum(len(other.tokens) + SPARE for other in [job, *self.open]) > ROOM:
                return
            shared = {other: job.shared(other) for other in [*self.open, *self.finished]}
            donor = max(shared, key=lambda other: min(shared[other], other.read), default=job)
            copied = min(shared.get(donor, 0), donor.read)
            if any(shared[other] > copied + SPARE for other in self.open):
                return  # another job is about to read more of the same prefix, so wait and copy it
            self.open.append(self.waiting.popleft())
            job.read = copied
            self._make_room(job, len(job.tokens), donor.memory)

    def _make_room(self, job: Job, length: int, source: Tensor) -> None:
        config = self.model.config
        width = config.hidden_size // config.num_attention_heads
        shape = (config.num_hidden_layers, 2, config.num_key_value_heads, length - length % SPARE + SPARE, width)
        if self.weights.is_cpu:  # freed mmap pages go back to the system, whereas the heap would fragment and grow
            pages = mmap.mmap(-1, math.prod(shape) * self.weights.element_size(), access=mmap.ACCESS_COPY)
            job.memory = torch.frombuffer(pages, dtype=self.weights.dtype).view(shape)
        else:
            job.memory = self.weights.new_zeros(shape)
        if job.read:
            job.memory[:, :, :, : job.read] = source[:, :, :, : job.read]

    def _mask(self, job: Job, count: int) -> Tensor:
        """The causal mask: a new token cannot attend to later positions."""
        config = self.model.config
        hidden = self.weights.new_full((count, job.memory.shape[3]), -torch.inf).triu(job.read + 1)
        return hidden.repeat(config.num_attention_heads // config.num_key_value_heads, 1)

    def _guess(self, job: Job) -> list[int]:
        few = len(self.open) <= FEW
        if self.frugal:
            return job.guess(bold=False) if few else []
        return job.guess(bold=few)

    def _step(self) -> None:
        row: list[int] = []
        places: list[int] = []
        spans, asked, guessed = [], list[int](), {}
        for job in self.open:
            new = job.tokens[job.read : job.read + STEP]
            if job.read + len(new) == len(job.tokens):
                guessed[job] = self._guess(job)
                asked += range(len(row) + len(new) - 1, len(row) + len(new) + len(guessed[job]))
                new = new + guessed[job]
            if job.read + len(new) > job.memory.shape[3]:
                self._make_room(job, job.read + len(new), job.memory)
            spans.append((job, len(row), len(row) + len(new), self._mask(job, len(new))))
            row += new
            places += range(job.read, job.read + len(new))
        ids, positions = torch.tensor([[row], [places]], device=self.weights.device)
        states = self.model.model(input_ids=ids, position_ids=positions, use_cache=False, spans=spans)[0]
        logits = iter(self.model.lm_head(states[0, asked]).float().cpu() if asked else ())
        for job in self.open:
            job.read = min(job.read + STEP, len(job.tokens))
            if job in guessed:
                self._advance(job, guessed[job], [next(logits) for _ in range(len(guessed[job]) + 1)])

    def _advance(self, job: Job, guess: list[int], logits: list[Tensor]) -> None:
        """Extend a job, and verify its draft `guess`. While the draft is right, `logits` already has the next step."""
        start = len(job.tokens)
        while True:
            if not (more := job.extend(logits[len(job.tokens) - start])):
                self.finished.append(job)
                if job.done.set_running_or_notify_cancel():
                    job.done.set_result(None)
                return
            job.tokens += more
            if job.tokens[start:] != guess[: len(job.tokens) - start]:
                return
            job.read = len(job.tokens)
