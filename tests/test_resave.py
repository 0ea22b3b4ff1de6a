import csv
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font

from shelflab.data import cells
from shelflab.data.readers import listing_rows, read_listings
from shelflab.data.resave import resave, room
from shelflab.errors import ShelflabError

pytestmark = pytest.mark.filterwarnings("ignore:.*(was read as|Amazon's example)")

SHOPIFY = (
    "Products, May\r\n\r\nHandle,Title,Body (HTML),Variant Price\r\n"
    'hat,Wool hat,"<p>Warm</p>\n<p>Café red</p>",20.00\r\nhat,,,22.00\r\n"cap","Cap",,"9.50"'
)
AMAZON = (
    "TemplateType=fptcustom\nSeller SKU\tProduct Name\tBullet Point\tBullet Point\tBullet Point\n"
    'item_sku\titem_name\tbullet_point1\tbullet_point2\tbullet_point3\nB1\tPan 12"\tIron\t\tHeavy\nB2\tPot\n'
)


@pytest.fixture
def resaved(tmp_path):
    def run(content, changes, name="shop.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        resave(tmp_path / name, changes, tmp_path / "out" / name, **options)
        written = (tmp_path / "out" / name).read_bytes()
        return written if isinstance(content, bytes) else written.decode()

    return run


@pytest.mark.parametrize(
    ("bom", "codec"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "cp1252")],
)
def test_shopify_keeps_every_other_byte(resaved, bom, codec):
    changes = {"cap": {"title": "Béret", "description": "A\nB"}, "hat": {"title": 'Hat, 12"'}}
    wanted = SHOPIFY.replace("Wool hat", '"Hat, 12"""').replace('"Cap",', '"Béret","A\nB"')
    assert resaved((bom + SHOPIFY).encode(codec), changes) == (bom + wanted).encode(codec)


def test_woocommerce_keeps_its_escaped_line_breaks(resaved):
    export = (Path(__file__).parent / "data/cases/woocommerce.csv").read_bytes()
    written = resaved(export, {"11": {"features": "Quick\nQuiet"}, "13": {"title": "Pan"}})
    assert written == export.replace(b"Quick kettle", rb"Quick\nQuiet").replace(b"Norvik Frying Pan 28 cm", b"Pan")


def test_amazon_fills_its_numbered_columns_in_order(resaved, tmp_path):
    written = resaved(AMAZON, {"B1": {"title": '12" pan', "features": "Heavy\nIron"}, "B2": {"features": "A\nB"}})
    assert written == AMAZON.replace('Pan 12"\tIron\t\tHeavy', '12" pan\tHeavy\tIron\t').replace("Pot", "Pot\tA\tB")
    assert [room(row) for row in listing_rows(tmp_path / "shop.csv")] == [3, 3]


@pytest.mark.parametrize(("heading", "lines"), [("features", None), ("bullet_point1", 1), ("colour", None)])
def test_room(tmp_path, heading, lines):
    (tmp_path / "a.csv").write_text(f"id,title,{heading}\n1,Hat,Red\n")
    assert [room(row) for row in listing_rows(tmp_path / "a.csv")] == [lines]


@pytest.mark.parametrize(
    ("old", "new"),
    [('["a", "b"]', '["é", "c"]'), ('["a","b"]', '["é","c"]'), ("['a', 'b']", "['é', 'c']"), ('"a\r\nb"', '"é\r\nc"')],
)
def test_a_cell_is_written_as_the_file_writes_such_cells(resaved, old, new):
    changes = {id: {"features": "é\nc"} for id in "12"}
    written = resaved(f"id\ttitle\tfeatures\n1\tHat\t{old}\n2\tCap\t\n", changes)
    assert written == f"id\ttitle\tfeatures\n1\tHat\t{new}\n2\tCap\t{new}\n"


def test_a_character_with_two_spellings_keeps_its_own(resaved):
    export = b"id,title\n1,\xfa\x5c\n2,Cap\n"
    assert resaved(export, {"2": {"title": "Hat"}}, encoding="cp932") == export.replace(b"Cap", b"Hat")


@pytest.mark.parametrize(
    ("content", "changes", "name", "message"),
    [
        (AMAZON, {"B1": {"features": "a\nb\nc\nd"}}, "a.txt", "row 4: 4 features do not fit in 3"),
        (SHOPIFY.encode("cp1252"), {"cap": {"title": "帽"}}, "a.csv", "row 6: .*has no '帽'"),
        (SHOPIFY, {"cap": {"features": "Red"}}, "a.csv", "row 6: there is no features column"),
        (SHOPIFY, {"mug": {"title": "Mug"}}, "a.csv", "no listing 'mug'"),
        ("", {}, "a.parquet", "Export it as one of"),
    ],
)
def test_a_refusal_writes_nothing(resaved, tmp_path, content, changes, name, message):
    with pytest.raises(ShelflabError, match=message):
        resaved(content, changes, name)
    assert not (tmp_path / "out" / name).exists()


def test_json_keeps_its_shape(resaved):
    first, second = '{"id":1,"title":"Hat","price":9.50}\r\n', '{"id": 2, "title": "Cap", "features": ["a"]}\r\n'
    written = resaved(first + second, {"2": {"features": "é\nc"}}, "a.jsonl")
    assert written == first + second.replace('"a"', '"é", "c"')
    wrapped = json.dumps({"count": 1, "products": [{"id": 1, "Name": "Hat", "tags": {"a": 1.5}}]}, indent=4) + "\n"
    assert resaved(wrapped, {"1": {"title": "Cap"}}, "a.json") == wrapped.replace("Hat", "Cap")


def test_a_workbook_keeps_its_other_parts_and_gains_no_formula(resaved):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes", "=1+1"])
    page = book.create_sheet("Products")
    for row in [["Stock"], [], ["sku", "title", "bullet1", "bullet2", "total"], [7, "Hat", "Red", None, "=2*3"]]:
        page.append(row)
    page["B4"].font = Font(bold=True)
    book.save(file)
    written = io.BytesIO(resaved(file.getvalue(), {"7": {"title": "=A1 & <b>", "features": "Red\nWarm"}}, "a.xlsx"))
    row = openpyxl.load_workbook(written)["Products"][4]
    assert [cell.value for cell in row] == [7, "=A1 & <b>", "Red", "Warm", "=2*3"]
    assert row[1].data_type == "s" and row[1].font.bold
    old, new = zipfile.ZipFile(file), zipfile.ZipFile(written)
    assert [name for name in old.namelist() if old.read(name) != new.read(name)] == ["xl/worksheets/sheet2.xml"]


TEXT = st.text('ab é水,;|"\r\n', max_size=8)


@given(
    st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gbk"]),
)
def test_no_change_gives_the_same_bytes_and_so_does_undoing_one(tmp_path_factory, texts, mark, end, quoting, encoding):
    folder = tmp_path_factory.mktemp("resave")
    shop, out = folder / "shop.csv", folder / "out.csv"
    with shop.open("w", encoding=encoding, newline="") as file:
        rows = [(n, f"Hat{n}", *(text.replace("\r", "\r\n") for text in pair)) for n, pair in enumerate(texts)]
        writer = csv.writer(file, delimiter=mark, lineterminator=end, quoting=quoting)
        writer.writerows([("id", "title", "description", "note"), *rows])
    same = {
        row.text("id"): {name: cells.typed(row.values[name]) for name in ("title", "description")}
        for row in listing_rows(shop, encoding=encoding)
    }
    for changes in ({}, same):
        resave(shop, changes, out, encoding=encoding)
        assert out.read_bytes() == shop.read_bytes()
    resave(shop, {id: {"title": "水"} for id in same}, out, encoding=encoding)
    assert {listing.title for listing in read_listings(out, encoding=encoding)} == {"水"}
    resave(out, same, out, encoding=encoding)
    assert out.read_bytes() == shop.read_bytes()
