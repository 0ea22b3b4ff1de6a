import math
from importlib import import_module

import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from fake_server import FakeServer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import shelflab
from shelflab import Listing, Query
from shelflab.apply.output import Outcome
from shelflab.cli import app
from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.globe import Behavior, Handbook
from shelflab.models import account, parallel
from shelflab.text import duration

BODY = '<div class="x"><p>Warm  &amp; soft.</p>\n<p>Fits &lt;b&gt; heads.</p><img src="a.jpg"></div>'
CATALOGUE = pd.DataFrame(
    [
        ("00123", "Nord beanie", "Merino wool\nRed", BODY),
        ("00124", " Steel bottle <script>alert(1)</script>", "=1+1\n\nKeeps cold ", "@home"),
        ("00125", "Desk lamp", "", ""),
    ],
    columns=["SKU", "Title", "Bullets", "Body (HTML)"],
)
QUERIES = pd.DataFrame(
    {"query": ["<i>cap</i>", "merino", "merino", "bottle", "zebra"], "listing_id": ["00123", "", "", "", ""]}
)
HANDBOOK = Handbook((Behavior("B1", "All", "Reorder.", ("title", "features", "description"), helpful=41),))


@pytest.fixture
def folder(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(account, "current", account.Account())
    monkeypatch.setattr(parallel, "_width", parallel._width)
    CATALOGUE.to_csv("shop.csv", index=False)
    QUERIES.to_csv("queries.csv", index=False)
    HANDBOOK.save("book.json")
    return tmp_path


def editing(**fields):
    """A chat editor that gives the beanie these fields, and leaves the other listings alone."""

    def answer(request):
        own = fields if "beanie" in request.text else {}
        label = request.data.get("handbook", [{}])[0].get("id")
        return None if request.is_probe else {"edits": [{"behavior": label, name: own[name]} for name in own]}

    return FakeServer(answer)


def chat(server, roles=("editor",), budget=None, **model):
    models = {"fake": {"model": "fake", "base_url": server.url} | model}
    return shelflab.load_settings(models=models, budget=budget, **dict.fromkeys(roles, "fake"))


def optimize(server, settings=None, **options):
    settings = settings or chat(server)
    return shelflab.optimize("shop.csv", "queries.csv", handbook="book.json", settings=settings, **options)


def page(outcome):
    return BeautifulSoup(outcome.report, "html.parser")


def test_one_rewrite_a_listing_and_untouched_fields_as_they_came(folder):
    with editing(title="Nord beanie, Merino wool") as server:
        outcome = optimize(server)
    assert outcome.table.iloc[:, :6].to_dict("list") == {
        "id": ["00123", "00124"],
        "query": ["<i>cap</i>\nmerino", "bottle"],
        "title": ["Nord beanie, Merino wool", CATALOGUE.Title[1]],
        "features": ["Merino wool\nRed", "=1+1\n\nKeeps cold "],
        "description": [BODY, "@home"],
        "behaviors": ["B1", ""],
    }
    assert len(server.requests) == 3  # one to try the model, and one for each listing
    assert {"Left out 1 listing that no query names or finds.", "1 query found no listing."} < {*outcome.summary}
    assert page(outcome).h2.text == "Summary" and "41 helpful" in page(outcome).article.text
    assert "Merino wool" in page(outcome).article.ins.text


def test_an_edited_html_body_is_html_again(folder):
    CATALOGUE.replace('<img src="a.jpg">', "", regex=True).to_csv("shop.csv", index=False)
    with editing(description="Fits <b> heads.\nWarm & soft.") as server:
        outcome = optimize(server)
    assert outcome.table.description[0] == "<p>Fits &lt;b&gt; heads.</p><p>Warm &amp; soft.</p>"


def test_a_body_with_images_or_links_is_never_flattened(folder):
    body = '<p>Warm and soft.</p><p>Hand wash.</p><img src="hat.png">'
    catalogue = pd.DataFrame({"id": ["1"], "title": ["Nord beanie"], "description": [body]})
    queries = pd.DataFrame({"query": ["beanie"]})
    with editing(description="Hand wash.\nWarm and soft.") as server:
        (row,) = shelflab.optimize(catalogue, queries, handbook=HANDBOOK, settings=chat(server)).table.itertuples()
    assert row.description == body and "images, links" in row.notes


def test_the_title_limit_and_the_guard_bind_a_chat_editor(folder):
    with editing(title="Nord beanie, Merino wool", features="Merino wool\nRed\n10 year warranty") as server:
        outcome = optimize(server, title_limit=20)
    assert list(outcome.table.loc[0, ["title", "features", "behaviors"]]) == [
        "Nord beanie",
        "Merino wool\nRed",
        "",
    ]
    assert "past 20 characters" in page(outcome).text and 'states "10 year"' in page(outcome).text
    assert "The guard and the other checks put back 2 fields." in outcome.summary


def test_text_stays_text_in_the_report_and_in_spreadsheets(folder):
    with editing(title="Nord beanie <script>x</script> 5 <img src=x>") as server:
        outcome = optimize(server, chat(server).model_copy(update={"guard": False}), out="out.csv")
    outcome.save(folder / "out.xlsx")
    assert not page(outcome).find_all(["script", "img", "i"]) and "<script>x" in page(outcome).text
    assert "guard was off" in page(outcome).text and (folder / "out.html").exists()
    assert list(pd.read_csv("out.csv", dtype=str).iloc[1, [0, 3, 4]]) == [
        "00124",
        "'=1+1\n\nKeeps cold ",
        "'@home",
    ]
    cells = openpyxl.load_workbook("out.xlsx").active
    assert (cells["A3"].value, cells["D3"].value, cells["D3"].data_type) == (
        "00124",
        CATALOGUE.Bullets[1],
        "s",
    )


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


def test_a_trial_gives_an_estimate_and_the_full_job_resumes_from_it(folder):
    with editing() as server:
        trial, whole = optimize(server, limit=1, out="out.csv"), optimize(server, out="out.csv")
    assert (len(trial.table), len(whole.table), len(server.requests)) == (1, 2, 3)
    assert trial.summary[-1].startswith("A trial on 1 of 2 listings. At this pace")
    assert [duration(s) for s in (0.2, 61, 600, 9000)] == [
        "1 second",
        "61 seconds",
        "10 minutes",
        "2.5 hours",
    ]


def test_a_paid_job_needs_a_budget(folder):
    with editing() as server, pytest.raises(ShelflabError, match="needs a budget"):
        optimize(server, chat(server, input_price=1, output_price=1))
    assert not server.requests


def test_a_listing_whose_call_fails_is_kept_and_reported(folder):
    with editing() as server:
        server.fault = lambda request: "refusal" if "beanie" in request.text else None
        outcome = optimize(server)
    assert outcome.table.description[0] == BODY and "no usable reply" in outcome.table.notes[0]
    assert "The editor gave no usable reply for 1 listing, left unchanged." in outcome.summary


def test_no_queries_needs_a_query_blind_handbook(folder, monkeypatch):
    monkeypatch.setattr(import_module("shelflab.apply.optimize"), "HANDBOOKS", folder)
    with editing() as server:
        with pytest.raises(ShelflabError, match=r"--queries FILE.*no measured gain"):
            shelflab.optimize("shop.csv", settings=chat(server))
        HANDBOOK.save("query_blind.json")
        assert list(shelflab.optimize("shop.csv", settings=chat(server)).table["query"]) == ["", "", ""]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("optimize shop.csv --queries queries.csv --out ./shop.csv", "never overwritten"),
        ("optimize shop.csv --queries queries.csv --out link.csv", "never overwritten"),
        ("optimize shop.csv --handbook book.html --out book.csv", "never overwritten"),
        ("rewrite queries.csv --catalogue shop.csv --out queries.csv", "never overwritten"),
        ("rewrite queries.csv --catalogue shop.csv --out out.pdf", ".csv or .xlsx"),
        ("rewrite queries.csv --catalogue shop.csv --out shop.csv/out.csv", "Cannot write in"),
        ("rewrite queries.csv --catalogue shop.csv --out out.csv --column title", "NAME=HEADING"),
        ("rewrite queries.csv --catalogue shop.csv --out out.csv --column query=Term", "no query column"),
        (
            "optimize shop.csv --queries queries.csv --handbook book.json --out out.csv --column id=Title",
            "queries.csv, row 2: the catalogue has no listing '00123'",
        ),
    ],
)
def test_a_command_refuses_plainly_and_changes_nothing(folder, words, message):
    (folder / "link.csv").symlink_to("queries.csv")
    HANDBOOK.save("book.html")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = CliRunner().invoke(app, words.split())
    assert result.exit_code == 1 and message in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_optimize_command_with_the_local_editor_and_the_shipped_handbook(folder):
    listings, queries = map(str, public.files("sample"))
    options = ["--queries", queries, "--limit", "8", "--title-limit", "80", "--out", "new/out.xlsx"]
    result = CliRunner().invoke(app, ["optimize", listings, *options])
    assert result.exit_code == 0 and result.stdout.endswith("out.html\n")
    old, rewrites = public.sample().listings, shelflab.read_listings("new/out.xlsx")
    assert len(rewrites) == 8 and any(new.text != old[new.id].text for new in rewrites)
    assert all(len(new.title) <= max(80, len(old[new.id].title)) for new in rewrites)


def test_the_rewrite_command_mends_a_spelling_with_the_local_cast(folder):
    (folder / "queries.csv").write_text("query\nbottel\n")
    result = CliRunner().invoke(app, ["rewrite", "queries.csv", "--catalogue", "shop.csv", "--out", "out.csv"])
    table = pd.read_csv("out.csv", dtype={"results_after": str})
    assert result.exit_code == 0 and list(table)[:4] == [
        "query",
        "rewrite",
        "fitness_before",
        "fitness_after",
    ]
    assert "bottle" in table.rewrite[0] and table.results_after[0] == "00124"
    assert table.fitness_after[0] > table.fitness_before[0] == 0
    report = BeautifulSoup((folder / "out.html").read_text(encoding="utf-8"), "html.parser")
    assert not report.script and "<script>" in report.article.ins.text


def test_rewrite_with_a_chat_cast_against_hand_computed_fitness(folder):
    def answer(request):
        replies = {
            "text": {"text": "lamp"},
            "label": {"reason": "", "label": 1 if "Desk lamp" in request.text else -1},
            "numbers": {"reason": "", "numbers": [1]},
        }
        return next((reply for key, reply in replies.items() if key in request.schema["properties"]), None)

    listings = [Listing("1", "Desk lamp", price=50), Listing("2", "Light jacket", price=0)]
    with FakeServer(answer) as server:
        queries = [Query("light"), Query("desk"), Query("light")]
        table = shelflab.rewrite(queries, listings, settings=chat(server, ["shopper", "rewriter"])).table
    lamp = round(0.5 * 0.1 + 0.4 * 0.1 + 0.1 * (1 - math.exp(-1)), 4)  # one good result in ten places, bought
    assert table.iloc[:, :4].values.tolist() == [
        ["light", "lamp", 0, lamp],
        ["desk", "desk", lamp, lamp],
        ["light", "lamp", 0, lamp],
    ]
