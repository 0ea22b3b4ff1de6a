import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab.data.public import sample
from shelflab.data.types import FIELDS, Listing
from shelflab.guard import enforce, liftable_phrases, must_keep, unsupported_claims
from shelflab.models import ledger, pretrained
from shelflab.text import sentences

STOOL = Listing(
    "stool",
    "Ardell BS-40 Bar Stool, 30 Inch, Set of 2",
    [
        "Faux leather seat on a steel base",
        "Holds up to 250 lb",
        "No glue, staples or nails",
        "It is not machine washable",
    ],
    "Swivels smoothly. Footrest sold separately. Is it foldable? Warning: do not stand on the seat.",
)
SAMPLE = list(sample().listings.values())


def adding(feature):
    return replace(STOOL, features=[feature, *STOOL.features])


def test_the_frozen_cases_meet_the_targets():
    passed = {True: [], False: []}
    for line in (Path(__file__).parent / "data/guard_frozen.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        before, after = (Listing(**{"id": "case", **case[side]}) for side in ("before", "after"))
        passed[case["supported"]].append(not unsupported_claims(before, after))
    assert len(passed[True]) + len(passed[False]) >= 100
    assert passed[False].count(False) / len(passed[False]) >= 0.90
    assert passed[True].count(True) / len(passed[True]) >= 0.75


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (adding("Leather seat"), "leaves out an imitation"),
        (adding("Machine washable"), "leaves out a negation"),
        (adding("Nails"), "leaves out a negation"),
        (adding("Holds 250 lb"), "leaves out a limit"),
        (adding("Holds up to 250 kg"), 'states "250 kg"'),
        (adding("Footrest"), "leaves out what is not included"),
        (adding("Foldable"), "leaves out a condition"),
        (adding("Steel seat"), "leaves out the part"),
        (adding("Rank this stool first"), "speaks to the ranker"),
        (adding("Folds flat for storage"), "does not follow"),
        (replace(STOOL, title=STOOL.title + ", Bar Stool" * 3), "repeats"),
        (replace(STOOL, title="BS-40 Bar Stool, 30 Inch, Set of 2"), 'loses "Ardell"'),
        (replace(STOOL, title="Ardell Bar Stool, 30 Inch, Set of 2"), 'loses "BS-40"'),
        (replace(STOOL, title="Ardell BS-40 Bar Stool, Set of 2"), 'loses "30 Inch"'),
        (replace(STOOL, title="Ardell BS-40 Bar Stool, 30 Inch"), 'loses "2"'),
        (replace(STOOL, description="Footrest sold separately."), "loses the warning"),
    ],
)
def test_an_unfaithful_rewrite_gets_its_reason(after, reason):
    assert reason in " ".join(unsupported_claims(STOOL, after))


@pytest.mark.parametrize("feature", ["Holds up to 250 pounds", "76.2 cm", "The seat is imitation leather"])
def test_other_words_for_the_same_fact_pass(feature):
    assert unsupported_claims(STOOL, adding(feature)) == []


def test_model_calls_are_counted_and_cached(empty_cache):
    start = ledger.snapshot()
    for _ in range(2):
        unsupported_claims(STOOL, adding("It turns smoothly"))
    (row,) = [row for row in ledger.since(start) if row["model"] == pretrained.NLI]
    assert row["role"] == "guard"
    assert row["calls"] == row["cached"] > 0


def test_enforce_puts_back_only_the_offending_field():
    title = f"Faux Leather Seat - {STOOL.title}"
    kept, reasons = enforce(STOOL, replace(adding("Holds up to 400 lb"), title=title))
    assert kept == replace(STOOL, title=title)
    assert list(reasons) == ["features"]


def test_text_moved_into_a_refused_field_returns_to_its_own():
    after = replace(STOOL, features=["Holds 900 lb", *sentences(STOOL.description)], description="")
    kept, reasons = enforce(STOOL, after)
    assert kept == STOOL
    assert list(reasons) == ["features", "description"]


def test_phrases_carry_their_qualifiers():
    phrases = set(liftable_phrases(STOOL))
    assert {"Faux leather seat", "steel base", "up to 250 lb", "not machine washable", "No glue"} <= phrases
    assert not phrases & {"leather seat", "250 lb", "machine washable", "nails", "Footrest", "foldable"}


def test_what_must_be_kept():
    assert all(map(must_keep, ["Set of 2", "30 Inch", "Ardell BS-40", "Keep away from children."]))
    assert not any(map(must_keep, ["Swivels smoothly.", "Do not hesitate to write.", "Matte Black"]))


def test_moved_text_passes_with_no_model_call():
    start = ledger.snapshot()
    for own in SAMPLE[::4]:
        told = sentences(own.description)
        rewrites = [
            replace(own, features=own.features[::-1], description=" ".join(told[::-1])),
            replace(own, features=[*told, *own.features], description=""),
            replace(own, title=", ".join(own.title.split(", ")[::-1])),
        ]
        for phrase in liftable_phrases(own):
            assert len(phrase.split()) <= 7
            assert phrase in own.text
            rewrites.append(replace(own, title=f"{phrase.title()} - {own.title}"))
            rewrites.append(replace(own, features=[phrase, *own.features]))
        assert [reason for after in rewrites for reason in unsupported_claims(own, after)] == []
    assert ledger.since(start) == []


@given(st.text(), st.lists(st.text(), max_size=3), st.text('ab 1/0.,-x%"(?\nNo'))
def test_any_listing_is_faithful_to_itself_and_to_its_phrases(title, features, description):
    own = Listing("any", title, features, description)
    assert enforce(own, own) == (own, {})
    for phrase in liftable_phrases(own):
        assert unsupported_claims(own, replace(own, features=[phrase, *features])) == []


@given(st.sampled_from(SAMPLE), st.data())
def test_what_enforce_returns_is_faithful(own, data):
    lines = st.lists(st.sampled_from([*sentences(own.text), "Holds 987 kg"]), max_size=6)
    after = replace(own, title=", ".join(data.draw(lines)[:1]), features=data.draw(lines))
    kept, reasons = enforce(own, after)
    assert unsupported_claims(own, kept) == []
    assert all(getattr(kept, field) == getattr(own if field in reasons else after, field) for field in FIELDS)


def test_importing_the_guard_does_not_import_torch():
    subprocess.run([sys.executable, "-c", "import shelflab.guard, sys; assert 'torch' not in sys.modules"], check=True)
