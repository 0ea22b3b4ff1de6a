"""A tiny shop, and a chat model on loopback that writes what a test tells it to."""

from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from fake_server import FakeServer

import shelflab
from shelflab.models import parallel
from shelflab.text import words

CASES = Path(__file__).parent / "data/cases"
BODY = '<p class=x>For the cold, with a cuff.</p>\n<p>A hat of 100%  merino wool &amp; soft.</p><img src="a.jpg">'
CATALOGUE = pd.DataFrame(
    [
        ("00123", "Nord Beanie, Red", "- Soft\n- Red", BODY),
        ("00124", " Steel bottle <script>alert(1)</script>", "=1+1\n\nKeeps cold ", "@home"),
        ("00125", "Desk lamp", "", ""),
        ("00126", "Wool Hat Brush", "", "Cleans a hat of merino wool."),
    ],
    columns=["SKU", "Title", "Bullets", "Body (HTML)"],
)
QUERIES = pd.DataFrame({"query": ["merino wool hat", "<i>flask</i>"], "listing_id": ["00123", "00124"]})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parallel, "_width", parallel._width)
    CATALOGUE.to_csv("shop.csv", index=False)
    QUERIES.to_csv("queries.csv", index=False)
    return tmp_path


class ByWords:
    """Ranks first the listing that uses the query's words most often."""

    def rank(self, query, listings):
        uses = [sum(word in words(query) for word in words(listing.text)) for listing in listings]
        return sorted(range(len(listings)), key=lambda n: -uses[n])


def editing(*new_names, opening="This one."):
    """An editor that gives the beanie these names and this opening, and leaves other listings alone."""

    def answer(request):
        if request.is_probe:
            return None
        if "missing" not in request.data:
            return {"opening": opening if "merino" in request.text else "This one."}
        title = request.data["title"]
        name = "Beanie" if "Beanie" in title else title.split()[0]
        return {"name": name, "new_names": list(new_names) if new_names and name == "Beanie" else [name]}

    return FakeServer(answer)


def chat(server, roles=("editor",), model=(), **settings):
    models = {"fake": {"model": "fake", "base_url": server.url} | dict(model)}
    return shelflab.load_settings("shop", models=models, **dict.fromkeys(roles, "fake"), **settings)


def page(outcome):
    return BeautifulSoup(outcome.report, "html.parser")
