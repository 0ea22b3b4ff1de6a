"""The bundled sample and the public data sets."""

import gzip
import json
import os
import re
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pooch
from huggingface_hub import hf_hub_download

from shelflab.data import cells
from shelflab.data.markup import plain_text
from shelflab.errors import ShelflabError
from shelflab.models.cache import HOME, digest
from shelflab.text import NEGATIONS, words
from shelflab.types import FIELDS, Dataset, Listing, Query, Slate

SAMPLE = Path(__file__).parent / "sample"
EGEO = "psbagga17/E-GEO"
EGEO_FILES = {
    "train": ("train1000_val500.json", "train_selected_products.json"),
    "test": ("test_data.json", "test_selected_products.json"),
}
_REC_R1 = "linjc16/Rec-R1/4f3ac37126ded2229bb24593b370bf5d57f5b7c4/data/esci"
# Each file's folder on GitHub, at a pinned commit, and its SHA-256.
SOURCES = {
    "esci/ubi_ecommerce_products.json.gz": (
        "opensearch-project/dashboards-search-relevance/15bc1794b638078c1b6e3f19153a5564dedc0747"
        "/server/sample_data/data",
        "cfd3b04e069033fa1561e2985260c83a3cb8344ee549754edfd0574a4aa14a49",
    ),
    "esci/esci_us_judgments.json": (
        "opensearch-project/search-relevance/d8be5d1b18de545ca98270a76f20f6504b603f3a/src/test/data-esci",
        "3981436d88e42ef283b5d805c7fa7ec68cd9657584fbc96b3bcd8d51ad1ba708",
    ),
    "esci/train.json": (f"{_REC_R1}/test_subset", "5e07fd7c3455b25509157f5e4a320236951bc0406b25e480ffc8d35231c5e413"),
    "esci/Others.json": (f"{_REC_R1}/test_subset", "9e53d507363a8785b0c34b7870037037a0ae00e38afc1ebcf40a558f5c70bcdc"),
    "etsy/final_queries.csv": (
        "DivijH/optimization-agent/9a47022c3a2e122caa8858f40522772607ddddb4/data",
        "ddb6b08ff7677078f261425e96ee12ea0869e22fdd7a63df54d7eb3201509ba7",
    ),
}
# GPT-4o's recorded rewrites. Their names on GitHub lack the "gpt4o_".
REWRITES = {
    "esci/gpt4o_train.parquet": (
        f"{_REC_R1}/inst/sparse/sft",
        "c0b8e37c591bf6cc7629da125bc02064cd63634191872ffa7d507c5b9913c221",
    ),
    "esci/gpt4o_val.parquet": (
        f"{_REC_R1}/inst/sparse/sft",
        "279cacc6c0188fd4515493b4fcd5837f1203d6e006f1bc351c854b263e9466aa",
    ),
}
# ESCI's departments, gathered into six categories of similar size.
CATEGORIES = {
    "Tools": ("Tools", "Power & Hand", "Industrial", "Automotive", "Patio", "Grills"),
    "Clothing": ("Clothing",),
    "Home": ("Home", "Kitchen", "Small Appliance", "Appliances", "Office", "Arts", "Handmade", "Food Service"),
    "Electronics": ("Electronics", "Cell Phones", "Amazon Devices", "Video Games", "Software", "Musical"),
    "Health & Beauty": ("Health", "Beauty", "Grocery", "Pet"),
    "Toys & Leisure": ("Toys", "Sports", "Baby", "Books", "Kindle", "Audible", "Movies"),
}


def fetch(name: str) -> Path:
    """A public file, from the folder that SHELFLAB_DATA names if that is set, or else downloaded."""
    folder, file = name.split("/")
    if own := os.environ.get("SHELFLAB_DATA"):
        if not Path(own, name).is_file():
            raise ShelflabError(f"{Path(own, name)} is missing. Put it there, or unset SHELFLAB_DATA to download it.")
        return Path(own, name)
    try:
        if folder == "egeo":
            return Path(hf_hub_download(EGEO, f"data/{file}", repo_type="dataset"))
        source, checksum = (SOURCES | REWRITES)[name]
        url = f"https://raw.githubusercontent.com/{source}/{file.removeprefix('gpt4o_')}"
        return Path(pooch.retrieve(url, checksum, fname=file, path=HOME / "data" / folder))
    except (OSError, ValueError) as error:
        raise ShelflabError(
            f"Could not download {name}: {error}\nGet it as docs/data.md says, and set SHELFLAB_DATA to its folder."
        ) from None


def _names(dataset: str) -> list[str]:
    egeo = [f"egeo/{file}" for pair in EGEO_FILES.values() for file in pair]
    return [name for name in [*SOURCES, *egeo] if name.startswith(dataset)]


def is_at_hand(dataset: str) -> bool:
    """Whether a data set's files can be read with no download."""
    return all(Path(os.environ.get("SHELFLAB_DATA") or HOME / "data", name).is_file() for name in _names(dataset))


def files(dataset: str) -> list[Path]:
    """The files that a data set is made from."""
    if dataset == "sample":
        return [SAMPLE / "listings.jsonl", SAMPLE / "queries.csv"]
    return [fetch(name) for name in _names(dataset)]


def sample() -> Dataset:
    """240 fictional listings and 100 queries, all model-written. There are no labels."""
    listings_file, queries_file = files("sample")
    rows = map(json.loads, listings_file.read_text(encoding="utf-8").splitlines())
    known = {field.name for field in fields(Listing)}
    listings = [Listing(**{key: value for key, value in row.items() if key in known}) for row in rows]
    queries = [Query(r.query, r.segment, language=r.language) for r in pd.read_csv(queries_file).itertuples()]
    return Dataset({listing.id: listing for listing in listings}, queries)


def _esci_listing(row: dict) -> Listing:
    department = (row["category"] or [""])[0]
    return Listing(
        id=row["asin"],
        title=row["title"].strip(),
        features=[line.strip() for line in (row["bullet_points"] or "").splitlines() if line.strip()],
        description=plain_text(row["description"] or ""),
        price=row["price"],
        brand=row["brand"] or "",
        category=next((name for name, starts in CATEGORIES.items() if department.startswith(starts)), ""),
        rating=row["rating"],
        rating_count=row["rating_count"],
        image=row["image"] or "",
    )


def vocabulary(listings: Iterable[Listing]) -> set[str]:
    return {word for listing in listings for word in words(listing.text)}


def observed_segment(query: str, known: set[str]) -> str:
    """Choose a query's segment from its words, for data with no query frequencies. `known` is the listings' words."""
    typed = words(query)
    if NEGATIONS.intersection(typed):
        return "negation"
    if not known.issuperset(typed):
        return "unknown words"
    return "short" if len(typed) <= 3 else "long"


def esci() -> Dataset:
    """A slice of Amazon's Shopping Queries Dataset: 150 labelled queries, and more with a known matching listing."""
    products, judgments, *others = files("esci")
    with gzip.open(products) as lines:
        listings = {row["asin"]: _esci_listing(row) for row in map(json.loads, lines)}
    labels = {
        entry["query"]: {rating["docId"]: float(rating["rating"]) / 100 for rating in entry["ratings"]}
        for entry in json.loads(judgments.read_bytes())["judgmentRatings"]
    }
    rows = [row for file in others for row in json.loads(file.read_bytes())]
    matches = {row["query"]: row["item_id"] for row in rows if listings.keys() & row["item_id"]}
    known = vocabulary(listings.values())
    return Dataset(listings, [Query(text, observed_segment(text, known)) for text in labels | matches], labels, matches)


def plain_words(boolean: str) -> str:
    """Turn a Boolean query into keywords for an engine with no operators. Terms negated by NOT are dropped."""
    wanted = re.sub(r'\bNOT\s+(\([^()]*\)|"[^"]*"|[^\s()]+)', " ", boolean)
    return " ".join(words(re.sub(r"\b(AND|OR|NOT)\b", " ", wanted)))


def gpt_4o_rewrites() -> dict[str, str]:
    """GPT-4o's rewrites of ESCI's queries, as the authors of Rec-R1 recorded them, in plain words."""
    found = {}
    for talk in pd.concat(pd.read_parquet(fetch(name)) for name in REWRITES).text:
        answer = talk.split("<answer>")[-1].split("</answer>")[0].split('"query":')[-1]
        found[talk.split("```")[1]] = plain_words(answer.strip("}\n ").strip('"').replace('\\"', '"'))
    return found


def etsy() -> list[Query]:
    """OptAgent's 1,000 Etsy queries. No listings come with them."""

    def segment(row: pd.Series) -> str:
        if row.Language != "English":
            return "multilingual"
        return "fandom" if row.Fandom != "N/A" else row.Frequency.lower()

    table = pd.read_csv(*files("etsy"), dtype=str, keep_default_na=False)
    return [Query(row.Query, segment(row), language=row.Language) for _, row in table.iterrows()]


def _egeo_listing(product: dict) -> Listing:
    """E-GEO writes Python lists as strings. A field may also be plain text, NaN or missing."""
    title, features, description = (product.get(name) for name in FIELDS)
    title = cells.typed(title)
    return Listing(digest(title)[:12], title, cells.lines(features), "\n".join(cells.lines(description)))


def egeo(part: str) -> list[Slate]:
    """E-GEO's `train` or `test` slates, with its own targets. They have no categories."""
    entries, targets = (fetch(f"egeo/{file}") for file in EGEO_FILES[part])
    try:
        chosen, slates = json.loads(targets.read_bytes()), []
        for key, entry in json.loads(entries.read_bytes()).items():
            products = tuple(map(_egeo_listing, entry["products"]))
            position = range(len(products)).index(chosen[key]["ind"])
            slates.append(Slate(entry["query"], products, position))
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ShelflabError(f"{entries} or {targets.name} is not laid out as docs/data.md says: {error!r}") from None
    return slates
