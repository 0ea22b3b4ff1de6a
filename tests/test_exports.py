"""Files as shops, spreadsheets and search benchmarks save them."""

import json
import warnings
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from shelflab import Listing, read_labels, read_listings, read_queries
from shelflab.data import cells
from shelflab.data.markup import plain_text
from shelflab.data.readers import is_live, listing_rows
from shelflab.errors import ShelflabError
from shelflab.study.optagent import correlation

CASES = Path(__file__).parent / "data/cases"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="export.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("cp1250", "Żółty kubek ze stali, pojemność"), ("cp1251", "Кружка стальная"), ("cp1252", "Crème brûlée"),
        ("cp1252", "Men’s hat"), ("cp1257", "Žalias puodelis, dėžė"), ("gbk", "不锈钢保温杯"), ("big5", "不鏽鋼保溫杯"),
        ("cp949", "스테인리스 텀블러"), ("shift_jis", "ステンレス水筒"), ("utf-16", "Café"),
    ],
)  # fmt: skip
def test_excels_encodings_are_read_and_named(saved, encoding, title):
    with pytest.warns(UserWarning, match=r"export.csv was read as \S+\. If"):
        assert read_listings(saved(f"id;title\r\n1;{title}\r\n".encode(encoding))) == [Listing("1", title)]


def test_utf8_and_a_named_encoding_need_no_warning(saved):
    table = "id,title,query,label\n1,Çay şişe,Çay şişe,1\n"
    with warnings.catch_warnings(action="error"):
        assert read_listings(saved("id,title\n1,Hat\n")) and read_listings(saved(table))
        path = saved(table.encode("cp1254"))
        assert read_listings(path, encoding="cp1254")[0].title == "Çay şişe"
        assert read_queries(path, encoding="cp1254")[0].text == "Çay şişe"
        assert read_labels(path, encoding="cp1254") == {"Çay şişe": {"1": 1}}
        assert read_listings(saved(b"id,title\n1,Pi\xf1ata\n", "b.csv"), encoding="cp1252")[0].title == "Piñata"
    with pytest.raises(ShelflabError, match=r"row 2: .* is not utf-8"):
        read_listings(path, encoding="utf-8")
    with pytest.raises(ShelflabError, match="no encoding 'turkish'"):
        read_listings(path, encoding="turkish")


@pytest.mark.parametrize("good", ['id,title\n1,"Café\nmug"\n', "\ufeffid,title\n1,Mug\n", "id,title\n1,水筒\n"])
@pytest.mark.parametrize("bad", [b"2,Hat\xff\n", "2,Crème brûlée\n".encode("cp1252")])
def test_utf8_with_a_foreign_byte_is_refused_with_the_row(saved, good, bad):
    with pytest.raises(ShelflabError, match=r"row 3: the character after .* is not utf-8"):
        read_listings(saved(good.encode() + bad + b"3,Cap\n"))


def test_etsy_names_a_listing_without_a_sku_by_its_title(saved):
    rows = "Men&#39;s hat,Warm,9.00,USD,\nMug,Red,5,USD,M-1\nMen&#39;s hat,Thin,8.00,USD,\n"
    assert read_listings(saved("TITLE,DESCRIPTION,PRICE,CURRENCY_CODE,SKU\n" + rows)) == [
        Listing("Men's hat", "Men's hat", [], "Warm", 9),
        Listing("M-1", "Mug", [], "Red", 5),
        Listing("Men's hat (2)", "Men's hat", [], "Thin", 8),
    ]


def test_woocommerce(saved):
    variation = b'14,"variation, virtual",PN-2,Pan - Red,1,0,,,,35.00,,,PN-1\n'
    kettle, mug, pan = read_listings(saved((CASES / "woocommerce.csv").read_bytes() + variation))
    assert kettle.features == ("Quick kettle",)
    assert mug.description == "Fits most cup holders\nLeakproof lid for commuting\nDouble wall steel keeps tea hot."
    assert pan.description == "A pan for daily use.\nNot suitable for induction hobs.\nOven safe handle."
    short_only = saved("ID,Type,Name,Short description\n1,variable,Hat,Warm\n2,variation,Hat - Red,\n")
    assert read_listings(short_only) == [Listing("1", "Hat", [], "Warm", category="variable")]
    assert set(next(listing_rows(short_only)).values) == {"id", "title", "description", "category"}


@pytest.mark.parametrize(
    ("headings", "row", "live"),
    [
        ("Published,Status", "TRUE,active", True), ("Published,Status", "true,draft", False),
        ("Published,Status", "FALSE,active", False), ("Status", "Archived", False), ("status", "Inactive", False),
        ("Published", "1", True), ("Published", "0", False), ("Published", "-1", False), ("Published", "", True),
        ("post_status", "private", False), ("Published", "1999", True), ("colour", "no", True),
    ],
)  # fmt: skip
def test_drafts_are_not_live(saved, headings, row, live):
    assert is_live(next(listing_rows(saved(f"id,title,{headings}\n1,Hat,{row}\n")))) is live


def test_amazon_reports(saved):
    template = (
        "settings=feedType\nSKU\tProduct Id\tItem Name\n"
        "contribution_sku#1.value\tamzn1.volt.ca.product_id_value\titem_name[language_tag=en_US]#1.value\n"
        "ABC123\t714532191586\tBlue Sneakers\nH-1\t012345678905\tHat\n"
    )
    with pytest.warns(UserWarning, match="row 4 is Amazon's example"):
        assert read_listings(saved(template, "a.txt")) == [Listing("H-1", "Hat")]
    assert read_listings(saved("item-name\tlisting-id\tseller-sku\nHat\t0423X\tH-1\n")) == [Listing("H-1", "Hat")]
    assert read_listings(saved("sku,title\nABC123,Hat\n")) == [Listing("ABC123", "Hat")]


@pytest.mark.parametrize("qrels", ["query-id\tcorpus-id\tscore\nq1\td1\t2\nq1\td2\t0\n", "q1 0 d1 2\nq1 Q0\td2  -2\n"])
def test_beir_and_trec(saved, qrels):
    corpus = saved('{"_id": "d1", "title": "Hat", "text": "Warm"}\n', "corpus.jsonl")
    assert read_listings(corpus) == [Listing("d1", "Hat", [], "Warm")]
    queries, labels = saved('{"_id": "q1", "text": "wool hat"}\n', "queries.jsonl"), saved(qrels, "qrels.txt")
    assert read_labels(labels) == {"q1": {"d1": 1, "d2": 0}}
    assert read_labels(labels, queries=queries) == {"wool hat": {"d1": 1, "d2": 0}}
    with pytest.raises(ShelflabError, match="no query has this id"):
        read_labels(labels, queries=saved("query\nwool hat\n"))


@pytest.mark.filterwarnings("ignore:.*every line was read")
@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Search term,Clicks\nmug,3\nTotal: Search terms,3\nTotal: Account,9\n", ["mug"]),
        ("Search term,Clicks\nTotal: recall,1\nmug,3\nTotal,4\n", ["Total: recall", "mug"]),
        ("query\nmug\ntotal\n", ["mug", "total"]),
        ("```csv\nquery\nmug\n```\n", ["mug"]),
        ("mug\ncup\nkeyword\nbook, red\n", ["mug", "cup", "keyword", "book, red"]),
        ("Report for May\n\nkeyword\nmug\n", ["mug"]),
        ("# Exported: 2022-10-08\n# Rows: 1\nquery\nmug\n", ["mug"]),
        ("Report for May\nquery\nmug\n", ["mug"]),
    ],
)
def test_every_query_is_kept_and_nothing_else(saved, content, texts):
    assert [query.text for query in read_queries(saved(content))] == texts


def test_only_a_single_column_may_lack_a_header(saved):
    with pytest.warns(UserWarning, match="every line was read as a query"):
        read_queries(saved("mug\ncup\n"))
    with pytest.raises(ShelflabError, match="no query column"):
        read_queries(saved("Begriff,Klicks\nmug,3\n"))
    with pytest.raises(ShelflabError, match="no query column"):
        read_queries(saved("mug\ncup\n"), {"query": "Term"})


def test_a_row_that_reads_like_headings_is_data(saved):
    export = saved("id,title,features,description\n1,Product,Feature 1,Description\n2,Hat,,\n")
    assert read_listings(export) == [Listing("1", "Product", ["Feature 1"], "Description"), Listing("2", "Hat")]


def test_cents_and_pence(saved):
    assert [cells.price(cell) for cell in ["99¢", "50p", "5 cents each", "5 C$", "50 Kč"]] == [0.99, 0.5, 0.05, 5, 50]
    for unclear in [".99¢", "£1.50p", "1.2M", "3万円"]:
        with pytest.raises(ShelflabError, match=r"row 2: cannot read .* as the price"):
            read_listings(saved(f"id,title,price\n1,Hat,{unclear}\n"))


def test_a_formula_needs_a_stored_value_only_where_it_is_read(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["id", "title", "price", "margin"])
    book.active.append([1, "Hat", "=2*3", "=1+1"])
    book.save(path)
    with pytest.raises(ShelflabError, match="row 2: the formula in C2 has no stored value"):
        read_listings(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"2*3</f><v />", b"2*3</f><v>6</v>"))
    assert read_listings(tmp_path / "b.xlsx") == [Listing("1", "Hat", price=6)]


@pytest.mark.parametrize("scale", [(0, 1, 2), (-1, 0, 1), ("-1", "0", "+1"), ("I", "S", "E")])
def test_a_perfect_judge_agrees_perfectly(scale):
    labels = read_labels(pd.DataFrame({"query": "hat", "id": list("abc"), "label": scale}))
    pairs = pd.DataFrame({"query": list("xyz"), "gain": list(labels["hat"].values()), "judge": [-1, 0, 1]})
    assert correlation(pairs, "judge", "pair").mean == pytest.approx(1)


def test_the_markup_cases():
    assert {listing.id: listing.description for listing in read_listings(CASES / "markup.csv")} == {
        "fraction": "A plain shelf.\nThe board is 1 1/2 inches thick.",
        "struck": "A plain lamp.",
        "lists": "Included:\nFlysheet\nNot included:\nGroundsheet and footprint mat",
        "shortcodes": "A kettle for small kitchens. The gooseneck spout pours slowly for coffee.",
        "headings": "About\nA mild bar with pink clay.\nDirections\nLather on the face or body\nIngredients\n"
        "Olive oil and clay",
        "wrapped": "Our light cedar oil softens coarse hair and calms the skin beneath it.",
    }


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("10<sup>3</sup> m<sup>2</sup> of H<sub>2</sub>O", "10³ m² of H2O"),
        ('<p>Now <span style="text-decoration: line-through">$9 <b>each</b></span>$5</p>', "Now $5"),
        ('<p style="display: none">Old<p>New</p><script>a<b</script><!-- <p>Old</p> -->Also', "New\nAlso"),
        ('<style>p {}</style><img alt="a > b" src=a.jpg>Fits <3 kg<br/>Dry', "Fits <3 kg\nDry"),
        ("Not\nfor ovens<br>\nRed", "Not for ovens\nRed"),
        ("<b>Red</b>\nWarm", "Red\nWarm"),
        ("<table><tr><td>Size</td><td>L</td></tr><tr><td>Fit</td></tr></table>", "Size L\nFit"),
        ('[new] Not [b]hot[/b] [gallery ids="1,2"]', "[new] Not hot"),
        ("[tab]Red[/tab][tab]Blue[/tab]", "Red\nBlue"),
        (r"One\nin C:\\new", "One\nin C:\\new"),
        ("R&D; &notes; &amp; more", "R&D; &notes; & more"),
    ],
)
def test_a_description_reads_as_a_shopper_sees_it(markup, shown):
    assert plain_text(markup) == shown


def test_long_descriptions_are_read_up_to_the_limits():
    def description(markup):
        return read_listings(pd.DataFrame({"id": [1], "title": "Hat", "description": markup}))[0].description

    assert description("a<br>" * 20_000) == description("<li>a" * 20_000) == "\n".join("a" * 20_000)
    assert description("<b>" * 500 + "a</b>") == "a" and len(description("a" * 1_000_000)) == 1_000_000
    with pytest.raises(ShelflabError, match=r"row 1: .*nested more than 500 deep"):
        description("<b>" * 501 + "a</b>")
    with pytest.raises(ShelflabError, match="row 1: the description is past the limit of 1,000,000"):
        description("a" * 1_000_001)


@pytest.mark.parametrize("depth", [100, 500, 100_000])
def test_deep_json_is_refused_in_one_line(saved, depth):
    def nested(depth):
        deep = '{"id": 2, "title": "Cap", "features": ' + "[" * depth + '"a"' + "]" * depth + "}"
        return saved(json.dumps({"id": 1, "title": "Hat"}) + "\n" + deep, "a.jsonl")

    assert read_listings(nested(99))[1].features == ("a",)
    with pytest.raises(ShelflabError, match=r"a\.jsonl, line 2: the JSON is nested over 100 deep"):
        read_listings(nested(depth))
