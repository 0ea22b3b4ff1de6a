"""What evolution has to beat. All draw on the same sequence of rewrites as its first generation."""

from operator import attrgetter

from shelflab.optagent.local_rewriter import PlainRule
from shelflab.optagent.loop import Breeder, spent
from shelflab.optagent.panel import Panel
from shelflab.optagent.population import Candidate, Cost, Evolution, Population, ranked
from shelflab.optagent.roles import Roles

MOST_REWRITES = 40  # a rewrite that finds nothing new may cost nothing, so a budget alone may never end


def original(query: str, roles: Roles, seed: int = 0) -> Evolution:
    """The query as it was typed."""
    return Evolution(query, Candidate(query), (Population([Candidate(query)]),), (Cost(),))


def single_rewrite(query: str, roles: Roles, seed: int = 0) -> Evolution:
    """The rewriter's first answer, which no shopper sees."""
    panel, breeder = Panel(query, roles, seed), Breeder(query, roles, seed)
    candidates = breeder.founders(2)
    return Evolution(query, candidates[1], (Population(candidates),), (spent(panel, breeder),))


def best_of_n(query: str, roles: Roles, seed: int = 0, n: int = 8) -> Evolution:
    """The fittest of `n` rewrites. As published, the original is not among them."""
    panel, breeder = Panel(query, roles, seed), Breeder(query, roles, seed)
    typed, *rewrites = breeder.founders(n + 1)
    scored = panel.score(rewrites)
    return Evolution(query, ranked(scored)[0], (Population([typed, *scored]),), (spent(panel, breeder),))


def best_within(query: str, roles: Roles, seed: int = 0, *, budget: Cost) -> Evolution:
    """Best-of-N at a budget: score the original, then rewrites until that much work is done, or that many judge calls
    where work cannot be counted. The last rewrite may overrun, so this never has less than its budget.
    """
    panel, breeder = Panel(query, roles, seed), Breeder(query, roles, seed)
    amount = attrgetter("work" if budget.work else "judge_calls")
    scored = panel.score(breeder.founders(2))
    while amount(spent(panel, breeder)) < amount(budget) and len(scored) <= MOST_REWRITES:
        scored += panel.score([breeder.rewrite(scored)])
    return Evolution(query, ranked(scored)[0], (Population(scored),), (spent(panel, breeder),))


def plain_rule(query: str, roles: Roles, seed: int = 0) -> Evolution:
    """Respell, and drop what the query rules out. No model is asked."""
    rewrite = Candidate(PlainRule(roles.lexicon, roles.engine).rewrite(query, [], ""), "rule")
    return Evolution(query, rewrite, (Population([Candidate(query), rewrite]),), (Cost(),))
