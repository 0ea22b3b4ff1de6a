"""What GLOBE's chat roles ask, and what they make of a reply."""

from dataclasses import replace

import pytest
from fake_server import FakeServer

from shelflab import Listing
from shelflab.globe import Behavior, Episode, Handbook, Proposal, Revision
from shelflab.globe.chat import ChatOverlap, ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.models.chat import Chat
from shelflab.types import Slate

MUG = Listing("m", "Mug by OAKEL (Blue)", ["Large handle", "Keeps tea warm for ages"], "Stoneware.", brand="Oakel")
TITLE = Behavior("B1", "", "Put the product's colour near the start of the title.", ("title",))
BULLET = Behavior("B2", "", "Give a figure.", ("features", "description"))
RIVAL = Behavior("B3", "", "Be brief.", ("features",), conflicts=("B1",))
LATE = Behavior("B4", "", "Be bold.", ("title",))
BEHAVIORS = [TITLE, BULLET, RIVAL, LATE]
pytestmark = pytest.mark.usefixtures("empty_cache")


def drafted(*edits, listing=MUG, faithful=True, **endpoint):
    with FakeServer(lambda _: {"edits": list(edits)}) as server:
        editor = ChatEditor(Chat("editor", server.endpoint(**endpoint)), faithful)
        return editor.draft("blue cup", listing, BEHAVIORS), server.requests[0]


def by(behavior, **text):
    return {"behavior": behavior.instruction, **text}


def test_a_small_model_sees_three_behaviors_and_an_excerpt_and_adds_one_opening():
    draft, request = drafted(by(TITLE, title="OAKEL Blue Mug"), by(BULLET, features="Holds 300 ml"), excerpt=12)
    assert draft.listing == replace(MUG, title="OAKEL Blue Mug", features=["Holds 300 ml", *MUG.features])
    assert draft.behaviors == ["B1", "B2"]
    assert (request.data["details"], len(request.data["handbook"])) == ("Large handle", 3)
    kinds = request.schema["$defs"]
    assert list(kinds) == ["Features", "Title"] and request.schema["properties"]["edits"]["maxItems"] == 3
    assert "pattern" not in request.key  # on llama.cpp's server, it lets a title run on past its closing quote
    assert kinds["Features"]["properties"]["behavior"]["enum"] == ["Be brief.", "Give a figure."]


def test_a_listing_with_no_bullets_gets_an_opening_sentence():
    draft, _ = drafted(by(BULLET, description="Holds 300 ml"), listing=replace(MUG, features=()), excerpt=12)
    assert draft.listing.description == "Holds 300 ml. Stoneware."


def test_a_large_model_sees_everything_and_rewrites_whole_fields():
    draft, request = drafted({"behavior": "B2", "features": "One\nTwo"}, {"behavior": "B4", "title": "OAKEL Mug"})
    assert draft.listing == replace(MUG, title="OAKEL Mug", features=["One", "Two"])
    assert len(request.data["handbook"]) == 4 and request.data["features"] == list(MUG.features)


@pytest.mark.parametrize(
    "second",
    [
        by(RIVAL, features="Short"),  # it conflicts with the first
        by(TITLE, title="OAKEL Cup"),  # the field is taken
        by(BULLET, features="Keeps tea warm"),  # only a copy
        by(BULLET, features="Colour near the start of the title"),  # an echo
        by(BULLET, features="Blue cup"),
        by(BULLET, features="Give the size"),
        by(BULLET, features="Mention 'cup' in the title"),
        by(BULLET, features="Warm mug mug mug mug mug"),
        by(BULLET, features="Port\x05til"),
        by(BULLET, features="Warm and nice, " * 15),
        by(BULLET, features=" - "),
    ],
)
def test_an_unsound_edit_is_dropped_and_the_others_stand(second):
    draft, _ = drafted(by(TITLE, title="OAKEL Blue Mug"), second, excerpt=12)
    assert (draft.listing, draft.behaviors) == (replace(MUG, title="OAKEL Blue Mug"), ["B1"])


def test_as_published_the_editor_is_not_asked_to_be_faithful():
    assert ["Say only what" in drafted(faithful=faithful)[1].task for faithful in (True, False)] == [True, False]


def episode(gain, behavior, before=5, **changes):
    revision = Revision(replace(MUG, **changes), (behavior.id,))
    return Episode(Slate("blue cup", (MUG,), 0), revision, (0,), before, before - gain)


def test_the_reflector_contrasts_gains_and_repairs_the_behavior_that_failed_most():
    episodes = [episode(4, TITLE, title="Oakel Blue Cup"), episode(0, TITLE, before=0, title="Oakel Mug")]
    episodes += [episode(-1, LATE, title="Oakel Big Mug"), episode(-2, LATE, title="Oakel Bold Mug")]
    episodes += [episode(1, BULLET, features=["Nice"])]
    book = Handbook((replace(TITLE, helpful=1), replace(BULLET, helpful=1), replace(LATE, harmful=2)))
    rule = {"comparison": "", "lesson": "", "instruction": "Do this.", "name": "This"}
    with FakeServer(lambda _: rule) as server:
        *adds, modify = ChatReflector(Chat("reflector", server.endpoint(excerpt=12))).propose(book, episodes)
    assert adds == [Proposal("This", "Do this.", ("title",))] * 3
    assert modify == Proposal("", "Do this.", ("title",), replaces="B4")
    shown = next(request.data for request in server.requests if "failing" not in request.data)
    assert {group: [(e["added"], e["gain"]) for e in edits] for group, edits in shown.items()} == {
        "rose": [("cup", 4), ("nice", 1)],
        "did_not_rise": [("bold", -2), ("big", -1)],  # not the one that was first already
    }


@pytest.mark.parametrize(
    "instruction", ["Say it, as in 'Blue Cup'.", "Open like Mug by Oakel.", "On and on " * 30, " "]
)
def test_a_rule_that_quotes_its_batch_or_was_cut_off_is_not_proposed(instruction):
    rule = {"comparison": "", "lesson": "", "instruction": instruction, "name": "This"}
    with FakeServer(lambda _: rule) as server:
        reflector = ChatReflector(Chat("reflector", server.endpoint(excerpt=12, failure_limit=1)))
        assert reflector.propose(Handbook((TITLE,)), [episode(4, TITLE, title="Oakel Blue Cup")]) == []
    assert server.requests


@pytest.mark.parametrize("verdict", ["same", "different"])
def test_the_moderator_compares_only_behaviors_that_cover_the_proposals_fields(verdict):
    proposal = Proposal("", "Be daring.", ("title",))
    with FakeServer(lambda _: {"closest": "Be bold.", "only_in_proposal": "", "verdict": verdict}) as server:
        overlaps = ChatOverlap(Chat("moderator", server.endpoint()))
        assert overlaps(proposal, [BULLET, LATE], []) == (verdict == "same")
        assert not overlaps(proposal, [BULLET], [])
    assert [request.data["existing"] for request in server.requests] == [["Be bold."]]
