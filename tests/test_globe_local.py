"""GLOBE's rule-based stand-ins, on their real models."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shelflab
from shelflab.data import public, splits
from shelflab.globe import (
    SEED_HANDBOOK,
    Behavior,
    Episode,
    Handbook,
    LocalEditor,
    LocalRanker,
    LocalReflector,
    Proposal,
    Revision,
    TwoStageModerator,
    evaluate,
    same_edits,
    train,
)
from shelflab.globe.controls import PlaceboReflector, shuffled
from shelflab.globe.local_reflector import AIMED, association
from shelflab.globe.local_rules import Rule, read, understood
from shelflab.types import FIELDS, Listing, Slate

GIFT, WASH, SIZE, HIKING = "A great gift", "Not dishwasher safe", "Capacity 20 oz, weight 9 oz", "Insulated for hiking"
STRAP, WARRANTY = "The strap is faux leather.", "It has a two-year warranty."
FLASK = Listing("f", "Fenmoor Flask, Green", [GIFT, WASH, SIZE, HIKING], f"{STRAP} {WARRANTY}", brand="Fenmoor")
SAMPLE = public.sample()

APPEND = "Add wording about the shopper's query to the end of the title."
LEAD = "Lead the title with the listing's own phrases that match the shopper's query."
SUMMARIZE = "Summarize what is said about the shopper's query in a new first bullet."
SORT = "Sort the bullet points by relevance to the shopper's query."
OPEN = "Open the description with the sentence about the shopper's query."
SHORT_QUERY, LONG_QUERY = "red flask", "a big red flask to take hiking"


def behaviors(*instructions):
    return [Behavior(f"B{n:03}", "", instruction, FIELDS) for n, instruction in enumerate(instructions, 1)]


def edited(instruction, query, listing=FLASK, **options):
    return LocalEditor(**options).draft(query, listing, behaviors(instruction))


def episode(query, gain, used="B001", rewrite=FLASK):
    return Episode(Slate(query, (FLASK,), 0), Revision(rewrite, (used,)), (0,), 5, 5 - gain)


@pytest.mark.parametrize(
    ("instruction", "rule"),
    [
        ("Start the title with the words the shopper searched for.", Rule("lead", "title")),
        ("Put the warranty first among the bullet points", Rule("lead", "features", "warranty")),
        ("Rearrange the features by relevance to the search.", Rule("sort", "features")),
        ("Remove sentences about gifts from the description.", Rule("drop", "description", "gifts")),
        ("If the query is short, add the material to the end of the title.", Rule("append", "title", "material")),
    ],
)
def test_an_instruction_is_read_as_a_rule(instruction, rule):
    assert read(instruction, FIELDS) == rule


@pytest.mark.parametrize(
    "instruction",
    [
        "Do not lead the title with the query.",
        "Make the features more exciting.",
        "Move the warranty to the bottom of the features.",
        "Sort the features alphabetically.",
        "Delete features unrelated to hiking.",
        "Put the warranty first.",
        "Lead the title with the query and delete the brand.",
        "When the price is high, lead the title with the query.",
    ],
)
def test_what_cannot_be_done_is_declined(instruction):
    draft = edited(instruction, "hiking")
    assert (draft.listing, draft.behaviors, draft.declined) == (FLASK, [], ["B001"])


@pytest.mark.parametrize(
    ("instruction", "query", "change"),
    [
        (APPEND, "hiking", {"title": "Fenmoor Flask, Green, Insulated for hiking"}),
        (LEAD, "hiking", {"title": "Fenmoor Flask, Insulated for hiking, Green"}),
        (APPEND, "dishwasher safe", {"title": "Fenmoor Flask, Green, Not dishwasher safe"}),
        (APPEND, "violin strings", {}),
        (SUMMARIZE, "leather strap hiking", {"features": [f"{STRAP[:-1]}; {HIKING}", GIFT, WASH, SIZE, HIKING]}),
        (OPEN, "warranty", {"description": f"{WARRANTY} {STRAP}"}),
        ("Delete features about gifts.", "", {"features": [WASH, SIZE, HIKING]}),
        ("When the query is short, delete features about gifts.", SHORT_QUERY, {"features": [WASH, SIZE, HIKING]}),
        ("When the query is short, delete features about gifts.", LONG_QUERY, {}),
    ],
)
def test_each_operation(instruction, query, change):
    draft = edited(instruction, query)
    assert (draft.listing, draft.behaviors) == (replace(FLASK, **change), ["B001"] if change else [])


def test_sorting_puts_the_nearest_bullet_first_and_loses_none():
    features = edited(SORT, "hiking").listing.features
    assert (features[0], sorted(features)) == (HIKING, sorted(FLASK.features))


def test_a_title_stays_within_its_limit_and_takes_one_clause_only():
    assert edited(APPEND, "hiking", title_limit=41).listing == FLASK
    once = edited(APPEND, "hiking", title_limit=42).listing
    assert len(once.title) == 42
    assert edited(APPEND, "gift", once).listing == once


@pytest.mark.parametrize("instruction", [APPEND, LEAD, SUMMARIZE, SORT, OPEN])
def test_rules_about_the_query_do_nothing_without_one(instruction):
    draft = edited(instruction, "")
    assert (draft.listing, draft.behaviors, draft.declined) == (FLASK, [], [])


def test_a_field_goes_to_the_first_behavior_and_conflicts_are_respected():
    offered = behaviors(APPEND, LEAD, SORT, SUMMARIZE, OPEN)
    assert LocalEditor().draft("hiking warranty", FLASK, offered).behaviors == ["B001", "B003", "B005"]
    offered[2] = replace(offered[2], conflicts=("B001",))
    assert LocalEditor().draft("hiking warranty", FLASK, offered).behaviors == ["B001", "B004", "B005"]


def test_in_a_prompt_the_later_line_wins():
    assert edited(f"{APPEND}\n{LEAD}", "hiking").listing == edited(LEAD, "hiking").listing


def test_the_starting_behaviors_are_carried_out_or_declined():
    draft = LocalEditor().draft("hiking", FLASK, SEED_HANDBOOK.active)
    declined = [SEED_HANDBOOK[name].name for name in draft.declined]
    assert declined == ["Quotations", "Fluency", "Plain language", "Distinctive words"]
    assert draft.listing.features == (SIZE, GIFT, WASH, HIKING)
    assert draft.listing.description == f"{WARRANTY} {STRAP}"


@given(st.sampled_from(list(SAMPLE.listings.values())[:30]), st.sampled_from(SAMPLE.queries))
def test_the_starting_behaviors_ignore_the_query(listing, query):
    offered = SEED_HANDBOOK.active
    assert LocalEditor().draft(query.text, listing, offered) == LocalEditor().draft("", listing, offered)


@given(st.sampled_from(list(SAMPLE.listings.values())[:30]), st.sampled_from(SAMPLE.queries))
def test_a_second_run_changes_nothing(listing, query):
    for offered in (SEED_HANDBOOK.active, behaviors(APPEND, SUMMARIZE, OPEN)):
        once = LocalEditor().draft(query.text, listing, offered).listing
        assert LocalEditor().draft(query.text, once, offered).listing == once


def test_a_declined_instruction_is_explained():
    assert 'read as "sort" in the features, but does not say by what' in understood("Sort the features.", ("features",))
    assert understood("Sort the bullets by relevance to size", ("features",)) == Rule("sort", "features", "size")


def test_the_shipped_handbook_is_applied():
    handbook = Handbook.load(Path(shelflab.__file__).parent / "handbooks" / "fast.json")
    draft = LocalEditor().draft("double wall flask", Listing("f", "Oru Flask", ["A double wall"]), handbook.active)
    assert draft.listing.title == "Oru Flask, Double Wall"
    assert not draft.declined


@pytest.mark.parametrize("model", ["cross-encoder", "e5", "flan-t5"])
def test_each_ranker_puts_the_matching_listing_first(model):
    listings = [Listing("t", "Two-person camping tent"), FLASK, Listing("s", "Wool socks for men")]
    assert LocalRanker(model).rank("insulated water flask", listings)[0] == 1


def test_the_moderator_sees_two_wordings_of_one_edit():
    twin, episodes = Proposal("", "Append the search terms to the title.", ("title",)), [episode("hiking", 0)]
    assert same_edits(twin, behaviors(APPEND), episodes)
    assert not same_edits(twin, behaviors(LEAD, SORT), episodes)


def test_association_is_a_z_score_of_the_gains_directions():
    assert association([1, 1, 0, 0, 0], [5, 1, 0, 0, 0]) == pytest.approx(2)  # r = 1, times the root of 5 - 1
    assert association([1, 0, 1, 0], [1, 1, -1, -1]) == pytest.approx(0)
    assert association([1, 0], [2, 1]) == association([], []) == 0


def aimed_and_not(aimed_gain, other_gain):
    aimed, other = (edited(APPEND, topic).listing for topic in ("hiking", "gift"))
    return [episode("hiking", aimed_gain, rewrite=aimed), episode("hiking", other_gain, rewrite=other)] * 10


def proposed(handbook, episodes, reflector=None):
    return [(p.replaces, p.instruction) for p in (reflector or LocalReflector()).propose(handbook, episodes)]


def test_the_reflector_aims_fields_at_the_query_only_if_such_edits_gained():
    assert proposed(SEED_HANDBOOK, aimed_and_not(1, 0)) == [(None, APPEND), (None, SUMMARIZE), (None, OPEN)]
    assert proposed(Handbook(tuple(behaviors(APPEND, SUMMARIZE, OPEN))), aimed_and_not(1, 0)) == [(None, SORT)]
    for gains in [(0, 0), (1, 1), (0, 1)]:
        assert proposed(SEED_HANDBOOK, aimed_and_not(*gains)) == []
    assert proposed(SEED_HANDBOOK, []) == []
    assert all(read(way, (field,)) for field, ways in AIMED.items() for way in ways.values())


def test_the_reflector_repairs_a_failing_behavior():
    failing = SEED_HANDBOOK.updated([replace(SEED_HANDBOOK["B002"], helpful=4, harmful=6)])
    episodes = [episode(SHORT_QUERY, 1, "B002")] * 4 + [episode(LONG_QUERY, -2, "B002")] * 6
    repair = (
        "When the query is short, give concrete figures, such as size, capacity or weight, in place of vague praise."
    )
    assert proposed(failing, episodes) == [("B002", repair)]
    assert (edited(repair, SHORT_QUERY).listing.features[0], edited(repair, LONG_QUERY).listing) == (SIZE, FLASK)


def test_the_placebo_modifies_the_worst_behaviors_once_and_changes_no_word():
    book = Handbook(tuple(behaviors(SORT, OPEN)))
    episodes = [episode(SHORT_QUERY, 0), episode(LONG_QUERY, 2), episode(SHORT_QUERY, 1, "B002")] * 10
    assert proposed(book, episodes) == []
    assert proposed(book, episodes, PlaceboReflector()) == [("B001", SORT), ("B002", OPEN)]
    assert proposed(book.updated([replace(book["B001"], version=2)]), episodes, PlaceboReflector()) == [("B002", OPEN)]


@pytest.fixture(scope="module")
def sides():
    return splits.split(SAMPLE, dev_size=24, test_size=72)


def test_shuffled_gains_seldom_lead_to_a_proposal(sides):
    """Real gains need all the episodes: with fewer, the evidence is near its bar and a processor's rounding tips it."""

    def from_shuffles(episodes):
        orders = (random.Random(seed).sample(episodes, len(episodes)) for seed in range(100))
        return [proposed(SEED_HANDBOOK, shuffled(order)) for order in orders]

    def adds(proposals):
        return any(replaces is None for replaces, _ in proposals)

    everything = splits.draw(sides.train, len(sides.train), 0)
    played = evaluate(everything, SEED_HANDBOOK, LocalEditor(), LocalRanker(), guarded=False)
    assert adds(proposed(SEED_HANDBOOK, played)) and sum(map(adds, from_shuffles(played))) <= 15
    assert sum(map(bool, from_shuffles(played[:120]))) <= 15


def test_training_retires_what_harms_and_learns_to_aim_at_the_query(sides):
    """The gain is measured on the training episodes. The sample's test is too small to tell it from noise."""
    batches, roles = [sides.train, splits.draw(sides.train, 120, 0)], (LocalEditor(), LocalRanker())
    steps = train(batches, SEED_HANDBOOK, *roles, LocalReflector(), TwoStageModerator(same_edits), guarded=False)
    learned = steps[-1].handbook
    assert not learned["B001"].active and "query" in learned.active[0].instruction
    static, trained = (evaluate(sides.train, h, *roles, guarded=False) for h in (SEED_HANDBOOK, learned))
    assert sum(e.gain for e in trained) > max(0, sum(e.gain for e in static))
