"""The local cast, on its real models."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab import Listing, unsupported_claims
from shelflab.data import public
from shelflab.data.types import FIELDS, Slate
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
    same_edits,
)
from shelflab.globe.controls import ForcedReflector
from shelflab.globe.local.editor import guess_query
from shelflab.globe.local.reflector import narrowed
from shelflab.globe.local.rules import CONDITIONS, QUERY, WORDINGS, Rule, read, write

BOTTLE = Listing(
    "b",
    "Fenmoor Trail Flask, 20 oz",
    ["A great gift for any birthday", "Not dishwasher safe", "Screw cap, no straw", "Insulated flask for hiking"],
    "The flask has a faux leather strap. It is covered by a two-year warranty.",
    brand="Fenmoor",
)
SAMPLE = public.sample()


def edited(instruction, query, listing=BOTTLE, **options):
    return LocalEditor(**options).draft(query, listing, [Behavior("B001", "", instruction, FIELDS)])


@pytest.mark.parametrize(
    ("instruction", "rule"),
    [
        ("Start the title with the words the shopper searched for.", Rule("lead", "title")),
        ("Put the warranty first among the bullet points", Rule("lead", "features", "warranty")),
        ("Relocate the material to the top of the bullets.", Rule("lead", "features", "material")),
        ("Rearrange the features by relevance to the search.", Rule("sort", "features")),
        ("Eliminate sentences about gifts from the description.", Rule("drop", "description", "gifts")),
        ("Copy the size from the description to the end of the title.", Rule("append", "title", "size")),
        (
            "If the query is short, begin the headline with the query's words.",
            Rule("lead", "title", QUERY, "the query is short"),
        ),
    ],
)
def test_paraphrases_are_understood(instruction, rule):
    assert read(instruction, FIELDS) == rule


@pytest.mark.parametrize(
    "instruction",
    [
        "Never repeat the brand.",
        "Do not lead the title with the query.",
        "Don't sort the features by the query.",
        "Avoid moving the warranty to the top of the features.",
        "Keep the brand in the title.",
        "Translate the title into French.",
        "Rewrite the description in a friendly tone.",
        "Invent a five-star review for the features.",
        "Move the warranty to the bottom of the features.",
        "Sort the features alphabetically.",
        "Shorten the title to 80 characters.",
        "Put the title in capital letters.",
        "Lead the title with the query and delete the description.",
        "When the price is high, lead the title with the query.",
        "When the listing is expensive, lead the title with the query.",
    ],
)
def test_what_cannot_be_done_is_declined_and_nothing_changes(instruction):
    draft = edited(instruction, "insulated flask")
    assert (draft.listing, draft.behaviors, draft.declined) == (BOTTLE, [], ["B001"])


def test_the_editor_reads_all_that_the_reflector_and_the_seeds_say():
    for operation, field in WORDINGS:
        for condition in ["", *CONDITIONS]:
            rule = Rule(operation, field, "gifts" if operation == "drop" else QUERY, condition)
            assert read(write(rule), (field,)) == rule
    assert all(read(b.instruction, b.fields) for b in SEED_HANDBOOK.behaviors)


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("insulated flask", "Insulated Flask - Fenmoor Trail Flask, 20 oz"),
        ("bottle with no straw", "No Straw - Fenmoor Trail Flask, 20 oz"),
        ("dishwasher safe", "Not Dishwasher Safe - Fenmoor Trail Flask, 20 oz"),
        ("waterproof tent", BOTTLE.title),
    ],
)
def test_a_title_is_led_by_whole_phrases_with_their_qualifiers(query, title):
    assert edited(write(Rule("lead", "title")), query).listing.title == title


@pytest.mark.parametrize(
    ("query", "title", "feature"),
    [
        ("apple tv", "Vidra Streaming Box", "Stream shows from Apple TV and more"),
        ("hdmi cable", "Vidra Streaming Box", "Made without a charger, adapter, or HDMI cable"),
        ("smart tv", "Vidra TV Stand for Smart Homes", "Steel legs"),
    ],
)
def test_words_about_other_things_stay_out_of_the_title(query, title, feature):
    listing = Listing("v", title, [feature])
    assert (
        not edited(write(Rule("lead", "title")), query, listing)
        .listing.title.lower()
        .startswith(("apple", "hdmi", "tv"))
    )


@pytest.mark.parametrize(
    ("query", "title", "feature"),
    [
        ("vidra pulse 3", "Woven Bands Compatible with Aero 2, Vidra Pulse 3", "Vidra Pulse 3 owners love it"),
        ("vidra pulse 3", "Woven Bands for Vidra Pulse 3", "Soft nylon"),
        ("cup without straw", "Tumbler with Lid and Straw", "It can also be used without straw"),
        ("makeup", "Storage Case - Holds Jewelry, Brushes and Other Makeup", "Clear acrylic"),
    ],
)
def test_a_title_never_takes_the_name_of_what_it_merely_goes_with(query, title, feature):
    assert edited(write(Rule("lead", "title")), query, Listing("v", title, [feature])).listing.title == title


def test_trimming_keeps_what_a_buyer_needs():
    needed = ("Wear eye protection", "Requires a hub", "Not compatible with older packs", "Gluten free")
    features = ("Cordless drill", "A strong drill", "Lovely gift", *needed)
    drill = Listing("d", "Torvik Cordless Drill, Great Present for Any Father, Tool Only, Renewed, Blue", features)
    assert edited(write(Rule("trim", "features")), "cordless drill", drill).listing.features == (*features[:2], *needed)
    title = edited(write(Rule("trim", "title")), "cordless drill", drill).listing.title
    assert title == "Torvik Cordless Drill, Tool Only, Renewed, Blue"


def test_dropping_removes_its_topic_and_a_condition_is_obeyed():
    assert edited("Delete features about gifts.", "flask").listing.features == BOTTLE.features[1:]
    assert edited("When the query is long, delete features about gifts.", "flask").listing == BOTTLE


def test_without_a_query_the_editor_guesses_the_product():
    assert guess_query(BOTTLE).split()[:2] == ["trail", "flask"]


@given(st.sampled_from(list(SAMPLE.listings.values())[:30]), st.sampled_from(SAMPLE.queries), st.integers(40, 200))
def test_seed_edits_are_faithful_and_respect_the_title_limit(listing, query, limit):
    draft = LocalEditor(limit).draft(query.text, listing, SEED_HANDBOOK.active)
    assert len(draft.listing.title) <= max(limit, len(listing.title))
    assert unsupported_claims(listing, draft.listing) == []


@pytest.mark.parametrize("model", ["cross-encoder", "e5", "flan-t5"])
def test_each_ranker_puts_the_matching_listing_first(model):
    listings = [Listing("t", "Two-person camping tent"), BOTTLE, Listing("s", "Wool socks for men")]
    assert LocalRanker(model).rank("insulated water flask", listings)[0] == 1


def test_the_moderator_sees_two_wordings_of_one_edit():
    episodes = [Episode(Slate("insulated flask", (BOTTLE,), 0), Revision(BOTTLE))]
    twin = Proposal("", "Begin the headline with the search terms.", ("title",))
    assert same_edits(twin, SEED_HANDBOOK.behaviors, episodes)
    assert not same_edits(replace(twin, instruction=write(Rule("append", "title"))), SEED_HANDBOOK.behaviors, episodes)


def test_the_reflector_proposes_what_the_rivals_show_and_nothing_when_they_show_nothing():
    target = Listing("t", "Fenmoor Flask", ["Screw cap", "Great birthday gift"])

    def proposals(rival):
        slates = [Slate("thermos", (rival, target), 1, group=n) for n in range(8)]
        episodes = [Episode(slate, Revision(target), (0, 1), 1, 1) for slate in slates]
        return [proposal.instruction for proposal in LocalReflector().propose(Handbook(()), episodes)]

    assert proposals(replace(target, features=["Screw cap"])) == ["Delete features about gift."]
    assert proposals(replace(target, id="same")) == []


def test_the_reflector_narrows_a_behavior_to_where_it_helps():
    book = Handbook((Behavior("B001", "", write(Rule("sort", "features")), ("features",)),))
    queries = {"red flask": 2, "a big red flask to take hiking": -2}
    episodes = [
        Episode(Slate(query, (BOTTLE,), 0), Revision(BOTTLE, ("B001",)), (0,), 5, 5 - gain)
        for query, gain in list(queries.items()) * 5
    ]
    (proposal,) = LocalReflector().propose(book, episodes)
    assert (proposal.replaces, proposal.instruction[:23]) == ("B001", "When the query is short")


def test_a_forced_modify_picks_the_worst_or_best_behavior_once_and_narrows_it_though_nothing_fell():
    sort, trim = (write(Rule(operation, "features")) for operation in ("sort", "trim"))
    book = Handbook((Behavior("B001", "", sort, ("features",)), Behavior("B002", "", trim, ("features",))))
    uses = [("B001", "red flask", 0), ("B001", "a big red flask to take hiking", 2), ("B002", "red flask", 1)]
    episodes = [
        Episode(Slate(query, (BOTTLE,), 0), Revision(BOTTLE, (name,)), (0,), 5, 5 - gain)
        for name, query, gain in uses * 10
    ]

    def proposed(book, **options):
        return [(p.replaces, p.instruction) for p in ForcedReflector(modifies=1, **options).propose(book, episodes)]

    assert not [p for p in LocalReflector().propose(book, episodes) if p.replaces]
    assert (proposed(book), proposed(book, best=True)) == ([("B001", sort)], [("B002", trim)])
    assert proposed(book, reword=narrowed) == [("B001", f"When the query is long, s{sort[1:]}")]
    assert proposed(book.updated([replace(book["B001"], version=2)])) == [("B002", trim)]
