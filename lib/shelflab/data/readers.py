"""Read a user's own listings, queries and human labels."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from babel import Locale

from shelflab.data import cells
from shelflab.data.columns import Columns, Layout, Row, key, read_rows
from shelflab.data.markup import plain_text, unescaped
from shelflab.data.sheets import Source
from shelflab.types import Listing, Query


def _layout(required: list[str], **headings: str) -> Layout:
    return Layout({name: [name, *others.split()] for name, others in headings.items()}, required)


IDS = "item_sku seller_sku contribution_sku listing_id handle url_handle product_id item_id sku asin asin1 doc_id"
QUERY = "queries search_query search_term search_terms customer_search_term top_queries keyword keywords text"
LISTINGS = _layout(
    ["id", "title"],
    id=f"{IDS} item_number article_number variant_sku",
    title="product_title item_name product_name listing_title item_title name product",
    description="product_description body_html body item_description long_description description_html desc text "
    "short_description",
    features="feature bullet_points bullet_point product_bullet_point bullets bullet key_product_features "
    "key_features product_features highlights short_description",
    price="variant_price standard_price your_price regular_price unit_price list_price sale_price",
    brand="brand_name product_brand vendor manufacturer",
    category="product_category categories main_category product_type type",
    rating="average_rating stars star_rating",
    rating_count="rating_number review_count reviews_count number_of_reviews",
    reviews="review review_text",
    shipping="delivery",
    sponsored="is_sponsored",
    image="image_url image_src main_image_url product_image_url image_link",
    type="",
    status="listing_status post_status state",
    published="is_published published_on_online_store active is_active enabled",
)
QUERIES = _layout(["query"], query=QUERY, listing_id=IDS, segment="", language="lang locale", query_id="qid id")
LABELS = _layout(
    ["query", "listing_id", "label"],
    query=f"{QUERY} query_id qid",
    listing_id=f"{IDS} corpus_id id",
    label="esci_label gain relevance judgment judgement grade rating score",
)
ESCI_GAINS = {"exact": 1.0, "substitute": 0.1, "complement": 0.01, "irrelevant": 0.0}
NOT_LIVE = {"draft", "archived", "private", "pending", "trash", "inactive", "disabled", "expired", "unpublished"}
NOT_LIVE |= {"incomplete", "false", "no", "0", "-1"}  # WooCommerce's Published is 0 if private and -1 for a draft


def read_listings(source: Source, columns: Columns | None = None, encoding: str | None = None) -> list[Listing]:
    """The listings of a file, a data frame or a `datasets.Dataset`, with HTML as plain text.

    `columns` maps our names to headings that are not among the usual ones: `{"title": "Artikel"}`.
    """
    return [listing_of(row) for row in listing_rows(source, columns, encoding)]


def listing_rows(source: Source, columns: Columns | None = None, encoding: str | None = None) -> Iterator[Row]:
    """One row for each product. A later row with its id and no title is a variant, as in Shopify's export."""
    first: dict[str, int] = {}
    titles: Counter[str] = Counter()
    for row in read_rows(source, LISTINGS, columns, encoding):
        heading = key(next(iter(row.places["id"].values())), bare=True)
        if (row.text("type") or row.text("category")).split(",")[0] == "variation":  # WooCommerce's variants
            continue
        if not first and row.text("id") == "ABC123" and heading in ("contributionsku", "itemsku"):
            warnings.warn(f"{row.source}, row {row.number} is Amazon's example, and was skipped.", stacklevel=1)
            continue
        if heading == "sku" and not row.text("id"):  # Etsy's download has no other id
            titles[title := row.required("title", _title)] += 1
            row = replace(row, values={**row.values, "id": title + f" ({titles[title]})" * (titles[title] > 1)})
        if first.setdefault(listing_id := row.required("id"), row.number) == row.number:
            yield row
        elif row.text("title"):
            row.fail(f"duplicate id {listing_id!r}, first used in row {first[listing_id]}. Give each its own id.")
    if not first:
        row.fail("this file holds only variants or an example. Export the products themselves.")


def is_live(row: Row) -> bool:
    """False if the row says that shoppers cannot see the product."""
    return not NOT_LIVE & {word.lower() for name in ("status", "published") for word in row.read(name, cells.lines)}


def _title(cell: Any) -> str:
    return unescaped(cells.text(cell))


def _features(cell: Any) -> list[str]:
    """A cell's features as plain text. List items are parsed one by one, other cells whole, as tags may span lines."""
    items = [cells.text(cell)] if isinstance(cell, str) and cell == cells.unpacked(cell) else cells.lines(cell)
    return [line.strip() for item in items for line in plain_text(item).splitlines() if line.strip()]


def listing_of(row: Row) -> Listing:
    return Listing(
        id=row.required("id"),
        title=row.required("title", _title),
        features=row.read("features", _features),
        description=row.read("description", lambda cell: plain_text(cells.text(cell))),
        price=row.read("price", cells.price),
        brand=row.text("brand"),
        category=" > ".join(row.read("category", cells.lines)),
        rating=row.read("rating", cells.rating),
        rating_count=row.read("rating_count", cells.count),
        reviews=row.read("reviews", cells.lines),
        shipping=row.text("shipping"),
        sponsored=row.read("sponsored", cells.flag),
        image=row.text("image").partition("\n")[0],
    )


def read_queries(source: Source, columns: Columns | None = None, encoding: str | None = None) -> list[Query]:
    """The queries of a table with a `query` column, and perhaps `listing_id`, `segment` and `language`."""
    return [query_of(row) for row in read_rows(source, QUERIES, columns, encoding)]


def query_of(row: Row) -> Query:
    text, language = row.required("query", cells.phrase), row.text("language")
    code = language.lower().replace("_", "-").partition("-")[0]
    language = Locale("en").languages.get(code, language.title())
    return Query(text, row.text("segment").casefold(), row.text("listing_id") or None, language)


def read_labels(
    source: Source, columns: Columns | None = None, encoding: str | None = None, queries: Source | None = None
) -> dict[str, dict[str, float]]:
    """Human labels, ESCI's or numbers, as `labels[query][listing id] = gain` in [0, 1].

    TREC's and BEIR's qrels name a query by its id. `queries` is the table that gives each id its text.
    """
    rows, texts = list(read_rows(source, LABELS, columns, encoding)), {}
    if queries is not None and key(list(rows[0].places["query"].values())) in ("queryid", "qid"):
        texts = {row.text("query_id"): query_of(row).text for row in read_rows(queries, QUERIES, None, encoding)}
        if not any(row.text("query") in texts for row in rows):
            rows[0].fail("no query has this id. Give the queries a query_id column.")
    grades = [row.read("label", _grade) for row in rows]
    top = max([1.0, *(grade for grade in grades if not isinstance(grade, str))])
    bottom = -1.0 if top == 1 and -1 in grades else 0.0  # on other scales, a negative label is TREC's mark for junk
    labels: dict[str, dict[str, float]] = {}
    for row, grade in zip(rows, grades, strict=True):
        gain = ESCI_GAINS[grade] if isinstance(grade, str) else max(0.0, grade - bottom) / (top - bottom)
        query, listing_id = row.required("query", cells.phrase), row.required("listing_id")
        query = texts.get(query, query)
        if labels.setdefault(query, {}).setdefault(listing_id, gain) != gain:
            row.fail(f"{listing_id!r} already has another label for {query!r}. Keep one of the two rows.")
    return labels


def _grade(cell: Any) -> str | float:
    written = cells.text(cell).lower()
    for word in ESCI_GAINS:
        if written in (word, word[0]):
            return word
    if (number := cells.number(written.lstrip("-−"))) is None:
        raise ValueError(f"Write a number, or one of {', '.join(ESCI_GAINS)}, or its first letter.")
    return -number if written[0] in "-−" else number
