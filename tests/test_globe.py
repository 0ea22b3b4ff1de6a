"""The loop and its books, with scripted roles and hand-computed values."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab import Listing
from shelflab.errors import FailedCall, ShelflabError
from shelflab.globe import (
    SEED_HANDBOOK,
    Behavior,
    Draft,
    Episode,
    Handbook,
    NoModerator,
    Proposal,
    Revision,
    TwoStageModerator,
    edit,
    gepa_peer,
    play,
    train,
)
from shelflab.globe.controls import PlantedEditor, shuffled
from shelflab.globe.loop import Curious, credited, curate, retired
from shelflab.globe.plus import Choosy, Race, lowest_quarter, winner_alone
from shelflab.globe.prompt_opt import optimise_prompt
from shelflab.globe.sign_test import comparisons, sign_test
from shelflab.study.compare import difference
from shelflab.study.globe_metrics import four_metrics
from shelflab.types import FIELDS, Slate

MUG = Listing("m", "Oakel Mug", ["Blue glaze", "Large handle"], "Made of stoneware.")
BOOK = Handbook(
    (
        Behavior("B001", "", "Edit the title.", ("title",)),
        Behavior("B002", "", "Edit the features.", ("features",), conflicts=("B001",)),
        Behavior("B003", "", "Edit the description.", ("description",), active=False),
    )
)
EVERYTHING = replace(MUG, title="New", features=("New",), description="New", price=1.0)
RIVALS = tuple(Listing(str(n), "x" * (10 - n)) for n in range(10))


class Says:
    def __init__(self, listing, *behaviors):
        self.reply = Draft(listing, behaviors)

    def draft(self, query, listing, behaviors):
        return self.reply


class Pads:
    """Adds three and a half places' worth of title."""

    def draft(self, query, listing, behaviors):
        return Draft(replace(listing, title=listing.title + "xxx!"), [behaviors[0].id])


class Longest:
    def rank(self, query, listings):
        return sorted(range(len(listings)), key=lambda n: -len(listings[n].title) + listings[n].title.count("!") / 2)


def episode(gain, *behaviors):
    return Episode(Slate("q", RIVALS, 5), Revision(MUG, behaviors), tuple(range(10)), 5, 5 - gain)


@pytest.mark.parametrize(
    ("reported", "changed", "credited_to"),
    [
        (["B001"], {"title": "New"}, ("B001",)),
        (["B001", "B002"], {"title": "New"}, ("B001",)),
        (["B002", "B001"], {"features": ("New",)}, ("B002",)),
        (["B003"], {}, ()),
        (["B999"], {}, ()),
        ([], {}, ()),
    ],
)
def test_only_fields_that_a_valid_behavior_permits_change(reported, changed, credited_to):
    revision = edit("q", MUG, BOOK, Says(EVERYTHING, *reported), guarded=False)
    assert revision.listing == replace(MUG, **changed)
    assert revision.behaviors == credited_to
    assert set(revision.out_of_scope) == set(FIELDS) - set(changed)


def test_the_guard_puts_a_false_field_back_and_no_behavior_is_credited():
    revision = edit("q", MUG, BOOK, Says(replace(MUG, title="Oakel Mug 20 oz"), "B001"))
    assert (revision.listing, revision.behaviors, list(revision.refused)) == (MUG, (), ["title"])


def test_gain_is_rank_before_minus_rank_after():
    played = play(Slate("q", RIVALS, 7), BOOK, Pads(), Longest(), guarded=False)
    assert (played.before, played.after, played.gain) == (7, 4, 3)


def test_an_unchanged_listing_gains_nothing_and_is_ranked_once():
    ranker = Mock(wraps=Longest())
    assert play(Slate("q", RIVALS, 7), BOOK, Says(RIVALS[7]), ranker).gain == 0
    assert ranker.rank.call_count == 1


def test_a_failed_or_targetless_ranking_is_not_a_gain_of_zero():
    class Fails:
        def rank(self, query, listings):
            raise FailedCall("refused")

    class Forgets:
        def rank(self, query, listings):
            return [0, 1, 2]

    for ranker in (Fails(), Forgets()):
        played = play(Slate("q", RIVALS, 7), BOOK, Pads(), ranker, guarded=False)
        assert played.failed and pd.isna(played.gain)


def test_a_negative_score_deactivates_only_after_probation():
    four = credited(BOOK, [episode(-1, "B001")] * 3 + [episode(2, "B001", "B002")])
    assert (four["B001"].helpful, four["B001"].harmful, retired(four, four)["B001"].active) == (1, 3, True)
    five = credited(four, [episode(0, "B001")])
    assert [behavior.active for behavior in retired(five, five).behaviors] == [False, True, False]


def test_a_failing_behavior_can_be_repaired_and_is_retired_if_it_goes_on_failing():
    class Shortens:
        def draft(self, query, listing, behaviors):
            return Draft(replace(listing, title="x"), ["B001"])

    class RepairsOnce:
        def propose(self, handbook, episodes):
            failing = [b for b in handbook.active if b.score < 0 and b.version == 1]
            return [Proposal("", "Better.", b.fields, replaces=b.id) for b in failing]

    batch = [Slate("q", RIVALS, n) for n in range(5)]
    steps = train([batch, batch], BOOK, Shortens(), Longest(), RepairsOnce(), NoModerator(), guarded=False)
    records = [step.handbook["B001"] for step in steps]
    assert [(b.harmful, b.version, b.active) for b in records] == [(5, 2, True), (10, 2, False)]


def test_training_offers_every_behavior_first_at_times_and_a_frozen_handbook_its_best():
    good, poor, new = (Behavior(name, "", "", ("title",)) for name in ("good", "poor", "new"))
    book = Handbook((new, replace(poor, helpful=5, harmful=4, neutral=21), replace(good, helpful=15, neutral=15)))
    firsts = Counter(Curious(Pads()).draft(str(n), MUG, book.active).behaviors[0] for n in range(300))
    assert firsts["good"] > firsts["new"] > 60 and firsts["poor"] < 10
    assert [behavior.id for behavior in book.active] == ["good", "poor", "new"]


def test_the_curator_gives_ids_and_a_modify_keeps_its_counts():
    add = Proposal("new", "Do this.", ("title",), conflicts=("B001", "B777"))
    modify = Proposal("old", "Do that.", ("features",), replaces="B001")
    book = curate(credited(BOOK, [episode(1, "B001")]), [add, add, modify, replace(modify, replaces="B888")])
    assert [b.id for b in book.behaviors] == ["B001", "B002", "B003", "B004", "B005"]
    assert (book["B001"].instruction, book["B001"].helpful, book["B001"].version) == ("Do that.", 1, 2)
    assert book["B004"].conflicts == ("B001",)


def test_the_cosine_gate_rejects_a_rewording_but_not_a_modify_of_the_same_behavior():
    reworded = Proposal("", "Work in more keywords that people use for this type of product.", ("title",))
    modify, other = replace(reworded, replaces="B001"), Proposal("", "Delete features about gifts.", ("features",))
    moderator = TwoStageModerator(lambda *_: False)
    assert moderator.review(SEED_HANDBOOK, [reworded, other, other], []) == [other]
    assert moderator.review(SEED_HANDBOOK, [modify], []) == [modify]


def test_the_handbook_is_fixed_within_a_batch_and_changes_between_them():
    class AddsOne:
        def propose(self, handbook, episodes):
            return [Proposal("", "More.", ("title",))]

    batch = [Slate("q", RIVALS, n) for n in (0, 7)]
    first, second = train(
        [batch, batch], Handbook(BOOK.behaviors[::2]), Pads(), Longest(), AddsOne(), NoModerator(), guarded=False
    )
    assert [e.revision.behaviors for e in first.episodes] == [("B001",), ("B001",)]
    assert (first.handbook["B001"].helpful, first.handbook["B001"].neutral) == (1, 1)
    assert [len(step.handbook.behaviors) for step in (first, second)] == [3, 4]


@given(st.text(), st.integers(0, 99), st.booleans())
def test_a_handbook_survives_json(text, helpful, active):
    book = Handbook((Behavior("B001", text, text, ("title",), helpful=helpful, active=active),))
    assert Handbook.from_json(book.to_json()) == book


def test_a_format_1_handbook_opens_and_a_later_format_is_refused(tmp_path):
    file = tmp_path / "handbook.json"
    entry = '{"id": "B001", "name": "", "instruction": "Edit the title.", "fields": ["title"]}'
    text = f'{{"format": 1, "behaviors": [{entry}]}}'
    file.write_text(text)
    assert Handbook.load(file).behaviors == BOOK.behaviors[:1]
    file.write_text(text.replace(": 1", ": 2"))
    with pytest.raises(ShelflabError, match="format"):
        Handbook.load(file)


def test_displays_escape_their_text():
    hostile = replace(MUG, title="<script>x</script>")
    page = Episode(Slate("<img>", (MUG,), 0), Revision(hostile), (0,), 0, 0)._repr_html_()
    page += Handbook((Behavior("B001", "", "<script>", ("title",)),))._repr_html_()
    assert "<script>" not in page and "<img>" not in page and page.count("&lt;script&gt;") == 2


def test_metrics_by_hand():
    records = pd.DataFrame({"group": range(4), "episode": range(4), "category": list("aabb"), "gain": [3, 1, -2, 0]})
    assert [four_metrics(records)[name] for name in ("mrg", "sr", "dsr", "cv")] == [0.5, 0.5, 1, 2.25]
    seeds = pd.concat([records, records.assign(gain=[1, 1, 0, None])], ignore_index=True)
    both = pd.concat([seeds.assign(method="two"), records.assign(method="one")])
    assert difference(both, "mrg", "two", "one").mean == 0  # per episode: -1, 0, +1 and 0
    assert (four_metrics(seeds)["dsr"], four_metrics(seeds)["sr"]) == (0.5, 0.5)  # within a seed, then averaged


def test_shuffling_keeps_the_gains_and_parts_them_from_their_edits():
    episodes = [episode(gain, f"B{gain}") for gain in range(-4, 6)]
    mixed = shuffled(episodes)
    assert sorted(e.gain for e in mixed) == [e.gain for e in episodes] != [e.gain for e in mixed]
    assert [e.revision for e in mixed] == [e.revision for e in episodes]


def test_prompt_opt_keeps_a_revision_only_if_it_wins_on_validation():
    slates, revisions = [Slate("q", RIVALS, 9)], iter(["x!", "xxxxx!", "!"])
    steps = optimise_prompt([slates] * 3, slates, "xx!", Obeys(), Longest(), lambda *_: next(revisions), False)
    assert [step.handbook["P"].instruction for step in steps] == ["xx!", "xxxxx!", "xxxxx!"]


class Obeys:
    """Adds the first behavior's instruction to the title, and keeps a list of those that it was given."""

    def __init__(self):
        self.given = []

    def draft(self, query, listing, behaviors):
        self.given.append(behaviors[0].instruction)
        return Draft(replace(listing, title=listing.title + behaviors[0].instruction), [behaviors[0].id])


def test_only_the_lowest_quarter_of_a_batch_is_played():
    slates = [Slate("q", RIVALS, n) for n in (3, 9, 0, 7, 1, 2, 4, 5)]
    assert [e.before for e in lowest_quarter(slates, BOOK, Pads(), Longest(), False)] == [9, 7]


@pytest.mark.parametrize(("handbook_gains", "winners"), [(3, ["xxxx!"]), (4, [])])
def test_a_race_halves_the_field_and_its_winner_must_beat_the_handbook(handbook_gains, winners):
    editor, proposals = Obeys(), [Proposal("", "x" * n + "!", ("title",)) for n in (1, 4, 0, 3)]
    accepted = Race(editor, Longest(), False).review(BOOK, proposals, [episode(handbook_gains)] * 8)
    assert [proposal.instruction for proposal in accepted] == winners
    assert Counter(editor.given) == {"!": 2, "x!": 2, "xxx!": 4, "xxxx!": 8}


def test_the_winner_of_a_race_is_left_alone_in_the_handbook():
    for replaces, winner in [(None, "B004"), ("B002", "B002")]:
        grown = curate(BOOK, [Proposal("", "New.", ("title",), replaces=replaces)])
        assert [behavior.id for behavior in winner_alone(grown, BOOK).active] == [winner]
    assert winner_alone(BOOK, BOOK) == BOOK


@pytest.mark.parametrize(
    ("endings", "kept"),
    [([" x", " xx"], "Oakel Mug xx"), ([" x", " false"], "Oakel Mug x"), ([" false", "!!!"], "Oakel Mug")],
)
def test_the_choosy_editor_keeps_the_best_ranked_draft_that_is_faithful(monkeypatch, endings, kept):
    monkeypatch.setattr(
        "shelflab.guard.enforce", lambda old, new, query: (new, {"title": "no"} if "false" in new.title else {})
    )
    plain = SimpleNamespace(
        rank=lambda query, listings: sorted(
            range(len(listings)), key=lambda n: -len(listings[n].title) + 9 * ("!" in listings[n].title)
        )
    )
    behaviors = [Behavior(f"B{n}", "", ending, ("title",)) for n, ending in enumerate(endings)]
    assert Choosy(Obeys(), plain).draft("q", MUG, behaviors).listing.title == kept


def test_gepa_finds_the_better_instruction_and_stops_when_told():
    reflector = SimpleNamespace(propose=lambda handbook, episodes: [Proposal("", "xxx!", ("title",))])
    start, seen = Handbook((Behavior("B001", "", "!", ("title",)),)), []

    def enough(best):
        seen.append(best.active[0].instruction)
        return len(seen) == 2

    adapter = gepa_peer.Adapter(Obeys(), Longest(), reflector, guarded=False, alone=True)
    gepa_peer.optimise(start, adapter, [Slate("q", RIVALS, 9)] * 9, 3, 3, 0, enough)
    assert seen == ["!", "xxx!"]


def test_a_fault_in_gepas_reflector_stops_the_run():
    adapter = gepa_peer.Adapter(
        Obeys(), Longest(), Mock(**{"propose.side_effect": ShelflabError("budget")}), False, True
    )
    with pytest.raises(ShelflabError, match="budget"):
        gepa_peer.optimise(BOOK, adapter, [Slate("q", RIVALS, 9)] * 9, 3, 3, 0, lambda best: False)


def test_shared_credit_rewards_a_free_rider():
    episodes = [episode(3, "B001"), episode(2, "B001", "B002"), episode(2, "B001", "B002"), episode(-1, "B002")] * 100
    assert credited(BOOK, episodes)["B002"].score == 100


def test_each_planted_behavior_makes_its_own_edit_alone():
    book, editor = PlantedEditor.HANDBOOK, PlantedEditor(1)
    good, harmful, placebo = (edit("blue mug", MUG, Handbook((b,)), editor, False).listing for b in book.behaviors)
    assert good == replace(MUG, title="blue mug - Oakel Mug")
    assert harmful == replace(MUG, features=["glaze", "Large handle"])
    assert placebo == replace(MUG, description="Made of stoneware. ")


def test_the_sign_test_matches_the_paper_and_drops_ties():
    assert sign_test([1] * 8 + [-1, 0, float("nan")]) == {"n": 9, "improved": 8, "p": pytest.approx(10 / 512)}


def test_a_modify_is_compared_with_controls_of_similar_rate_and_losses_are_counted():
    helpful = {"modified": (4, 10), "control": (4, 6), "better": (5, 5), "lost": (4, 0), "strong": (18, 18)}
    rows = [
        {"batch": batch + 1, "behavior": name, "helpful": counts[batch]}
        | {"version": 1 + (name == "modified" and batch), "uses": 0 if name == "lost" and batch else 20}
        for name, counts in helpful.items()
        for batch in (0, 1)
    ]
    (row,) = comparisons(pd.DataFrame(rows)).itertuples()
    assert (row.behavior, row.group, row.controls, row.controls_lost) == ("modified", "below average", 2, 1)
    assert (row.change, row.control_change) == pytest.approx((0.3, 0.1))
