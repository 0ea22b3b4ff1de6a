"""The chat client against a server that misbehaves."""

import json
import threading
from typing import Literal

import pytest
from fake_server import TRANSIENT, FakeServer, sometimes
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from shelflab.errors import FailedCall, ShelflabError
from shelflab.models import account, cache, chat, ledger, parallel, prompts
from shelflab.models.chat import Chat
from shelflab.models.endpoint import Endpoint
from shelflab.models.parallel import overlap
from shelflab.profiles import load_settings

KEY = "sk-test-0123456789abcdef"
IMAGE = "data:image/png;base64,AAAA"
GOOD = '{"reason": "fits", "label": 1}'


class Verdict(BaseModel):
    reason: str = Field(description="one sentence")
    label: Literal[-1, 0, 1]


@pytest.fixture
def server(empty_cache, monkeypatch):
    monkeypatch.setattr(parallel, "_width", parallel._width)
    monkeypatch.setattr(chat, "PAUSE", 0)
    with FakeServer() as server:
        yield server


def ask(server, item="mug", options=None, **settings):
    return Chat("judge", server.endpoint(**settings)).ask("Judge it.", {"item": item}, Verdict, **options or {})


def counts(start):
    (row,) = ledger.since(start)
    return row


def stops(match, call):
    """The run stops, rather than record a failed episode."""
    with pytest.raises(ShelflabError, match=match) as caught:
        call()
    assert not isinstance(caught.value, FailedCall)
    return caught.value


def test_a_call_is_made_once_and_counted(server):
    server.usage = lambda _: {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 150}
    account.current.set(account.Account("run", 1))
    start = ledger.snapshot()
    replies = overlap(lambda _: ask(server, input_price=2, output_price=10), range(8))
    assert replies == [replies[0]] * 8 and len(server.requests) == 1
    row = counts(start)
    assert (row["calls"], row["cached"], row["tokens_in"], row["tokens_out"]) == (1, 7, 100, 50)
    assert row["dollars"] == pytest.approx(0.0007) == account.current.get().spent


def test_everything_that_can_change_a_reply_is_in_the_cache_key(server):
    def variations():
        ask(server)
        ask(server, "cup")
        ask(server, model="other")
        ask(server, parameters={"top_p": 0.5})
        ask(server, options={"temperature": 0.5})
        ask(server, options={"temperature": 0.5, "sample": 1})
        ask(server, options={"image": IMAGE}, images=True)

    variations()
    variations()
    ask(server, connections=2, timeout=9)
    assert len(server.requests) == 7
    with FakeServer() as elsewhere:
        ask(elsewhere)
        assert len(elsewhere.requests) == 1


def test_only_the_parameters_asked_for_are_sent(server):
    """Gemini refuses `seed` and `logprobs`; Ollama ignores `n` and reads `max_tokens`."""
    ask(server, options={"temperature": 0.25, "sample": 3}, parameters={"reasoning_effort": "none"})
    body = server.requests[0].body
    assert body.keys() == {
        "model",
        "messages",
        "temperature",
        "max_tokens",
        "reasoning_effort",
        "response_format",
    }
    assert body["temperature"] == 0.25
    assert Endpoint(model="gpt").reply_limit == {"max_completion_tokens": 4096}


def test_a_temperature_is_never_dropped_silently(server):
    ask(server, takes_temperature=False)
    assert "temperature" not in server.requests[0].body
    stops("sets a temperature", lambda: ask(server, options={"temperature": 0.5}, takes_temperature=False))


@pytest.mark.parametrize("form", ["json_schema", "json_object", "text"])
def test_the_prompt_describes_the_reply_whatever_the_server_enforces(server, form):
    server.answer = lambda _: GOOD
    assert ask(server, reply_format=form).label == 1
    assert server.requests[0].text.endswith('{"reason": string (one sentence), "label": -1 or 0 or 1}')
    assert server.requests[0].body.get("response_format", {"type": "text"})["type"] == form


@given(st.lists(st.sampled_from(["</data>", "<data>", '"}', "\\", "\n", "<|im_end|>"]) | st.text()).map("".join))
def test_no_text_can_leave_the_fence(text):
    opening, inside, closing = prompts.fenced({"title": text}).split("\n")
    assert (opening, closing) == ("<data>", "</data>") and "<" not in inside
    assert json.loads(inside) == {"title": text}


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"Sure {{as asked}}: {GOOD} Anything else?",
        f"{GOOD}\n{GOOD}",
        GOOD + " \n" * 999,
        GOOD.replace("1", '"1"'),
        f'<think>Perhaps {{"reason": "no", "label": -1}}</think>{GOOD}',
        f'Perhaps {{"reason": "no", "label": -1}} or {{"reason": </think>{GOOD}',
    ],
)
def test_an_unambiguous_reply_is_read(server, text):
    server.answer = lambda _: text
    assert ask(server) == Verdict(reason="fits", label=1) and len(server.requests) == 1


@pytest.mark.parametrize(
    "text",
    [
        "It fits.",
        GOOD + GOOD.replace("1", "0"),
        GOOD.replace("1", "7"),
        '{"a": ' + GOOD,
        '{"a":' * 9999,
        f"Well. <think>{GOOD}",
        '{"label": 1}',
    ],
)
def test_any_other_reply_is_asked_for_again(server, text):
    server.answer = lambda request: GOOD if request.repeat else text
    start = ledger.snapshot()
    assert ask(server).label == 1 and counts(start)["reasked"] == 1


@pytest.mark.parametrize("fault", TRANSIENT)
def test_a_passing_fault_leaves_no_trace(server, fault):
    clean = ask(server)
    server.fault = lambda request: fault if request.repeat == 1 else None
    start = ledger.snapshot()
    assert ask(server, options={"sample": 1}, timeout=1) == clean
    assert counts(start)["calls"] == 2


def test_a_fifth_of_replies_failing_changes_no_answer(server):
    clean = overlap(lambda n: ask(server, n), range(60))
    server.fault = sometimes(0.2)
    assert overlap(lambda n: ask(server, n, {"sample": 1}, timeout=1), range(60)) == clean
    assert len(server.requests) > 125


@pytest.mark.parametrize("fault", ["429", "500", "dropped", "cut", "malformed", "empty", "html", "400", "403", "404"])
def test_an_outage_stops_the_run_and_is_not_remembered(server, fault):
    account.current.set(account.Account("run", None))
    server.fault = lambda _: fault
    stops("fake at http", lambda: ask(server, retries=1))
    server.fault = lambda _: None
    assert ask(server, retries=1).reason


def test_only_the_client_retries(server):
    server.fault = lambda _: "500"
    stops("500", lambda: ask(server, retries=2))
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("fault", "calls"),
    [("refusal", 4), ("filtered", 4), ("400", 2), ("403", 2), ("empty", 9), ("cut", 9), ("whitespace", 9)],
)
def test_a_lasting_fault_of_one_prompt_is_a_failed_call_and_never_cached(server, fault, calls):
    server.fault = lambda request: None if request.is_probe else fault
    start = ledger.snapshot()
    with pytest.raises(FailedCall):
        ask(server)
    assert len(server.requests) == calls and counts(start)["failed"] == 1
    server.fault = lambda _: None
    assert ask(server).reason


def test_a_prompt_that_failed_is_asked_again_once_the_server_has_recovered(server):
    server.fault = lambda request: "refusal" if request.number < 8 else None
    for _ in range(2):
        account.current.set(account.Account("run", None))
        with pytest.raises(FailedCall, match="refused"):
            ask(server)
    assert ask(server).reason and len(server.requests) == 9


def reply(content, ending="stop", **rest):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": ending}], **rest}


@pytest.mark.parametrize(
    "sent",
    [
        reply([{"type": "thinking", "text": GOOD.replace("1", "0")}, {"type": "text", "text": GOOD}]),
        reply([{"type": "text", "text": GOOD[:9]}, {"type": "text", "text": GOOD[9:]}]),
        reply(GOOD + " \n" * 99, "length"),
        reply(GOOD, error=None, usage={"prompt_tokens": 9, "completion_tokens": None, "prompt_tokens_details": None}),
        (200, {"choices": [{"message": {"content": GOOD}}]}),
    ],
)
def test_a_completion_is_read_in_each_form_that_servers_send(server, sent):
    server.fault = lambda _: sent
    assert ask(server).label == 1 and len(server.requests) == 1


def test_a_tag_inside_the_answer_is_not_thinking(server):
    server.answer = lambda _: {"reason": "it says </think> and <think>", "label": 1}
    assert ask(server).reason == "it says </think> and <think>"


def test_a_null_that_is_left_out_is_read_as_null(server):
    class Edit(BaseModel):
        title: str | None

    class Edits(BaseModel):
        note: str | None
        edits: list[Edit]

    server.answer = lambda _: {"edits": [{"title": "Mug"}, {}]}
    found = Chat("editor", server.endpoint()).ask("Edit it.", {}, Edits)
    assert found == Edits(note=None, edits=[Edit(title="Mug"), Edit(title=None)])


@pytest.mark.parametrize("thinking", [f"Let me try {GOOD}", f"<think>{GOOD}", GOOD, f"Or {GOOD}" + " " * 99])
def test_a_draft_in_thinking_that_was_cut_off_is_no_answer(server, thinking):
    server.fault = lambda request: None if request.is_probe else reply(thinking, "length")
    with pytest.raises(FailedCall, match="cut at its limit"):
        ask(server)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("hidden 429", "429: Provider error: Slow down"),
        ((200, {"error": {"code": "server_error", "message": "Try\nlater"}}), "502: Try later"),
        ((503, [{"error": {"code": 503, "message": "Overloaded"}}]), "503: Overloaded"),
    ],
)
def test_an_error_is_retried_by_the_client_free_of_charge_and_gives_the_servers_reason(server, fault, said):
    server.fault = lambda _: fault
    account.current.set(account.Account("run", 1))
    stops(said, lambda: ask(server, retries=2, **PRICED))
    assert len(server.requests) == 3 and account.current.get().spent == pytest.approx(0)


def test_an_error_after_part_of_a_reply_is_retried_and_charged(server):
    broken = {"choices": [{"message": {"content": GOOD}, "error": {"code": 502, "message": "Host went away"}}]}
    server.fault = lambda _: (200, broken)
    account.current.set(account.Account("run", 1))
    stops("Host went away", lambda: ask(server, retries=1, **PRICED))
    assert account.current.get().spent == pytest.approx(0.2)


@pytest.mark.parametrize("status", [200, 429])
def test_an_account_with_no_credit_stops_the_run_at_once(server, status):
    server.fault = lambda _: (status, {"error": {"code": "insufficient_quota", "message": "Quota exceeded"}})
    stops("Quota exceeded. Add credit", lambda: ask(server))
    assert len(server.requests) == 1


def test_a_reply_must_pass_the_callers_check_even_from_the_cache(server):
    server.answer = lambda request: {"reason": "so", "label": [-1, 0, 1][request.number]}
    assert ask(server, options={"check": lambda reply: reply.label >= 0}).label == 0
    assert ask(server, options={"check": lambda reply: reply.label > 0}).label == 1
    assert ask(server).label == 0


def test_many_failures_stop_the_run_and_are_tried_again_on_resuming(server):
    def labels():
        account.current.set(account.Account("run", None))
        found = []
        for n in range(40):
            try:
                found.append(ask(server, n).label)
            except FailedCall:
                found.append(None)
        return found

    server.fault = lambda request: "refusal" if request.data["item"] % 2 else None
    stops("5 of the last 10 .* judge .* the model refused", labels)
    server.fault = lambda request: "refusal" if request.data["item"] % 8 == 2 else None
    assert [n for n, label in enumerate(labels()) if label is None] == [10, 18, 26, 34]


def test_an_image_goes_only_to_a_model_that_takes_one(server):
    ask(server, 1, {"image": IMAGE}, images=True)
    ask(server, 2, {"image": IMAGE})
    ask(server, 3, {"image": "photos/mug.png"}, images=True)
    first, *others = (request.body["messages"][1]["content"] for request in server.requests)
    assert first[1] == {"type": "image_url", "image_url": {"url": IMAGE}}
    assert all(isinstance(content, str) for content in others)


def test_a_product_whose_image_is_rejected_is_judged_without_it(server):
    server.fault = lambda request: "400" if IMAGE in request.key else None
    account.current.set(account.Account("run", None))
    start = ledger.snapshot()
    with pytest.warns(UserWarning, match="images"):
        first = ask(server, options={"image": IMAGE}, images=True)
    assert counts(start)["without_image"] == 1
    assert ask(server, options={"image": IMAGE}, images=True) == first and len(server.requests) == 2


def test_a_prompt_that_the_server_would_cut_stops_the_run(server):
    stops("context length", lambda: ask(server, "word " * 3000, context=4096, parameters={"max_tokens": 50}))
    assert not server.requests
    server.usage = lambda usage: usage | {"prompt_tokens": 2048}
    stops("context length", lambda: ask(server, "word " * 3000))


def test_connections_are_filled_and_never_exceeded(server):
    together = threading.Barrier(6)

    def hold(request):
        together.wait(20)

    server.fault = hold
    judge = Chat("judge", server.endpoint(connections=6))
    overlap(lambda n: judge.ask("Judge it.", {"item": n}, Verdict), range(24))
    assert server.peak == 6


def test_a_key_goes_only_to_the_server_it_was_named_for(server, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Key: {KEY}")
    monkeypatch.setenv("OWN_KEY", "own-key\n")
    ask(server, 1)
    ask(server, 2, key_variable="OWN_KEY")
    assert KEY not in str(server.requests)
    assert server.requests[1].headers["authorization"] == "Bearer own-key"
    assert Endpoint(model="gpt").key_variable == "OPENAI_API_KEY"
    server.fault = lambda _: "307"
    stops("307", lambda: ask(server, 3, key_variable="OWN_KEY"))
    assert len(server.requests) == 3


@pytest.mark.parametrize("status", ["400", "401", "403", "500"])
def test_a_key_that_the_server_quotes_is_written_nowhere(server, monkeypatch, status):
    monkeypatch.setenv("OWN_KEY", KEY)
    account.current.set(account.Account("run", None))
    server.answer = lambda request: None if request.is_probe else {"reason": KEY, "label": 1}
    assert ask(server, key_variable="OWN_KEY").reason == "[key]"
    server.fault = lambda request: None if request.is_probe else status
    with pytest.raises(ShelflabError, match=status) as caught:
        ask(server, 2, key_variable="OWN_KEY", retries=0)
    assert KEY not in str(caught.getrepr(style="short"))
    assert not any(KEY.encode() in file.read_bytes() for file in cache.directory().rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "wrong",
    [
        {"key_variable": KEY},
        {"api_key": KEY},
        {"parameters": {"api_key": KEY}},
        {"base_url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"base_url": "127.0.0.1:8000"},
        {"parameters": {"temperature": 1}},
        {"parameters": {"max_tokens": "many"}},
    ],
)
def test_a_wrong_setting_is_refused_without_being_quoted(wrong):
    with pytest.raises(ShelflabError, match=r"models\.m") as caught:
        load_settings(models={"m": {"model": "m", **wrong}})
    assert KEY not in str(caught.value)


PRICED = {"output_price": 1000, "parameters": {"max_tokens": 100}}  # at most 10 cents a call


def test_a_paid_call_needs_a_budget(server):
    stops("needs a budget", lambda: ask(server, **PRICED))
    assert not server.requests


def test_the_budget_holds_with_calls_in_flight_and_across_resumptions(server):
    server.usage = lambda _: {"prompt_tokens": 1, "completion_tokens": 40}
    server.latency = 0.02
    for budget, calls in [(0.51, 11), (0.51, 11), (1.01, 23)]:  # 4 cents each, while 10 remain
        account.current.set(account.Account("run", budget))
        stops("Stopped at the budget", lambda: overlap(lambda n: ask(server, n, **PRICED), range(30)))
        assert len(server.requests) == calls
    account.current.set(account.Account("run", 2))
    overlap(lambda n: ask(server, n, **PRICED), range(30))
    assert len(server.requests) == 30 and account.current.get().spent == pytest.approx(1.2)


@pytest.mark.parametrize(("fault", "dollars"), [("malformed", 0.08), ("dropped", 0.14), ("429", 0.04)])
def test_failed_calls_are_charged_what_they_may_have_cost(server, fault, dollars):
    server.usage = lambda _: {"prompt_tokens": 1, "completion_tokens": 40}
    server.fault = lambda request: None if request.repeat else fault
    account.current.set(account.Account("run", 1))
    ask(server, **PRICED)
    assert account.current.get().spent == pytest.approx(dollars)


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        {"prompt_tokens": 50, "completion_tokens": 0},
        {"prompt_tokens": 50, "completion_tokens": -9},
    ],
)
def test_a_reply_with_no_usage_or_a_usage_of_zero_is_charged_in_full(server, usage):
    server.usage = lambda _: usage
    account.current.set(account.Account("run", 0.35))
    stops("Stopped at the budget", lambda: [ask(server, n, **PRICED) for n in range(9)])
    assert len(server.requests) == 3 and account.current.get().spent == pytest.approx(0.3)


@pytest.mark.parametrize(("price", "dollars"), [(None, 0.12), (2000, 0.18)])
def test_writing_the_prompt_cache_is_charged(server, price, dollars):
    details = {"cache_write_tokens": 80}
    server.usage = lambda _: {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": details}
    account.current.set(account.Account("run", 9))
    start = ledger.snapshot()
    ask(server, input_price=1000, cache_write_price=price)
    assert account.current.get().spent == pytest.approx(dollars) and counts(start)["cache_write_tokens"] == 80


def test_a_call_is_not_sent_if_writing_the_prompt_cache_could_pass_the_budget(server):
    ask(server, "cup")
    account.current.set(account.Account("run", 1.2 * int(server.requests[0].headers["content-length"])))
    stops("Stopped at the budget", lambda: ask(server, "mug", input_price=1e6))


@pytest.mark.parametrize("served", ["gpt-6-luna", "gpt-5.4-mini", "gpt-5.4-mini-2026-03-17", "gpt-5.45"])
def test_a_paid_model_that_answers_for_another_is_refused_and_never_cached(server, served):
    server.model = served
    account.current.set(account.Account("run", 1))
    stops(f"answered for gpt-5.4 with {served}", lambda: ask(server, model="gpt-5.4", **PRICED))
    server.model = None
    assert ask(server, model="gpt-5.4", **PRICED).reason and len(server.requests) == 2


@pytest.mark.parametrize(
    ("asked", "served"),
    [("gpt-5.4", "gpt-5.4-2026-03-05"), ("qwen/qwen3:nitro", "Qwen/Qwen3-20260224"), ("flash", "models/flash-001")],
)
def test_a_snapshot_of_the_model_is_that_model(server, asked, served):
    server.model = served
    account.current.set(account.Account("run", 1))
    start = ledger.snapshot()
    ask(server, model=asked, **PRICED)
    assert counts(start)["confirmed"] == 1
