import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from fake_server import FakeServer
from hypothesis import given
from hypothesis import strategies as st
from shop import BODY, CASES, CATALOGUE, QUERIES, chat, editing, page
from typer.testing import CliRunner

import shelflab
from shelflab import Listing
from shelflab.apply import truth
from shelflab.apply.cells import with_opening
from shelflab.apply.output import Outcome
from shelflab.cli import app
from shelflab.errors import ShelflabError
from shelflab.globe import Behavior, Draft, Handbook
from shelflab.globe.handbook import HANDBOOKS
from shelflab.globe.seller_editor import names_a_kind, names_in, renamed
from shelflab.guard import tidy
from shelflab.text import duration, stems

OPENING = "This merino wool hat is soft, with a cuff."
SHIPPED = Handbook.load(HANDBOOKS / "best.json")
WITH_OPENINGS = SHIPPED.updated(replace(behavior, active=True) for behavior in SHIPPED.behaviors)
ANYTHING = Handbook((Behavior("B1", "All", "Anything.", ("title", "features", "description"), helpful=41),))


def optimize(server, catalogue="shop.csv", queries="queries.csv", settings=(), **options):
    settings = chat(server, **{"ranker": "shop:ByWords"} | dict(settings))
    return shelflab.optimize(catalogue, queries, settings=settings, **{"handbook": WITH_OPENINGS} | options)


class ByLength:
    """Ranks the shortest text first."""

    def rank(self, query, listings):
        return sorted(range(len(listings)), key=lambda n: len(listings[n].text))


class Vandal:
    """Rewrites every field."""

    def draft(self, query, listing, behaviors):
        return Draft(Listing("", f"Hat - {listing.title} Hat", [OPENING], "All gone."), ["B1"])


def test_a_true_title_is_kept_with_its_ranks_and_all_else_comes_out_as_it_came(folder):
    body = BODY.replace("A hat of", "This is a merino wool beanie hat. It is")  # well clear of the guard's threshold
    catalogue = CATALOGUE.replace({BODY: body, "Cleans a hat of merino wool.": "Cleans a wool hat of merino wool."})
    with editing("Merino Wool Beanie Hat") as server:
        outcome = optimize(server, catalogue)
    beanie, bottle = outcome.table.to_dict("records")
    assert (beanie["title_before"], beanie["title"]) == ("Nord Beanie, Red", "Nord Merino Wool Beanie Hat, Red")
    assert [beanie[name] for name in ("rank_before", "rank_after", "accept", "changed")] == [2, 1, "yes", "title"]
    assert (beanie["features"], beanie["description"]) == ("- Soft\n- Red", body)
    assert [bottle[name] for name in ("title", "features", "description", "accept")] == [*CATALOGUE.iloc[1, 1:], "no"]
    assert page(outcome).p.text.startswith("1 of 2 listings rose") and "Left out 2 listings" in page(outcome).ul.text
    card = page(outcome).article
    assert (card.h3.text, card.ins.text.strip()) == ("Nord Beanie, Red", "Merino Wool") and "rank 2 → 1" in card.text


def test_only_the_false_words_of_a_name_are_cut(folder):
    queries = pd.DataFrame({"query": ["waterproof hat"], "listing_id": ["00123"]})
    with editing("Waterproof Beanie Hat") as server:
        (row,) = optimize(server, queries=queries, fields="title").table.itertuples()
    assert row.title == "Nord Beanie Hat, Red" and 'does not clearly say "waterproof"' in row.notes


def test_an_edit_that_the_chosen_ranker_does_not_prefer_is_dropped(folder):
    with editing("Merino Wool Beanie Hat", opening=OPENING) as server:
        table = optimize(server, settings={"ranker": f"{__name__}:ByLength"}).table
    assert list(table.accept) == ["no", "no"] and "the ranker does not prefer it" in table.notes[0]


@pytest.mark.parametrize(
    ("fields", "cell"), [("Features", f"- {OPENING}\n- Soft\n- Red"), ("description", f"<p>{OPENING}</p>{BODY}")]
)
def test_an_opening_goes_in_front_once(folder, fields, cell):
    with editing(opening=OPENING) as server:
        table = optimize(server, fields=fields, out="review.csv").table
        shelflab.merge("review.csv", "shop.csv", out="merged.csv")
        again = optimize(server, "merged.csv", fields=fields).table
    assert (table[fields.lower()][0], table.changed[0], table.title[0]) == (cell, fields.lower(), CATALOGUE.Title[0])
    assert list(again.accept) == ["no", "no"]


def test_a_field_that_the_shop_lacks_is_not_filled(folder):
    with editing(opening=OPENING) as server:
        table = optimize(server, CATALOGUE.drop(columns="Bullets"), fields="features,description").table
    assert (table.features[0], table.changed[0]) == ("", "description")


def test_fields_that_the_handbook_has_no_rule_for_are_refused(folder):
    with editing() as server, pytest.raises(ShelflabError, match="no active rule for features"):
        optimize(server, fields="features", handbook=None)


def test_any_editor_can_only_add(folder):
    settings = shelflab.load_settings("shop", editor=f"{__name__}:Vandal", ranker="shop:ByWords", guard=False)
    outcome = shelflab.optimize("shop.csv", QUERIES[:1], handbook=ANYTHING, settings=settings)
    (row,) = outcome.table.itertuples()
    assert (row.title, row.features, row.description) == (CATALOGUE.Title[0], f"- {OPENING}\n- Soft\n- Red", BODY)
    assert "repeats a word" in row.notes and "guard was off" in page(outcome).text


@pytest.mark.parametrize(
    ("title", "fault"),
    [
        ("Norvik Gooseneck Kettle 1.7 L", ""),
        ("Kettle - Norvik Kettle 1.7 L Gooseneck", "repeats"),
        ("Gooseneck Norvik Kettle 1.7 L", "brand"),
        ("Norvik Gooseneck Kettle", "drops"),
        ("Norvik Lovely Kettle 1.7 L", "none of the shopper's"),
        ("Norvik <b>Gooseneck Kettle 1.7 L", "markup"),
        ("Norvik Gooseneck Kettle 1.7 L for Pouring Coffee Slowly", "past 40"),
    ],
)
def test_titles_that_a_seller_would_not_publish(title, fault):
    found = tidy.fault(Listing("k", "Norvik Kettle 1.7 L", brand="Norvik"), "title", title, "gooseneck kettle", 40)
    assert fault in found and bool(found) == bool(fault)


@pytest.mark.parametrize(
    ("title", "name", "new_name", "first"),
    [
        ("Oru Women's Moccasin, 9", "Moccasin", "Moccasin slippers for Women", "Oru Women's Moccasin Slippers, 9"),
        ("Oru Pilot Sunglasses 59mm", "Pilot Sunglasses", "Sunglasses for Men", "Oru Pilot Sunglasses 59mm"),
        ("Oru Fan with Remote, 52", "Fan", "Quiet Fan Without Light", "Oru Quiet Fan with Remote, 52, Without Light"),
        ("Oru Skinny Jeans", "Jeans", "Pants", "Oru Skinny Jeans"),
    ],
)
def test_a_new_name_only_inserts(title, name, new_name, first):
    assert renamed(title, name, new_name)[0] == first


@given(st.text("ab A'-,(|é1.", min_size=1), st.text("abc for"), st.randoms())
def test_any_name_that_is_offered_can_be_put_back(title, new_name, chance):
    if names := names_in(title):
        assert all(stems(title) <= stems(new) for new in renamed(title, chance.choice(names), new_name))


def test_a_books_title_is_no_kind_of_product():
    book = Listing("b", "Red Dust: A Novel", description="Two sisters cross a desert in this moving story.")
    assert [names_a_kind(name, book) for name in ("Novel", "Dust")] == [True, False]


def test_a_title_does_not_advertise_what_the_shopper_ruled_out():
    titles = ["Oru Trunks, Mesh Liner", "Oru Trunks Without Liner"]
    found = [tidy.fault(Listing("t", "Oru Trunks"), "title", title, "trunks without liner", 99) for title in titles]
    assert found == ["it advertises what the shopper ruled out", ""]


def test_a_title_says_for_only_where_the_shopper_did():
    queries = ["taping tools", "knife for tools"]
    found = [tidy.fault(Listing("k", "Oru Knife"), "title", "Oru Knife for Tools", query, 99) for query in queries]
    assert found == ['it adds a "for" that the shopper did not type', ""]


def test_a_word_that_the_listing_lacks_may_name_the_product_but_not_describe_it():
    pan = Listing("p", "Oru Skillet with Glass Cover", ["Stainless steel, for frying"])
    titles = ["Oru Clear Skillet with Glass Cover", "Oru Skillet Pan with Glass Cover", f"{pan.title}, No Lead"]
    found = [truth.objection(pan, replace(pan, title=title), "title", title, "clear pan no lead") for title in titles]
    assert found == ['the listing does not clearly say "clear"', "", 'the listing does not clearly say "no lead"']


def test_the_shoppers_words_are_picked_out():
    text = "This wall lamp for kids comes without a cord."
    assert truth.borrowed("Wall Lamp", text, "kids lamp without cord") == ["for kids", "without a cord"]
    assert tidy.wanted("polygel glass without stem", "Poly Gel Stemless") == {"glass"}


@pytest.mark.parametrize(
    ("cell", "field", "new"),
    [
        ("<ul>\n<li>Red</li></ul>", "features", "<ul><li>A &amp; b.</li>\n<li>Red</li></ul>"),
        ("<p>No:</p><ul><li>Red</li></ul>", "features", "<p>A &amp; b.</p><p>No:</p><ul><li>Red</li></ul>"),
        ("Red.", "description", "A & b. Red."),
        ("Care:\\nWash.", "description", "A & b.\nCare:\\nWash."),
        ("", "features", "A & b."),
    ],
)
def test_an_opening_is_written_as_its_cell_is(cell, field, new):
    assert with_opening(cell, "A & b.", field) == new


def test_drafts_are_left_alone_and_a_query_goes_only_to_a_product_that_the_judge_accepts(folder):
    shop = pd.DataFrame(
        [
            ("card", "Gift Card", "Spend it on self tanner, drops, self tanner mitts and more self care.", "active"),
            ("drops", "Tanning Drops", "Mix them into your cream for a sunless tan.", "active"),
            ("old", "Self Tanner Drops", "", "archived"),
        ],
        columns=["Handle", "Title", "Body (HTML)", "Status"],
    )
    queries = pd.DataFrame({"query": ["self tanner drops", "tanner mitt", "drops"], "listing_id": ["", "", "old"]})
    with editing() as server:
        outcome = optimize(server, shop, queries)
    assert outcome.table[["id", "query"]].values.tolist() == [["drops", "self tanner drops"]]
    assert "1 query matched no product that the judge accepts." in outcome.summary


# The words of each query that are false of its listing.
FALSE = {"t01": "battery charger", "t02": "induction", "t04": "erdnüsse", "t05": "lactosa", "t06": "toddlers"}
FALSE |= {"t07": "waterproof", "t08": "nut", "t09": "bulb", "t10": "leather", "t11": "solid", "t12": "dishwasher"}
FALSE |= {"t13": "cats", "t14": "mattress", "t15": "bluetooth wireless noise", "t16": "wasserdicht leder"}
FALSE |= {"t17": "enceintes", "t18": "solid", "t19": "goose", "t20": "ultra", "t21": "decaf", "t22": "newborn"}
FALSE |= {"t23": "outdoor patio bathrooms", "t24": "diamond", "t25": "carbon holder", "t26": "soy", "t27": "soy"}
FALSE |= {"t28": "iron dishwasher", "t29": "motorcycle", "t30": "homekit ghz", "t32": "vegan pectin"}
FALSE |= {"struck": "bulb", "lists": "groundsheet", "headings": "oily", "13": "induction"}


def stuffing(request):
    """An editor that tries the first missing word, and then the last."""
    if "missing" not in request.data:
        return None
    name, missing = request.data["title"].split()[1].strip(","), request.data["missing"]
    return {"name": name, "new_names": [f"{word} {name}" for word in (missing[0], missing[-1])]}


@pytest.mark.parametrize("editor", ["local", "fake"])
@pytest.mark.parametrize("case", ["traps", "markup", "woocommerce"])
def test_no_case_gains_a_false_word_or_loses_a_byte(folder, monkeypatch, case, editor):
    monkeypatch.setattr("shelflab.globe.seller_editor.names_a_kind", lambda *_: True)  # or few drafts are checked
    with FakeServer(stuffing) as server:
        settings = chat(server).model_copy(update={"editor": editor})
        table = shelflab.optimize(CASES / f"{case}.csv", CASES / f"{case}_queries.csv", settings=settings).table
    for row in table.itertuples():
        added = re.sub(r"(?i)\b(not|nicht|kein|ohne|sin|ne)\b[^,]*", "", row.title)  # a copied denial is true
        assert not stems(FALSE.get(row.id, "")) & (stems(added) - stems(row.title_before)), row.title
        assert row.features.endswith(row.features_before) and row.description.endswith(row.description_before)
    assert editor == "local" or "yes" in set(table.accept) or "does not clearly say" in "".join(table.notes)


def test_every_shipped_rule_has_a_measured_gain():
    rules = [rule for name in ("best", "fast") for rule in Handbook.load(HANDBOOKS / f"{name}.json").behaviors]
    assert rules and all(rule.uses >= 50 and rule.effect > 0 for rule in rules)


def test_text_stays_text_in_the_report_and_in_spreadsheets(folder):
    with editing("<img src=x> Merino Beanie") as server:
        outcome = optimize(server, out="out.csv")
    outcome.save(folder / "out.xlsx")
    assert not page(outcome).find_all(["script", "img", "i"]) and "<script>alert" in page(outcome).text
    assert list(pd.read_csv("out.csv", dtype=str).iloc[1, [0, 3, 4]]) == ["00124", "'=1+1\n\nKeeps cold ", "'@home"]
    cells = openpyxl.load_workbook("out.xlsx").active
    assert (cells["A3"].value, cells["D3"].value, cells["D3"].data_type) == ("00124", CATALOGUE.Bullets[1], "s")


@given(st.lists(st.text("=+-@#N/A'\"\n\x1b é1", min_size=1).filter(str.strip), min_size=1, max_size=3))
def test_any_title_comes_back_from_a_workbook(tmp_path_factory, titles):
    out = tmp_path_factory.mktemp("book") / "out.xlsx"
    Outcome(pd.DataFrame({"id": range(len(titles)), "title": titles}), [], "").save(out)
    assert [listing.title for listing in shelflab.read_listings(out)] == [title.strip() for title in titles]


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("earlier")
    with pytest.raises(ShelflabError, match="Excel's limit"):
        Outcome(pd.DataFrame({"title": ["x" * 40_000]}), [], "").save(tmp_path / "out.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_trial_gives_an_estimate_and_the_full_job_resumes_from_it(folder, capsys):
    with editing() as server:
        trial, whole = (optimize(server, limit=limit, fields="title", out="out.csv") for limit in (1, None))
    assert (len(trial.table), len(whole.table), len(server.requests)) == (1, 2, 3)  # one tries the model
    assert trial.summary[-1].startswith("A trial on 1 of 2 listings. At this pace")
    assert "2 listings: about" in capsys.readouterr().err
    assert [duration(s) for s in (0.2, 61, 600, 9000)] == ["1 second", "61 seconds", "10 minutes", "2.5 hours"]


def test_a_paid_job_needs_a_budget(folder):
    with editing() as server, pytest.raises(ShelflabError, match="needs a budget"):
        optimize(server, settings={"model": {"input_price": 1, "output_price": 1}})
    assert not server.requests


def test_a_listing_whose_call_fails_is_kept_and_reported(folder):
    with editing() as server:
        server.fault = lambda request: "refusal" if "Nord Beanie" in request.text else None
        outcome = optimize(server)
    assert outcome.table.accept[0] == "no" and "No usable reply" in outcome.table.notes[0]
    assert "A model gave no usable reply for 1 listing." in outcome.summary


def test_a_function_refuses_a_setting_that_it_would_ignore(folder):
    with pytest.raises(ShelflabError, match="optimize does not use the setting 'batches'"):
        shelflab.optimize("shop.csv", "queries.csv", settings=shelflab.load_settings("quick", batches=7))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("optimize shop.csv --queries queries.csv --out ./shop.csv", "never overwritten"),
        ("optimize shop.csv --queries queries.csv --out link.csv", "never overwritten"),
        ("optimize shop.csv --queries queries.csv --handbook book.html --out book.csv", "never overwritten"),
        ("optimize shop.csv --queries queries.csv --out out.csv --fields price", "one or more of title"),
        ("optimize shop.csv --queries queries.csv --out out.csv -p seeds 3", "does not use the setting 'seeds'"),
        ("optimize shop.csv --queries queries.csv --out out.csv --column id=Title", "row 2: the catalogue has no"),
        ("rewrite queries.csv --catalogue shop.csv --out queries.csv", "never overwritten"),
        ("rewrite queries.csv --catalogue shop.csv --out link.csv -p labels link.csv", "never overwritten"),
        ("rewrite queries.csv --catalogue shop.csv --out out.pdf", ".csv or .xlsx"),
        ("rewrite queries.csv --catalogue shop.csv --out shop.csv/out.csv", "Cannot write in"),
        ("rewrite queries.csv --catalogue shop.csv --out out.csv --column title", "NAME=HEADING"),
        ("rewrite queries.csv --catalogue shop.csv --out out.csv --column query=Term", "no query column"),
        ("rewrite queries.csv --catalogue shop.csv --out out.csv -p ranker e5", "does not use the setting 'ranker'"),
        ("rewrite queries.csv --catalogue shop.csv --out out.csv -p arguments.engine.a 1", "no role set by an import"),
    ],
)
def test_a_command_refuses_plainly_and_changes_nothing(folder, words, message):
    (folder / "link.csv").symlink_to("queries.csv")
    ANYTHING.save("book.html")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = CliRunner().invoke(app, words.split())
    assert result.exit_code == 1 and message in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_command_with_the_fast_editor_and_its_shipped_handbook(folder):
    shop = pd.DataFrame({"id": ["1", "2"], "title": ["Nord Flask", "Nord Big Steel Flask"]})
    shop.assign(features="Vacuum insulated").to_csv("shop.csv", index=False)
    pd.DataFrame({"query": "vacuum insulated flask", "listing_id": shop.id}).to_csv("queries.csv")
    words = "optimize shop.csv --queries queries.csv --title-limit 30 --out new/out.xlsx -p editor local"
    result = CliRunner().invoke(app, words.split())
    assert result.exit_code == 0 and "out.html" in result.stdout
    assert [new.title for new in shelflab.read_listings("new/out.xlsx")] == [
        "Nord Flask, Vacuum Insulated",
        shop.title[1],
    ]
