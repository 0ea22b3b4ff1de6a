"""An open chat model that runs in this process. A grammar holds each reply to its JSON schema."""

import json
import random
import re
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import cache
from typing import Any

import llguidance
import llguidance.hf
import torch

from shelflab.errors import ShelflabError
from shelflab.models import download, int8, ledger, runtime
from shelflab.models.batching import ROOM, Batcher, Job
from shelflab.models.parallel import stop_if_cancelled
from shelflab.models.pretrained import REVISIONS
from shelflab.models.prompts import Garbled

VERSION = 1  # raise this when a change to the runtime changes answers, so that cached ones are not reused
LONGEST_STRING, LONGEST_LIST = 400, 60  # where a schema sets no limit, so that every reply ends
LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
LAYOUT["json_allow_general_unicode_escapes"] = True  # a model may spell "á" as an escape
TODAY = '"08 July 2025"'  # a chat template may state the date, which must not change an answer


@cache
def precision() -> tuple[torch.dtype, bool]:
    """The type of the activations, and whether the linear layers run in int8."""
    if runtime.device() != "cpu":
        lacks_bf16 = runtime.device().startswith("cuda") and not torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.float16 if lacks_bf16 else torch.bfloat16, False
    can = torch.cpu.get_capabilities()
    x86 = can["architecture"] == "x86_64"
    return torch.float32 if x86 and not can["avx512_bf16"] else torch.bfloat16, x86


def address(name: str) -> str:
    """Stands where a server's address would in the cache's key: all that shapes an answer but the prompt."""
    return f"embedded {VERSION} {REVISIONS.get(name)} {runtime.device()} {precision()}"


@dataclass(frozen=True)
class Model:
    tokenizer: Any
    vocabulary: llguidance.LLTokenizer
    batcher: Batcher

    def prompt(self, messages: list[dict[str, Any]]) -> list[int]:
        options = {"add_generation_prompt": True, "enable_thinking": False}
        text = self.tokenizer.apply_chat_template(messages, tokenize=False, **options)
        tokens = self.vocabulary.tokenize_str(text, parse_special=True)
        if len(tokens) > (most := min(ROOM, self.batcher.model.config.max_position_embeddings // 2)):
            raise Garbled(f"the prompt has {len(tokens):,} tokens, and the embedded model reads {most:,}")
        return tokens

    def run(self, job: Job) -> None:
        self.batcher.submit(job)
        try:
            while not wait([job.done], 0.5).done:
                stop_if_cancelled()
            job.done.result()
        except torch.OutOfMemoryError:
            raise ShelflabError("The GPU ran out of memory. Free some, or set SHELFLAB_DEVICE=cpu.") from None
        finally:
            job.done.cancel()


@runtime.once
def load(name: str) -> Model:
    transformers, (dtype, quantized) = runtime.quiet_transformers(), precision()
    folder = download.to_load(name, runtime.device())
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16 if quantized else dtype)
    if quantized:
        int8.quantize(model, dtype)
    for weights in model.parameters():  # copied, so that the file is no longer held in memory
        weights.data = weights.data.to(runtime.device(), dtype, copy=quantized)
    model.to(runtime.device())
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = re.sub(r"strftime_now\(.*?\)", TODAY, tokenizer.chat_template)
    return Model(tokenizer, llguidance.hf.from_tokenizer(tokenizer, model.config.vocab_size), Batcher(model))


def _bounded(schema: Any) -> Any:
    """The schema, with a limit on every free string and list."""
    if isinstance(schema, list):
        return list(map(_bounded, schema))
    if not isinstance(schema, dict) or {"enum", "const"} & schema.keys():
        return schema
    limit = {"string": {"maxLength": LONGEST_STRING}, "array": {"maxItems": LONGEST_LIST}}
    return limit.get(str(schema.get("type")), {}) | {key: _bounded(value) for key, value in schema.items()}


class Reply:
    """A reply in the making. The model chooses only where the grammar leaves a choice."""

    def __init__(self, model: Model, schema: dict[str, Any], temperature: float, seed: str, limit: int) -> None:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(_bounded(schema)), overrides=LAYOUT)
        self.grammar = llguidance.LLMatcher(model.vocabulary, grammar, log_level=0)
        self.temperature, self.chance, self.limit = temperature, random.Random(seed), limit
        self.tokens: list[int] = []
        self._add([])

    def _add(self, chosen: list[int]) -> list[int]:
        self.grammar.consume_tokens(chosen)
        self.grammar.consume_tokens(forced := self.grammar.compute_ff_tokens())
        self.tokens += chosen + forced
        return chosen + forced

    def extend(self, logits: torch.Tensor) -> list[int]:
        allowed = torch.frombuffer(bytearray(self.grammar.compute_logit_bias()), dtype=torch.uint8)
        logits = logits.masked_fill(allowed == 0, -torch.inf)
        if self.temperature:
            cumulative = torch.softmax(logits / self.temperature, 0, dtype=torch.float64).cumsum(0)
            token = int(torch.searchsorted(cumulative, self.chance.random() * cumulative[-1], right=True))
        else:
            token = int(logits.numpy().argmax())
        added = self._add([token])
        return [] if self.grammar.is_stopped() or len(self.tokens) >= self.limit else added


def complete(role: str, body: dict[str, Any], schema: dict[str, Any], seed: str) -> str:
    """The reply to a request in OpenAI's form. At a temperature above 0, `seed` fixes the draw."""
    model = load(body["model"])
    prompt = model.prompt(body["messages"])
    reply = Reply(model, schema, body["temperature"], f"{prompt} {seed}", body["max_tokens"])
    if not reply.grammar.is_stopped():  # a schema may leave nothing to choose
        model.run(Job(prompt + reply.tokens, reply.extend))
    ledger.note(role, body["model"], calls=1, tokens_in=len(prompt), tokens_out=len(reply.tokens))
    if reply.grammar.is_error():
        raise ShelflabError(f"The embedded model cannot follow the {role}'s schema: {reply.grammar.get_error()}")
    if not reply.grammar.is_stopped():
        raise Garbled("the reply was cut at its limit of tokens")
    return model.vocabulary.decode_str(reply.tokens)


def first_word_logits(role: str, name: str, messages: list[dict[str, Any]], words: Sequence[str]) -> list[float]:
    """How ready the model is to open its answer with each of `words`."""
    model, found = load(name), list[float]()

    def note(logits: torch.Tensor) -> list[int]:
        found.extend(float(logits[model.vocabulary.tokenize_str(word)[0]]) for word in words)
        return []

    model.run(job := Job(model.prompt(messages), note))
    ledger.note(role, name, calls=1, tokens_in=len(job.tokens))
    return found
