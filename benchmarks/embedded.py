"""The embedded model's speed beside its peers, on the same editor prompts; and what int8 does to the gains.

    python benchmarks/embedded.py speed [--episodes 32] [--server http://127.0.0.1:8080/v1]
    python benchmarks/embedded.py int8 [--episodes 48]
    python benchmarks/embedded.py loops http://127.0.0.1:8080/v1     # both loops, with the same prompts, on a server

Episodes are ESCI's development ones, and the call cache starts empty. Each runtime gets its own process, and plays
eight other episodes first, so that loading is not timed and every slot of a server has read the shared opening.
docs/benchmarks.md says how to start llama.cpp's server.
"""

import json
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import torch
import typer

from shelflab import cast, globe, optagent
from shelflab.data import public, splits
from shelflab.errors import FailedCall
from shelflab.globe.chat_editor import ChatEditor
from shelflab.models import download, embedded, ledger, prompts, runtime
from shelflab.models.batching import same_opening
from shelflab.models.chat import Chat
from shelflab.models.endpoint import Endpoint
from shelflab.profiles import load_settings
from shelflab.study import examples
from shelflab.study.compare import difference
from shelflab.study.globe import frame

app = typer.Typer()
OURS = load_settings().models["smollm3"]
WARM = 8
BATCH, LONGEST = 16, 160  # prompts in one call of `generate`, and tokens in a reply


@dataclass
class Generate(Chat):
    """Batched `transformers.generate`, in bf16, with the prompts' shared opening read once. It has no grammar."""

    endpoint: Endpoint
    role: str = "editor"
    replies: dict = field(default_factory=dict)

    def __post_init__(self):
        transformers, folder = runtime.quiet_transformers(), download.to_load(OURS.model, "cpu")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)

    def ask(self, task, data, reply):
        """The first time, a prompt is only noted. After `flush`, it gets its reply."""
        messages = self._body(task, data, reply, 0, "")["messages"]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        text = self.replies.setdefault(self.tokenizer.apply_chat_template(messages, **options), None)
        try:
            return prompts.typed(prompts.only_object(text or ""), reply)
        except prompts.Unusable as fault:
            raise FailedCall(fault) from None

    @torch.inference_mode()
    def flush(self):
        waiting = sorted((prompt for prompt, reply in self.replies.items() if reply is None), key=len)
        rows = self.tokenizer(waiting).input_ids
        shared = min(same_opening(rows[0], row) for row in rows)
        for start in range(0, len(rows), BATCH):
            rest = self.tokenizer.pad({"input_ids": [row[shared:] for row in rows[start : start + BATCH]]})
            opening, size = torch.tensor([rows[0][:shared]]), len(rest.input_ids)
            memory = self.model(opening, use_cache=True, logits_to_keep=1).past_key_values
            memory.batch_repeat_interleave(size)
            ids = torch.cat([opening.expand(size, -1), torch.tensor(rest.input_ids)], dim=1)
            mask = torch.cat([torch.ones(size, shared, dtype=torch.long), torch.tensor(rest.attention_mask)], dim=1)
            options = {"past_key_values": memory, "use_cache": True, "do_sample": False, "max_new_tokens": LONGEST}
            new = self.model.generate(ids, attention_mask=mask, **options)[:, ids.shape[1] :]
            texts = self.tokenizer.batch_decode(new, skip_special_tokens=True)
            self.replies.update(zip(waiting[start : start + BATCH], texts, strict=True))


def played(chat, slates, handbook):
    editor, ranker = ChatEditor(chat, faithful=False), globe.LocalRanker()
    if not isinstance(chat, Generate):
        return globe.evaluate(slates, handbook, editor, ranker, guarded=False)
    for slate in slates:
        globe.play(slate, handbook, editor, ranker, guarded=False)
    chat.flush()
    return [globe.play(slate, handbook, editor, ranker, guarded=False) for slate in slates]


def served(url):
    thinking = {"chat_template_kwargs": {"enable_thinking": False}, "max_tokens": 1024}
    return {"model": "smollm3", "base_url": url, "excerpt": OURS.excerpt, "parameters": thinking, "timeout": 3600}


def measure(name, slates, handbook, server=""):
    if name == "embedded, bf16":
        embedded.precision = lambda: (torch.bfloat16, False)
    chat = Generate(OURS) if name == "generate" else Chat("editor", Endpoint(**served(server)) if server else OURS)
    with tempfile.TemporaryDirectory() as os.environ["SHELFLAB_CACHE"]:
        played(chat, slates[-WARM:], handbook)
        started, counts = time.perf_counter(), ledger.snapshot()
        episodes = played(chat, slates[:-WARM], handbook)
        seconds = (time.perf_counter() - started) / len(episodes)
    calls = next((row["calls"] for row in ledger.since(counts) if row["role"] == "editor"), len(episodes))
    peak = None if server else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row = {"runtime": name, "seconds": seconds, "calls": calls, "failed": sum(e.failed for e in episodes), "GB": peak}
    row |= {"edited": sum(bool(e.revision.behaviors) for e in episodes), "mrg": frame(episodes).gain.mean()}
    print(row, flush=True)
    return row, episodes


def apart(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def development(count):
    return splits.split(public.esci(), count + WARM, 900).dev


@app.command()
def speed(episodes: int = 32, server: list[str] = [], handbook: Path | None = None, generate: bool = True):  # noqa: B006
    slates, book = development(episodes), globe.Handbook.load(handbook) if handbook else globe.SEED_HANDBOOK
    runs = [apart(name, slates, book) for name in ["embedded", *["generate"] * generate]]
    runs += [apart(url, slates, book, url) for url in server]
    table = pd.DataFrame([row for row, _ in runs])
    print(table.assign(times_ours=table.seconds / table.seconds[0]).round(2).to_string(index=False))


@app.command()
def int8(episodes: int = 48):
    """With the rules that the Reflector wrote in the notebooks' worked example."""
    trained = json.loads(examples.FILE.read_bytes())["results"]["globe"]["handbook"]
    learned = globe.Handbook.from_json(json.dumps(trained)).behaviors[len(globe.SEED_HANDBOOK.behaviors) :]
    slates, book = development(episodes), globe.Handbook(learned)
    (_, ours), (_, plain) = (apart(name, slates, book) for name in ("embedded", "embedded, bf16"))
    same = sum(a.revision == b.revision for a, b in zip(ours, plain, strict=True))
    both = pd.concat([frame(ours).assign(method="int8"), frame(plain).assign(method="bf16")])
    print(f"MRG in int8 minus MRG in bf16: {difference(both, 'mrg', 'int8', 'bf16')}. {same} edits are identical.")


@app.command()
def loops(url: str):
    roles = dict.fromkeys(["editor", "reflector", "moderator", "rewriter"], "served")
    settings, start = load_settings(models={"served": served(url)}, guard=False, **roles), ledger.snapshot()
    (step,) = globe.train([development(16)[:16]], globe.SEED_HANDBOOK, *cast.globe_roles(settings), guarded=False)
    print(frame(step.episodes)[["behaviors", "gain"]].T.to_string())
    print(*(behavior.instruction for behavior in step.handbook.behaviors[9:]), sep="\n")
    evolution = optagent.evolve(examples.QUERY, cast.roles(settings, public.sample().listings.values()))
    print({candidate.text for population in evolution.generations for candidate in population})
    print(*(row for row in ledger.since(start) if row["model"] == "smollm3"), sep="\n")


if __name__ == "__main__":
    app()
