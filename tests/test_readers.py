import csv
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab import Listing, Query, read_listings, read_queries
from shelflab.data import cells, public, sheets
from shelflab.data.readers import read_labels
from shelflab.errors import ShelflabError

ROWS = [
    {
        "id": "00123",
        "title": "Café mug, 12 oz",
        "features": "Big\nBlue",
        "description": "2024-01-01",
        "price": 9.5,
    },
    {"id": "1e5", "title": "null", "features": "", "description": 'A 12" ruler; “steel”', "price": None},
]
LISTINGS = [
    Listing("00123", "Café mug, 12 oz", ["Big", "Blue"], "2024-01-01", 9.5),
    Listing("1e5", "null", [], 'A 12" ruler; “steel”'),
]
WRITERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "bom.CSV": lambda frame, path: frame.to_csv(path, index=False, encoding="utf-8-sig"),
    "excel.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "quoted.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", quoting=csv.QUOTE_ALL),
    "unicode.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "tabs.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "offset.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "wrapped.json": lambda frame, path: path.write_text(json.dumps({"products": ROWS})),
    "lines.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "table [1].parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="export.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_keeps_values_as_typed(tmp_path, name):
    WRITERS[name](pd.DataFrame(ROWS), tmp_path / name)
    assert read_listings(tmp_path / name) == LISTINGS


def test_frames_and_datasets():
    import datasets

    assert read_listings(pd.DataFrame(ROWS).set_index("id")) == LISTINGS
    assert read_listings(datasets.Dataset.from_list(ROWS)) == LISTINGS
    frame = pd.DataFrame({"query": ["a", "b"], "listing_id": [7, None]})
    assert [query.listing_id for query in read_queries(frame)] == ["7", None]


def test_the_sample_reads_as_its_own_loader_reads_it():
    listings, queries = public.files("sample")
    assert read_listings(listings) == list(public.sample().listings.values())
    assert [query.text for query in read_queries(queries)] == [q.text for q in public.sample().queries]


def test_shopify_export(saved):
    export = saved(
        "Handle,Title,Body (HTML),Vendor,Type,Variant SKU,Variant Price,Image Src\n"
        "hat,Wool hat,<p>Warm &amp; soft</p><ul><li>Red</li></ul>,Nord,Hats,H-1,20.00,a.jpg\n"
        "hat,,,,,H-2,22.00,b.jpg\n"
    )
    assert read_listings(export) == [
        Listing("hat", "Wool hat", [], "Warm & soft\nRed", 20.0, "Nord", "Hats", image="a.jpg")
    ]


@pytest.mark.parametrize(
    "header",
    [
        "item_sku,item_name,bullet_point1,bullet_point2,bullet_point3",
        "SKU,Item Name,Bullet Point,Bullet Point,Bullet Point",
        "TemplateType=fptcustom\nSeller SKU,Product Name,Key Product Features,Key Product Features,"
        "Key Product Features\n"
        "item_sku,item_name,bullet_point#1.value,bullet_point#2.value,bullet_point#3.value",
    ],
)
def test_amazon_bullet_points(saved, header):
    assert read_listings(saved(f"{header}\nB1,Hat,Warm,,Red\n")) == [Listing("B1", "Hat", ["Warm", "Red"])]


def test_title_above_the_header_empty_rows_and_a_mapping(saved):
    export = saved("Sortiment, Mai\n\nNr;Artikel;Title;Preis\n;;;\n007;Hut;Herr;12,50 €\n\n")
    columns = {"id": "Nr", "title": "artikel", "price": "Preis"}
    assert read_listings(export, columns) == [Listing("007", "Hut", price=12.5)]
    with pytest.raises(ShelflabError, match="Cannot map a column to 'Nr'"):
        read_listings(export, {"Nr": "id"})
    with pytest.raises(ShelflabError, match="no price column"):
        read_listings(export, columns | {"price": "Cost"})


def test_excel_sheets_and_padded_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    page = book.create_sheet()
    page.append(["SKU", "Name", "Bullets"])
    page.append([123, "Hat", "['Warm', 'Red']"])
    page["A2"].number_format = "00000"
    book.save(tmp_path / "book.xlsx")
    assert read_listings(tmp_path / "book.xlsx") == [Listing("00123", "Hat", ["Warm", "Red"])]


def test_queries_stay_as_typed(saved):
    queries = read_queries(saved('Queries\nquery\nnull\nN/A\n007\nmug, big; blue\n"a, b"\ncafe\u0301\xa0mug\n'))
    assert [query.text for query in queries] == ["null", "N/A", "007", "mug, big; blue", "a, b", "café mug"]
    named = read_queries(saved("Search Term,SKU,Segment\nhat,00123,head\ncap,,\n"))
    assert named == [Query("hat", "head", "00123"), Query("cap")]


def test_letter_case_does_not_split_a_segment_or_a_language(saved):
    queries = read_queries(saved("query,segment,language\nhat,Tail,ITALIAN\ncap,tail,italian\nmug,TAIL,Italian\n"))
    assert {(query.segment, query.language) for query in queries} == {("tail", "Italian")}


def test_a_language_code_means_the_same_as_its_name(saved):
    queries = read_queries(saved("query,locale\nhat,en_US\ncap,EN\nmug,it-CH\ncup,Italian\npan,\npot,elvish\n"))
    assert [query.language for query in queries] == ["English", "English", "Italian", "Italian", "", "Elvish"]


@pytest.mark.parametrize(
    ("labels", "gains"),
    [
        ("E s Complement irrelevant", [1, 0.1, 0.01, 0]),
        ("100 10 1 0", [1, 0.1, 0.01, 0]),
        ("4 2 1 0", [1, 0.5, 0.25, 0]),
        ("0.5 1e-2 0.125 0", [0.5, 0.01, 0.125, 0]),
    ],
)
def test_labels(labels, gains):
    frame = pd.DataFrame({"query": "hat", "product_id": list("abcd"), "esci_label": labels.split()})
    assert read_labels(frame) == {"hat": dict(zip("abcd", gains, strict=True))}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$1,299.00", 1299), ("12,50 €", 12.5), ("1.299,00 €", 1299), ("1.299 €", 1299), ("$1,299", 1299),
        ("1\xa0299,5 kr", 1299.5), ("CHF 1'299.-", 1299), ("Rs.1,29,999", 129999), ("$.99", 0.99),
        ("1.25E+01", 12.5), ("１２．５", 12.5), (1.299, 1.299), ("N/A", None), ("#DIV/0!", None),
    ],
)  # fmt: skip
def test_prices(written, value):
    assert cells.price(written) == value


@given(st.integers(0, 10**10), st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from(["${}", "{} €"]))
def test_any_price_with_cents_reads_back(cents, marks, pattern):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert cells.price(pattern.format(written)) == cents / 100


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_titles_survive_csv(tmp_path_factory, titles, delimiter):
    path = tmp_path_factory.mktemp("csv") / "titles.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "title"), *enumerate(titles)])
    assert [listing.title for listing in read_listings(path)] == [cells.text(title) for title in titles]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty. Export"),
        ("a.csv", "\n,,\n", "is empty|no id column"),
        ("a.csv", "id,title\n", "empty below its header"),
        (
            "a.csv",
            "Export\nid,colour\n1,red\n",
            "row 2: no title column among 'id', 'colour'.*--column title=",
        ),
        ("a.csv", "id,title\n1,Hat\n\n1,Cap\n", "row 4: duplicate id '1', first used in row 2. Give"),
        ("a.csv", "id,title\n1,Hat\n2,\n", "row 3: the title is empty. Fill"),
        ("a.csv", "id,title\n1,Hat, red\n", "row 2: there are more cells than headings"),
        ("a.csv", 'id,title\n1,"Hat\n2,Cap\n', "row 2: .*Put quotes"),
        ("a.csv", "id,title,title\n1,Hat,Cap\n", "row 1: .*could each be the title"),
        ("a.csv", "id,title,price\n1,Hat,1.299\n", "row 2: .*thousands or decimals"),
        ("a.csv", "id,title,price\n1,Hat,10-20\n", "row 2: .*one number"),
        ("a.csv", "id,title,price\n1,Hat,-$5\n", "row 2: .*not negative"),
        ("a.jsonl", '{"id": 1, "title": "Hat"}\n{"id": 2,\n', "line 3: .*Mend"),
        ("a.json", '[{"id": 1, "title": "Hat"}, 1]', "row 2: this is no record"),
        ("a.xlsx", "id,title", "cannot be read as .xlsx"),
        ("a.parquet", "id,title", "cannot be read as .parquet"),
        ("a.pdf", "id,title", "Save it as one of"),
    ],
)
def test_a_fault_names_the_file_the_row_and_the_fix(saved, name, content, message):
    with pytest.raises(ShelflabError, match=f"{name}.*({message})"):
        read_listings(saved(content, name))


def test_conflicting_labels_are_refused(saved):
    with pytest.raises(ShelflabError, match="row 3: 'a' already has another label"):
        read_labels(saved("query,id,label\nhat,a,E\nhat,a,I\n"))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(ShelflabError, match="past the limit of 500 MB"):
        read_listings(tmp_path / "huge.csv")


@pytest.mark.parametrize("cell", [json.dumps(["It's", "😀"]), str(["It's", "😀"]), "[\"It's\"\n '😀']"])
def test_a_list_saved_in_one_cell(cell):
    assert cells.lines(cell) == ["It's", "😀"]
    assert cells.lines("[New] 'Soft'") == ["[New] 'Soft'"]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("keyword\nmug\ncup\nquery\nbook\n", ["mug", "cup", "query", "book"]),
        ("keyword\ntext, large\nmug\n", ["text, large", "mug"]),
        ("keyword,note\nmug,a\nquery,segment\nbook,b\n", ["mug", "query", "book"]),
        ("keyword,clicks\nquery\nmug,3\n", ["query", "mug"]),
        ("Keywords\nMay\n\nquery,clicks\nmug,3\n", ["mug"]),
        ('query\n"red shoes" women\n"big mug\nruler 12"\n', ['"red shoes" women', '"big mug', 'ruler 12"']),
    ],
)
def test_no_query_is_lost_to_a_heading_or_a_quote(saved, content, texts):
    assert [query.text for query in read_queries(saved(content))] == texts


def test_stray_quotes_between_tabs_are_text(saved):
    rows = ['1\tMug\t"Big one', '2\tPan\tsize 12"', '3\t"Best Dad" mug\t"a ""b"""', '4\tCup\t"Tall\n\t\tBlue"']
    listings = read_listings(saved("\n".join(["id\ttitle\tdescription", *rows]), "a.tsv"))
    assert [listing.title for listing in listings] == ["Mug", "Pan", '"Best Dad" mug', "Cup"]
    assert [listing.description for listing in listings] == ['"Big one', 'size 12"', 'a "b"', "Tall\n\t\tBlue"]


def test_an_entity_makes_no_tags_and_half_an_emoji_is_replaced(saved):
    row = {"id": 1, "title": "Cup \ud83d", "description": "Fits sizes <S to XL> and a<b. Salt &amp; pepper"}
    assert read_listings(saved(json.dumps(row), "a.jsonl")) == [
        Listing("1", "Cup \ufffd", description="Fits sizes <S to XL> and a<b. Salt & pepper")
    ]
