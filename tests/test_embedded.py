"""The embedded chat model, on a tiny real one."""

import shutil
from types import SimpleNamespace
from typing import Literal

import psutil
import pytest
import torch
from huggingface_hub import constants, snapshot_download
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, create_model

from shelflab import Listing, cast, globe, optagent
from shelflab.errors import FailedCall, ShelflabError
from shelflab.globe.chat_editor import brand_first, reply_form
from shelflab.models import download, embedded, int8, ledger, local, pretrained, runtime
from shelflab.models.batching import Batcher, Job
from shelflab.models.chat import Chat
from shelflab.models.endpoint import Endpoint
from shelflab.models.parallel import overlap
from shelflab.models.service import strict_schema
from shelflab.profiles import load_settings
from shelflab.spending import prepare
from shelflab.types import Slate

on_x86 = pytest.mark.skipif(not embedded.precision()[1], reason="int8 is for x86 processors")
TINY = {"model": pretrained.SMOLLM2, "embedded": True, "excerpt": 100}
SHELF = (Listing("a", "Steel lamp"), Listing("b", "Oakel red mug", ["Holds coffee"], brand="Oakel"))


class Verdict(BaseModel):
    reason: str = Field(max_length=30)
    label: Literal[-1, 0, 1]


def ask(item, reply=Verdict, options=None, **settings):
    return Chat("judge", Endpoint(**TINY | settings)).ask("Judge it.", {"item": item}, reply, **options or {})


@pytest.mark.parametrize("frugal", [False, True])
def test_packed_jobs_write_what_transformers_writes_for_each_prompt_alone(frugal):
    """The prompts share an opening longer than a step, and ask for a copy, so that guesses are made and checked."""
    transformers, folder = runtime.quiet_transformers(), download.files(pretrained.SMOLLM2, "cpu")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    opening = " ".join(f"Shelf {n} holds a mug." for n in range(30))
    endings = [" Again: Shelf 1 holds", " The capital of France is", " One, two, three,", ""]
    prompts = transformers.AutoTokenizer.from_pretrained(folder)([opening + e for e in endings] + ["Hello"]).input_ids
    alone = [model.generate(torch.tensor([p]), max_new_tokens=14, do_sample=False)[0].tolist() for p in prompts]

    def greedy(prompt, length):
        tokens = list(prompt)
        return Job(tokens, lambda logits: [int(logits.argmax())] * (len(tokens) < length))

    batcher, read = Batcher(model, frugal), []
    model.model.embed_tokens.register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))
    jobs = [greedy(prompt, len(tokens)) for prompt, tokens in zip(prompts, alone, strict=True)]
    for job in jobs:
        batcher.submit(job)
    assert [job.done.result(120) or job.tokens for job in jobs] == alone
    assert sum(read) < sum(map(len, alone)) / 1.5  # the opening was read once


@on_x86
@given(st.integers(0, 99), st.sampled_from([torch.float32, embedded.precision()[0]]))
def test_int8_stays_near_the_layer_despite_an_outlier_and_ignores_its_batch(seed, dtype):
    torch.manual_seed(seed)
    layer, x = torch.nn.Linear(128, 64, bias=False).requires_grad_(False), torch.randn(5, 128)
    x[0, 3], x[4] = 50, 0
    quick = int8.Int8Linear(layer, dtype)
    together = quick(x.to(dtype)).float()
    assert ((together - layer(x)).norm(dim=1) <= 0.03 * layer(x).norm(dim=1)).all()
    assert torch.allclose(quick(x[1:2].to(dtype)).float(), together[1:2], atol=0.02)


def test_every_reply_fits_its_schema_and_is_counted_and_cached(empty_cache):
    items, start = ["mug", "", "水筒 <|im_end|>", '"}]'], ledger.snapshot()
    replies = overlap(ask, items)
    assert overlap(ask, items) == replies and all(len(reply.reason) <= 30 for reply in replies)
    (row,) = ledger.since(start)
    assert (row["calls"], row["cached"], row.get("reasked"), row.get("dollars")) == (4, 4, None, None)
    assert row["tokens_in"] > 4 * 50 and 4 * 8 < row["tokens_out"] < 4 * 60


def test_a_choice_may_be_longer_than_a_free_text(empty_cache):
    choice = "Be bold. " * 50
    assert ask("mug", create_model("Choice", rule=Literal[choice])).rule == choice


def test_a_sample_is_its_own_draw_and_the_same_one_in_any_cache(tmp_path, monkeypatch):
    def draws(cache):
        monkeypatch.setenv("SHELFLAB_CACHE", str(tmp_path / cache))
        return [ask("mug", options={"temperature": 1, "sample": n}).reason for n in range(3)]

    assert len(set(first := draws("a"))) > 1 and draws("b") == first


def test_a_reply_that_cannot_finish_or_a_prompt_that_cannot_fit_is_a_failed_call(empty_cache):
    with pytest.raises(FailedCall, match="cut at its limit"):
        ask("mug", parameters={"max_tokens": 3}, attempts=1, failure_limit=1)
    with pytest.raises(FailedCall, match="the embedded model reads 4,096"):
        ask("mug " * 5000, attempts=1, failure_limit=1)


@pytest.mark.parametrize(
    ("field", "text", "allowed"),
    [
        ("features", "portátil", True),
        ("features", "port\\u00e1til", True),
        ("title", 'Oakel 6.1\\" Café Mug', True),
        ("title", "Red mug", False),
    ],
)
def test_the_editors_grammar_takes_accents_and_inch_marks_and_no_title_without_its_brand(field, text, allowed):
    model, offered = embedded.load(pretrained.SMOLLM2), {"B": globe.Behavior("B", "", "", ("title", "features"))}
    grammar = embedded.Reply(
        model, strict_schema(reply_form(SHELF[1], offered, False, brand_first(SHELF[1]))), 0, "", 99
    ).grammar
    grammar.reset()
    grammar.consume_tokens(model.vocabulary.tokenize_str(f'{{"edits": [{{"behavior": "B", "{field}": "{text}"}}]}}'))
    assert (grammar.is_accepting() and not grammar.is_error()) == allowed


def test_another_precision_gets_none_of_the_cached_answers(empty_cache, monkeypatch):
    start = ledger.snapshot()
    ask("mug")
    monkeypatch.setattr(embedded, "precision", lambda: (torch.float16, False))
    ask("mug")
    assert ledger.since(start)[0]["calls"] == 2


def test_both_loops_run_with_no_failed_call(empty_cache):
    roles = ("editor", "reflector", "moderator", "rewriter", "held_out_judge")
    sizes = {"page_size": 2, "population": 2, "generations": 2}
    settings = load_settings(models={"tiny": TINY}, shopper="cross-encoder", **dict.fromkeys(roles, "tiny") | sizes)
    prepare(settings)
    played, start = cast.globe_roles(settings), ledger.snapshot()
    draft = played.editor.draft("coffee cup", SHELF[1], [globe.Behavior("B", "", "Name its use.", ("title",))])
    assert draft.listing.title.startswith("Oakel") and draft.listing.features == SHELF[1].features
    batch = [Slate("coffee cup", SHELF, position) for position in (0, 1)]
    (step,) = globe.train([batch], globe.SEED_HANDBOOK, *played, guarded=False)
    assert not any(episode.failed for episode in step.episodes)
    played.moderator.review(step.handbook, [globe.Proposal("Care", "List how to wash it.", ("features",))], [])
    assert optagent.evolve("mug", cast.roles(settings, SHELF)).cost.failed_calls == 0
    assert -1 < cast.held_out_judge(settings).judge("mug", SHELF[1], 0, "").label < 1
    used = {row["role"] for row in ledger.since(start) if row["model"] == pretrained.SMOLLM2}
    assert used >= {"editor", "moderator", "rewriter", "held_out_judge"}


@pytest.mark.parametrize(
    ("memory", "disk", "message"),
    [(4e9, 1e12, r"8 GB of free memory, and there are 4\.0"), (1e12, 2e9, r"6\.2 GB of disk in .* 2\.0 GB are free")],
)
def test_too_little_room_is_said_before_any_download(tmp_path, monkeypatch, capsys, memory, disk, message):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=memory))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk))
    with pytest.raises(ShelflabError, match=message):
        download.files(pretrained.SMOLLM3, "cpu")
    assert "Downloading" not in capsys.readouterr().err


def test_a_download_is_announced_and_its_failure_names_the_model(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    snapshot = tmp_path / "models--HuggingFaceTB--SmolLM2-135M-Instruct/snapshots" / pretrained.REVISIONS[TINY["model"]]
    snapshot.mkdir(parents=True)
    (snapshot / "tokenizer.json").write_text("{}")  # that alone is not the model

    def no_network(name, local_files_only=False, **options):
        if local_files_only:
            return snapshot_download(name, local_files_only=True, **options)
        raise ConnectionError("no route")

    monkeypatch.setattr(download, "snapshot_download", no_network)
    with pytest.raises(ShelflabError, match="Could not download HuggingFaceTB/SmolLM2"):
        download.files(pretrained.SMOLLM2, "cpu")
    assert "(0.3 GB) from Hugging Face" in capsys.readouterr().err


def test_an_embedded_model_refuses_a_servers_settings():
    with pytest.raises(ShelflabError, match="takes no base_url"):
        load_settings(models={"smollm3": {"base_url": "http://localhost:8080/v1"}})


def test_the_scorers_code_for_a_gpu_agrees_with_their_code_for_a_cpu(empty_cache, monkeypatch):
    """To PyTorch "cpu:0" is the CPU, and to shelflab it is some other device."""

    def scores():
        return local._cross_encoded.__wrapped__("r", "cup", "Red mug"), local.vector.__wrapped__("r", "Red mug")

    (score, vector), start = scores(), ledger.snapshot()
    monkeypatch.setattr(runtime, "device", lambda: "cpu:0")
    other_score, other_vector = scores()
    assert other_score == pytest.approx(score, abs=0.3) and vector @ other_vector > 0.99
    assert [row["calls"] for row in ledger.since(start)] == [1, 1]  # neither took the CPU's answer


@on_x86
def test_flan_in_int8_agrees_with_transformers(monkeypatch):
    monkeypatch.setattr(runtime, "_has_bf16", lambda: False)
    name, kind = pretrained.FLAN, "AutoModelForSeq2SeqLM"
    quick = runtime._loaded.__wrapped__(name, kind)
    plain = getattr(runtime.quiet_transformers(), kind).from_pretrained(download.files(name, "cpu"))
    prompt = local.ENTAILS.format(product=SHELF[1].text, query="coffee cup")
    ids = torch.tensor([runtime.tokenizer(name, local.WINDOW).encode(prompt).ids])
    with torch.inference_mode():
        ours, theirs = (runtime._answering(model, ids)[1] for model in (quick, plain))
    assert 0 < (ours - theirs).norm() < 0.1 * theirs.norm() and runtime.how(name) == " in int8"


@on_x86
def test_both_int8_kernels_give_the_exact_product_though_a_processor_uses_only_one():
    torch.manual_seed(0)
    weights, x = torch.randint(-63, 64, (64, 128), dtype=torch.int8), torch.randint(-127, 128, (5, 128)).float()
    scales = torch.full((64,), 0.5)
    expected = x @ weights.float().T / 2
    assert torch.equal(int8._onednn(weights, scales, torch.float32)((x + 128).to(torch.uint8)), expected)
    assert torch.equal(int8._fbgemm(weights, scales)(x), expected)
