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
from shelflab.models.local import ENTAILS
from shelflab.optagent import BM25, Candidate, Fitness, Judgment, Panel, Roles, Rules, Visit
from shelflab.optagent.chat_rewriter import first_new
from shelflab.optagent.lexicon import Lexicon, sold_without
from shelflab.optagent.loop import select
from shelflab.optagent.metrics import human_scores, ndcg10
from shelflab.optagent.plus import SureGain, chance, reranked
from shelflab.optagent.shoppers import ExpectedShopper, WithoutReviews
from shelflab.text import split_negation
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
def test_a_better_label_raises_fitness(labels, data):
    page, place = tuple(SHOP[: len(labels)]), data.draw(st.integers(0, len(labels) - 1))
    raised = [label + (n == place) for n, label in enumerate(labels)]
    before, after = Fitness()(Visit(page, labels)), Fitness()(Visit(page, raised))
    assert 0 <= before < after <= 1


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


def test_when_every_call_fails_the_original_stays():
    class Mute:
        def rewrite(self, *_):
            raise FailedCall("no reply")

        crossover = mutate = rewrite

    result = optagent.evolve("red", shop(rewriter=Mute()))
    assert result.best.text == "red"
    assert result.cost.failed_calls == result.cost.rewriter_calls > 0
    failing = shop(Likes(fails={listing.id for listing in SHOP}))
    unjudged = optagent.evolve("red", failing)
    assert unjudged.best.text == optagent.evolve_plus("red", failing).best.text == "red"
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
    within = optagent.best_within("red", roles, budget=optagent.Cost(judge_calls=111))
    assert (within.best.text, within.cost.judge_calls, within.cost.rewriter_calls) == ("red", 165, 2)
    assert optagent.best_within("red", roles, budget=optagent.Cost(judge_calls=10**6)).cost.rewriter_calls == 40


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


def test_a_sure_gain_by_hand():
    two = [Listing("a", "red mug"), Listing("b", "blue mug mug")]
    roles = shop(Likes("red"), listings=two)
    typed, red = SureGain(pool=2, doubt=0.5)(Panel("blue", roles), [Candidate("blue"), Candidate("red")])
    liked, disliked = 1 / (1 + math.exp(-1.7)), 1 / (1 + math.exp(1.16))  # 0.35 * odds - 0.03 * place + 0.3
    assert [judgment.label for judgment in red.feedback] == pytest.approx([disliked, liked])
    assert typed.fitness == 0
    assert red.fitness == pytest.approx(
        liked - disliked - 0.5 * math.sqrt(liked * (1 - liked) + disliked * (1 - disliked))
    )
    assert chance(Judgment(two[0], 1, odds=0), 10) == pytest.approx(0.5)


def test_plus_judges_one_pool_once_and_finds_the_word_that_lifts_the_liked_products():
    roles = shop()
    result = optagent.evolve_plus("mug", roles, pool=40)
    assert {listing.title for listing in roles.results(result.best.text)} == {"green mug"}
    assert len(roles.shopper.asked) == result.cost.judge_calls == 40
    assert optagent.evolve_plus("mug", shop(), pool=40, doubt=100).best.text == "mug"


def test_reranking_puts_the_liked_products_of_the_pool_first():
    engine, cost = reranked("mug", shop())
    liked = ["green" in listing.title for listing in engine.search("", 25)]
    assert liked[0] and liked == sorted(liked, reverse=True) and cost.products_judged == 25


@pytest.mark.parametrize(
    ("typed", "plain"),
    [("gren mug", "green mug"), ("mug without handle", "mug"), ("a red mug", "a red mug"), ("without", "without")],
)
def test_the_plain_rule(typed, plain):
    assert optagent.plain_rule(typed, replace(shop(), lexicon=Lexicon(SHOP))).best.text == plain


def test_a_chat_rewriter_passes_over_searches_that_it_has_had():
    assert first_new(["Red mugs", "mug red", "crimson mug"], ["red mug"]) == "crimson mug"
    assert first_new(["Red mugs", "mug red"], ["red mug"]) == "Red mugs"


def test_five_shoppers_who_share_a_pass_of_the_model_are_one_call_and_cached_work_counts():
    roles = shop(optagent.LocalShopper(), listings=SHOP[::10])
    first, cached = (optagent.best_of_n("red", roles, n=2).cost for _ in range(2))
    assert first == cached and (first.judge_calls, first.published_calls) == (2, 20)
    prompts = [ENTAILS.format(product=f"{colour} mug. $50.00. ", query="red") for colour in ("blue", "pink")]
    assert first.work == pytest.approx(len("".join(prompts)) / 4 * 0.248 / 3.08)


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
    rewriter = optagent.LocalRewriter(Lexicon(listings), BM25(listings))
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
