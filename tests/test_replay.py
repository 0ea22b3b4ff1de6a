"""Today's code still makes the recorded requests, and gets the recorded results from their replies."""

import json

import pytest
from replay import RUNS

from shelflab.errors import ShelflabError
from shelflab.globe import Behavior, chat_editor
from shelflab.optagent import Fitness, chat_rewriter
from shelflab.study.examples import FILE, Examples

RESULTS = json.loads(FILE.read_bytes())["results"]


def test_every_loop_replays_and_asks_for_every_reply():
    examples = Examples()
    assert {name: run(examples) for name, run in RUNS.items()} == RESULTS
    assert examples.asked == examples.replies.keys()
    for role in ("editor", "reflector", "moderator", "shopper", "rewriter"):
        assert "&lt;data&gt;" in examples.show(role).data and "Recorded reply" in examples.show(role).data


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
    with pytest.raises((AssertionError, ShelflabError), match=r"was recorded|=="):
        assert RUNS[name](Examples()) == RESULTS[name]
