import openpyxl
import pandas as pd
import pytest
from shop import CASES, chat, editing
from typer.testing import CliRunner

import shelflab
from shelflab.cli import app
from shelflab.errors import ShelflabError

SHOPIFY = (
    "Handle,Title,Body (HTML),Option1 Value,Variant Price,Status\r\n"
    'beanie,"Nord Beanie, Red","<p>A ""hat"" of 100% merino wool.</p>\r\n<p>One size.</p>",Red,12.50,active\r\n'
    "beanie,,,Blue,13.00,\r\n"
    "brush,-Wool Hat Brush,Cleans a hat of merino wool.,,4,active\r\n"
)


@pytest.fixture
def review(folder):
    """The review of a Shopify export, in which the beanie has a new title."""
    (folder / "shop.csv").write_bytes(SHOPIFY.encode())
    queries = pd.DataFrame({"query": ["merino wool hat", "brush"], "listing_id": ["beanie", "brush"]})
    with editing("Merino Wool Beanie") as server:
        return shelflab.optimize(
            "shop.csv", queries, settings=chat(server, guard=False), fields="title", out="review.csv"
        )


def merged(folder, review="review.csv"):
    shelflab.merge(review, "shop.csv", out="import.csv")
    return (folder / "import.csv").read_bytes().decode()


def test_shopifys_export_differs_only_in_the_accepted_cell(folder, review):
    result = CliRunner().invoke(app, ["merge", "review.csv", "--catalogue", "shop.csv", "--out", "import.csv"])
    assert result.stdout.startswith("Changed 1 listing.")
    assert (folder / "import.csv").read_bytes().decode() == SHOPIFY.replace("Nord B", "Nord Merino Wool B")


def test_the_seller_may_refuse_an_edit_or_write_another_in_a_workbook(folder, review):
    review.save(folder / "review.xlsx")
    book = openpyxl.load_workbook("review.xlsx")
    book.active["N2"], book.active["N3"], book.active["C3"] = "No", " YES", "-Felt Hat Brush"
    book.save("review.xlsx")
    assert merged(folder, "review.xlsx") == SHOPIFY.replace("-Wool", "-Felt")


def test_an_apostrophe_and_line_breaks_that_a_spreadsheet_changed_do_not_reach_the_shop(folder, review):
    text = (folder / "review.csv").read_bytes().replace(b'"no"', b'"yes"').replace(b"\r\n", b"\n")
    assert b"'-Wool" in text
    (folder / "review.csv").write_bytes(text)
    assert merged(folder) == SHOPIFY.replace("Nord B", "Nord Merino Wool B")


def test_woocommerces_export_keeps_its_mark_and_its_escapes(folder):
    export = CASES / "woocommerce.csv"
    with editing() as server:
        table = shelflab.optimize(export, CASES / "woocommerce_queries.csv", settings=chat(server)).table
    table.loc[0, ["description", "accept"]] = "It pours well.\n" + table.description[0], "yes"
    assert shelflab.merge(table, export, out="import.csv") == ["11"]
    assert (folder / "import.csv").read_bytes() == export.read_bytes().replace(
        b",A kettle", rb",It pours well.\nA kettle"
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("shop.csv", "One size", "Two sizes", r"review.csv, row 2: the description of 'beanie' has changed.*row 2"),
        ("shop.csv", "beanie,", "hat,", "row 2: shop.csv has no listing 'beanie'"),
        ("review.csv", '"yes"', '"maybe"', "row 2: accept is 'maybe'"),
        ("review.csv", "Nord Merino Wool Beanie, Red", "", "row 2: the title is empty"),
    ],
)
def test_a_changed_export_or_a_spoilt_review_is_refused_by_row(folder, review, file, old, new, message):
    (folder / file).write_bytes((folder / file).read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(ShelflabError, match=message):
        merged(folder)
    assert not (folder / "import.csv").exists()


@pytest.mark.parametrize("out", ["shop.csv", "./review.csv"])
def test_an_input_is_never_overwritten(review, out):
    with pytest.raises(ShelflabError, match="never overwritten"):
        shelflab.merge("review.csv", "shop.csv", out=out)
