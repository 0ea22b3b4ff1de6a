"""OptAgent's parts, against values worked out by hand."""

import math
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab import optagent
from shelflab.data.public import sample
from shelflab.errors import FailedCall
from shelflab.optagent import BM25, Candidate, Fitness, Judgment, Panel, Roles, Rules, Visit
from shelflab.optagent.lexicon import Lexicon, sold_without, split_negation
from shelflab.optagent.loop import select
from shelflab.optagent.metrics import human_scores, ndcg10
from shelflab.optagent.plus import Race, clearly_better, stakes
from shelflab.optagent.shoppers import ExpectedShopper, WithoutReviews
from shelflab.types import Listing

COLOURS = ["red", "blue", "green", "pink"]
SHOP = [Listing(f"{colour}{n}", f"{colour} mug", price=50.0) for colour in COLOURS for n in range(10)]


class Likes:
    """A shopper who wants one colour, and keeps a list of what it was asked."""

    def __init__(self, colour="green", fails=()):
        self.colour, self.fails, self.asked = colour, fails, []

    def judge(self, query, listing, temperature, seed):
        self.asked.append((query, listing.id, temperature))
        if listing.id in self.fails:
            raise FailedCall("no reply")
        return Judgment(listing, 1 if self.colour in listing.title else -1, "colour")

    def buy(self, query, page, temperature, seed):
        self.asked.append((query, "buy", temperature))
        return [seen.listing for seen in page if seen.label == 1][:1]


class Painter:
    """Its rewrites are blue and pink. Only a crossover or a mutation can find green."""

    def rewrite(self, query, earlier, seed):
        return ["blue", "pink"][len(earlier) % 2]

    def crossover(self, query, first, second, seed):
        return Random(seed).choice(COLOURS)

    def mutate(self, query, text, feedback, seed):
        return "green"


def shop(shopper=None, rewriter=None, listings=SHOP, **rules):
    return Roles(BM25(listings), shopper or Likes(), rewriter or Painter(), rules=Rules(page_size=10, **rules))


def test_search_returns_only_matches_and_breaks_ties_without_regard_to_order():
    found = [listing.id for listing in BM25(SHOP).search("red", 20)]
    assert sorted(found) == [f"red{n}" for n in range(10)]
    assert found not in (sorted(found), sorted(found, reverse=True))
    assert found == [listing.id for listing in BM25(SHOP[::-1]).search("red", 20)]
    assert BM25(SHOP).search("teapot", 5) == BM25(SHOP).search("", 5) == []
    assert BM25([Listing("1", "???")]).search("mug", 5) == []


def test_sponsored_results_are_dropped_and_their_places_filled():
    listings = [replace(listing, sponsored=listing.id.endswith("0")) for listing in SHOP]
    page = shop(listings=listings).results("mug")
    assert len(page) == 10
    assert not any(listing.sponsored for listing in page)


def test_fitness_by_hand():
    labels = [1] * 5 + [0] * 5 + [-1] * 10
    assert Fitness()(Visit(SHOP[:20], labels, 50)) == pytest.approx(0.5 * 0.75 + 0.4 * 0.375 + 0.1 * 0.63212056)
    assert Fitness()(Visit(SHOP[:1], [1])) == pytest.approx(0.09)  # nine empty places
    assert Fitness()(Visit([], [])) == 0


@given(st.lists(st.floats(-1, 0), min_size=1, max_size=30), st.data())
def test_a_label_moves_fitness_by_its_stake(labels, data):
    page, place = tuple(SHOP[: len(labels)]), data.draw(st.integers(0, len(labels) - 1))
    raised = [label + (n == place) for n, label in enumerate(labels)]
    before, after = Fitness()(Visit(page, labels)), Fitness()(Visit(page, raised))
    assert 0 <= before < after <= 1
    assert after - before == pytest.approx(stakes(page)[page[place]])


def test_a_missing_price_takes_its_categorys_median():
    known = [Listing(str(p), "x", price=p, category=c) for p, c in [(1, "a"), (3, "a"), (100, "b")]]
    price = optagent.prices(known)
    assert [price(Listing("n", "x", category=c)) for c in "abc"] == [2, 100, 3]
    assert price(Listing("free", "x", price=0.0, category="b")) == 0


def test_ndcg_by_hand():
    labels = {"a": 1.0, "b": 0.1, "c": 0.0}
    ideal = 1 + 0.1 / math.log2(3)
    scores = human_scores(["new", "b", "a"], labels)
    assert scores["ndcg10"] == pytest.approx((0.1 / math.log2(3) + 0.5) / ideal)
    assert scores["ndcg10_labelled"] == pytest.approx((0.1 + 1 / math.log2(3)) / ideal)
    assert scores["unlabelled"] == pytest.approx(1 / 3)
    assert math.isnan(ndcg10(["a"], {}))


def test_cost_counts_each_distinct_request_once():
    roles = shop()
    panel = Panel("red", roles)
    panel.score([Candidate("red"), Candidate("RED"), Candidate("blue"), Candidate("teapot")])
    cost = panel.cost()
    assert (cost.products_judged, cost.judge_calls, cost.published_calls) == (20, 20 * 5 + 2 * 5, 3 * 5 * 11)
    assert len(roles.shopper.asked) == cost.judge_calls
    assert {query for query, *_ in roles.shopper.asked} == {"red"}


def test_a_failed_judgment_is_left_out_and_counted():
    panel = Panel("green", shop(Likes(fails={"green3", *(f"red{n}" for n in range(10))})))
    green, red = panel.score([Candidate("green"), Candidate("red")])
    assert green.fitness == pytest.approx(0.9 + 0.1 * (1 - 1 / math.e))
    assert math.isnan(red.fitness)
    assert panel.cost().failed_calls == 55


@pytest.mark.parametrize("method", [optagent.evolve, optagent.evolve_plus])
def test_when_every_call_fails_the_original_stays(method):
    class Mute:
        def rewrite(self, *_):
            raise FailedCall("no reply")

        crossover = mutate = rewrite

    result = method("red", shop(rewriter=Mute()))
    assert result.best.text == "red"
    assert result.cost.failed_calls == result.cost.rewriter_calls > 0
    unjudged = method("red", shop(Likes(fails={listing.id for listing in SHOP})))
    assert unjudged.best.text == "red"
    assert math.isnan(unjudged.best.fitness)


def test_evolution_finds_what_sampling_cannot_and_knows_its_lineage():
    result = optagent.evolve("red", shop(crossover=0, mutation=1))
    assert [(c.origin, c.generation) for c in result.best.lineage()][-1] == ("mutation", 1)
    assert result.best.text == "green"
    assert result.best.lineage()[0] in result.generations[0]
    assert result.cost.published_calls == 4 * 5 * 5 * 11
    assert optagent.evolve("red", shop(crossover=0, mutation=0)).best.text == "red"


def test_baselines():
    roles = shop(Likes("red"))
    assert optagent.single_rewrite("red", roles).cost == optagent.Cost(rewriter_calls=1)
    assert optagent.best_of_n("red", roles).best.text == "blue"  # as published, the original is not a candidate
    within = optagent.best_within("red", roles, judge_calls=111)
    assert (within.best.text, within.cost.judge_calls, within.cost.rewriter_calls) == ("red", 165, 2)
    assert optagent.best_within("red", roles, judge_calls=10**6).cost.rewriter_calls == 40


@given(st.integers(0, 99), st.integers(2, 8), st.integers(1, 4), st.floats(0, 1))
def test_a_run_is_repeatable_and_never_loses_its_best(seed, population, generations, crossover):
    roles = shop(population=population, generations=generations, crossover=crossover, temperatures=(0.0,))
    result = optagent.evolve("red", roles, seed)
    best = [max(c.fitness for c in members) for members in result.generations]
    assert [len(members) for members in result.generations] == [population] * generations
    assert best == sorted(best)
    assert result.best.fitness == best[-1]
    assert result == optagent.evolve("red", roles, seed)


def test_parents_are_two_of_the_best_three():
    population = [Candidate(str(n), fitness=n / 10) for n in range(5)]
    pairs = {frozenset(parent.text for parent in select(population, Random(seed))) for seed in range(40)}
    assert pairs == {frozenset("43"), frozenset("42"), frozenset("32")}


def test_the_race_asks_nothing_that_cannot_change_the_winner():
    roles = shop()
    Race()(Panel("red", roles), [Candidate("red"), Candidate("red mug")])
    assert roles.shopper.asked == []


def test_plus_finds_the_same_winner_with_far_fewer_calls():
    roles = shop(Likes("blue"))
    result = optagent.evolve_plus("red", roles)
    assert result.best.text == optagent.evolve("red", shop(Likes("blue"))).best.text == "blue"
    assert len(roles.shopper.asked) == result.cost.judge_calls <= 10


def test_plus_keeps_the_original_unless_the_latest_estimate_is_clearly_better():
    panel, early = Panel("red", shop()), [Candidate("red", fitness=0.5), Candidate("blue", fitness=0.9)]
    assert clearly_better(panel, early).text == "blue"
    assert clearly_better(panel, [*early, Candidate("blue", fitness=0.54)]).text == "red"


def test_a_query_stays_text_in_jupyter():
    result = optagent.evolve("<b>red</b>", shop())
    for html in (result._repr_html_(), result.generations[0]._repr_html_()):
        assert "&lt;b&gt;red" in html
        assert "<b>" not in html


@pytest.fixture(scope="module")
def listings():
    return list(sample().listings.values())


def test_spelling_and_negation(listings):
    lexicon = Lexicon(listings)
    typed = ["keybaord", "waterbottle", "mug", "xqzvkj", "18650"]
    assert [lexicon.respell(word) for word in typed] == [["keyboard"], ["water", "bottle"], *([w] for w in typed[2:])]
    assert split_negation(["bottle", "without", "straw", "for", "kids"]) == (["bottle", "kids"], ["straw"])
    assert split_negation(["no", "2", "pencil"]) == (["no", "2", "pencil"], [])
    assert sold_without("bpa", ["BPA-Free Cup", "Mug"])
    assert not sold_without("straw", ["Cup with Straw", "Straw Cup", "No Straw Cup"])


def test_the_local_rewriter(listings):
    rewriter = optagent.LocalRewriter(listings, BM25(listings))
    assert rewriter.rewrite("wieghted blanket", [], "") == "weighted blanket"
    assert rewriter.rewrite("rain jacket without hood", [], "") == "rain jacket hoodless"
    assert "sunscreen" in rewriter.rewrite("crème solaire visage sans parfum", [], "")
    assert rewriter.rewrite("???", [], "") == "???"
    earlier = []
    for n in range(8):
        earlier.append(rewriter.rewrite("cordless drill", earlier, str(n)))
    assert len(set(earlier)) == 8
    assert all(text.startswith("cordless drill ") for text in earlier)
    query = "water bottle without straw"
    children = [rewriter.crossover(query, query, "water bottle steel glass", str(n)) for n in range(20)]
    assert all("straw" not in child or child.endswith("without straw") for child in children)
    feedback = [Judgment(Listing("1", "enamel mug"), 1), Judgment(Listing("2", "plastic mug"), -1)]
    assert rewriter.mutate("mug", "mug", feedback, "") == "mug enamel"


def test_the_local_shopper():
    shopper, query = optagent.LocalShopper(), "a red coffee mug"
    mug, drill = Listing("1", "Red Ceramic Coffee Mug", rating=4.5), Listing("2", "Cordless Drill, 18V")
    page = [shopper.judge(query, listing, 0, "") for listing in (drill, mug)]
    assert [seen.label for seen in page] == [-1, 1]
    assert shopper.buy(query, page, 0, "") == [mug]
    assert shopper.buy(query, page[:1], 0, "") == []
    drawn = [shopper.judge(query, mug, 4, str(seed)).label for seed in range(2000)]
    assert set(drawn) == {-1, 0, 1}
    assert sum(drawn) / 2000 == pytest.approx(ExpectedShopper().judge(query, mug, 4, "").label, abs=0.06)
    assert WithoutReviews(shopper).judge(query, mug, 0, "").listing.rating is None
