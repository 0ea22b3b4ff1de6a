"""OptAgent (arXiv 2510.03771): evolve a query against a panel of simulated shoppers."""

from shelflab.optagent.baselines import best_of_n, best_within, original, plain_rule, single_rewrite
from shelflab.optagent.chat_rewriter import ChatRewriter
from shelflab.optagent.local_rewriter import LocalRewriter
from shelflab.optagent.loop import evolve, rescore
from shelflab.optagent.panel import Panel
from shelflab.optagent.plus import evolve_plus
from shelflab.optagent.population import Candidate, Cost, Evolution, Population
from shelflab.optagent.roles import Fitness, Judgment, Rewriter, Roles, Rules, SearchEngine, Shopper, Visit, prices
from shelflab.optagent.search import BM25
from shelflab.optagent.shoppers import ChatShopper, LocalShopper

__all__ = [
    "BM25",
    "Candidate",
    "ChatRewriter",
    "ChatShopper",
    "Cost",
    "Evolution",
    "Fitness",
    "Judgment",
    "LocalRewriter",
    "LocalShopper",
    "Panel",
    "Population",
    "Rewriter",
    "Roles",
    "Rules",
    "SearchEngine",
    "Shopper",
    "Visit",
    "best_of_n",
    "best_within",
    "evolve",
    "evolve_plus",
    "original",
    "plain_rule",
    "prices",
    "rescore",
    "single_rewrite",
]
