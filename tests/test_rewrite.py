import math
from collections import Counter

import ir_measures
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from fake_server import FakeServer
from shop import CASES, chat
from typer.testing import CliRunner

import shelflab
from shelflab import Listing, Query
from shelflab.apply.meaning import means_the_same, respelled
from shelflab.cli import app
from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.optagent import BM25

LAMPS = [Listing("a 1", "Desk lamp", price=50), Listing("2", "Couch cover", price=0), Listing("3", "Sofa", price=50)]
ASKED = Counter()


def shopping(request):
    """A rewriter that always says "sofa", and shoppers who like whatever is priced."""
    replies = {
        "searches": {"searches": ["sofa"] * request.schema["properties"].get("searches", {}).get("minItems", 0)},
        "label": {"reason": "", "label": -1 if "Couch cover" in request.text else 1},
        "numbers": {"reason": "", "numbers": [1]},
    }
    return next((reply for key, reply in replies.items() if key in request.schema["properties"]), None)


class Remote:
    def __init__(self, listings, address, fault=None):
        self.address, self.fault = address, fault

    def search(self, query, size):
        ASKED[self.address, query] += 1
        return {"unknown": [99], "broken": None}.get(self.fault, [3 if query == "sofa" else 2])


def test_against_hand_computed_fitness_and_ir_measures(folder):
    labels = pd.DataFrame({"query": ["couch", "couch", "desk"], "id": ["3", "2", "a 1"], "label": ["E", "C", "S"]})
    labels.to_csv("labels.csv")
    with FakeServer(shopping) as server:
        settings = chat(server, ["shopper", "rewriter"], labels="labels.csv")
        queries = [Query("couch"), Query("desk"), Query("couch"), Query("xyzzy")]
        outcome = shelflab.rewrite(queries, LAMPS, settings=settings, out="r.csv", trec=True)
    good = round(0.5 * 0.1 + 0.4 * 0.1 + 0.1 * (1 - math.exp(-1)), 4)  # one good result in ten places, bought
    rows = [["couch", "sofa", 0, good], ["desk", "desk", good, good], ["couch", "sofa", 0, good]]
    assert outcome.table.iloc[:, :4].values.tolist() == [*rows, ["xyzzy", "xyzzy", 0, 0]]
    assert outcome.table.ndcg10_after[0] == round(1 / (1 + 0.01 / math.log2(3)), 4)
    for qrels, sentence in (("labels", outcome.summary[1]), ("shoppers", outcome.summary[3])):
        judged, measure = list(ir_measures.read_trec_qrels(f"r.{qrels}.qrels")), ir_measures.nDCG @ 10
        runs = [ir_measures.read_trec_run(f"r.{run}.run") for run in ("before", "after")]
        before, after = (ir_measures.calc_aggregate([measure], judged, run)[measure] for run in runs)
        assert after > before and f"nDCG@10 went from {before:.4f} to {after:.4f}, over 2 queries" in sentence


@pytest.mark.parametrize(
    ("query", "rewrite"),
    [
        ("socks not wool", "socks not"),
        ("non wool socks", "socks merino without wool"),
        ("non leather belt", "belt harlan rain"),
        ("not cordless drill", "cordless drill"),
        ("anything but leather belt", "leather belt"),
        ("mug without lid", "mug"),
        ("puzzle under $20", "puzzle under 20 piece jigsaw"),
        ("puzzle under $20", "puzzle $20"),
        ("CHV1410L", "chv 1410 l"),
        ("nike socks", "socks"),
        ("nike", "bike"),
        ("vitamin a", "vitamin"),
        ("keyboard", "keyboard halvsies ergonomic keys wireless spring"),
    ],
)
def test_a_change_of_meaning_is_refused(query, rewrite):
    assert not means_the_same(query, rewrite)


@pytest.mark.parametrize(
    ("query", "rewrite"), [("drill without cord", "cordless drill"), ("kopfhörer ohne kabel", "wireless headphones")]
)
def test_other_words_for_the_same_thing_pass(query, rewrite):
    assert means_the_same(query, rewrite)


def test_only_slips_are_respelled():
    known = {"vitamin", "bike", "nine", "robi"}.__contains__
    assert respelled("Vitamn A under $20", "vitamin", known) == "vitamin A under $20"
    assert respelled("nike CHV1410L", "bike nine chv", known) == "nike CHV1410L"


def test_the_hard_queries_stay_as_typed_unless_they_keep_their_meaning(folder):
    options = ["--catalogue", str(public.files("sample")[0]), "--out", "r.csv", "--profile", "quick"]
    result = CliRunner().invoke(app, ["rewrite", str(CASES / "hard_queries.csv"), *options])
    table = pd.read_csv("r.csv")
    changed = dict(table[table["query"] != table.rewrite][["query", "rewrite"]].values)
    assert result.exit_code == 0 and changed == {"keybaord": "keyboard"}


def test_the_report_keeps_a_title_as_text(folder):
    outcome = shelflab.rewrite([Query("bottel")], "shop.csv", settings=shelflab.load_settings("quick"))
    report = BeautifulSoup(outcome.report, "html.parser")
    assert outcome.table.rewrite[0] == "bottle" and not report.script and "<script>" in report.article.ins.text


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("vitamin a", "Vitamin A 5000 IU Softgels"),
        ("creme", "Crème Brûlée Torch"),
        ("café", "Cafe Set"),
        ("水筒", "子供用水筒500ml"),
    ],
)
def test_search_finds_it_first(query, title):
    others = ["Vitamin C", "A Vitamin D3 for a Child", "Cream Jug", "水泳ゴーグル"]
    assert BM25([Listing(text, text) for text in [title, *others]]).search(query, 1)[0].title == title


def test_an_own_engine_takes_arguments_returns_ids_and_is_asked_each_query_once(folder):
    def run(**arguments):
        engine = {"engine": f"{__name__}:Remote", "arguments": {"engine": arguments}}
        return shelflab.rewrite([Query("couch")], LAMPS, settings=chat(server, ["shopper", "rewriter"], **engine))

    with FakeServer(shopping) as server:
        assert list(run(address="here").table.iloc[0, [1, 4, 5]]) == ["sofa", "2", "3"]
        assert ASKED == {("here", "couch"): 1, ("here", "sofa"): 1}
        assert not any("matches words" in request.task for request in server.requests)
        for arguments, message in [
            ({}, "could not start"),
            ({"fault": "unknown"}, "returned '99'"),
            ({"fault": "broken"}, "failed on 'couch'"),
        ]:
            with pytest.raises(ShelflabError, match=f"The engine {__name__}:Remote {message}"):
                run(**arguments, **{"address": "there"} if arguments else {})
