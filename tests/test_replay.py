"""Today's code still makes the recorded requests, and gets the recorded results from their replies."""

import json

import pytest
from replay import FILE, RUNS, Tape

from shelflab.globe import Behavior, chat_editor
from shelflab.optagent import Fitness, chat_rewriter

RECORDED = json.loads(FILE.read_bytes())


def replayed(name):
    tape = Tape(RECORDED[name]["replies"])
    assert RUNS[name](tape) == RECORDED[name]["result"]
    assert tape.asked == tape.replies.keys()


@pytest.mark.parametrize("name", RUNS)
def test_a_loop_replays(name):
    replayed(name)


@pytest.mark.parametrize(
    ("name", "home", "attribute", "value"),
    [
        ("globe", chat_editor, "EDIT", "Edit it."),
        ("globe", Behavior, "score", -1),
        ("optagent", chat_rewriter, "CROSSOVER", "Join them."),
        ("optagent", Fitness, "__call__", lambda _, visit: visit.relevance()),
    ],
)
def test_a_changed_prompt_or_rule_fails_the_replay(monkeypatch, name, home, attribute, value):
    monkeypatch.setattr(home, attribute, value)
    with pytest.raises(AssertionError):
        replayed(name)
