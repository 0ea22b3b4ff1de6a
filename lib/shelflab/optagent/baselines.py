"""What evolution has to beat. All draw on the same sequence of rewrites as its first generation."""

from shelflab.optagent.loop import Breeder, spent
from shelflab.optagent.panel import Panel
from shelflab.optagent.population import Candidate, Cost, Evolution, Population, ranked
from shelflab.optagent.roles import Roles

MOST_REWRITES = 40  # a rewrite that finds nothing new costs no judge call, so a budget alone may never end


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


def best_within(query: str, roles: Roles, seed: int = 0, *, judge_calls: int) -> Evolution:
    """Best-of-N at a budget: score the original, then rewrites until `judge_calls` are spent.

    At least one rewrite is scored, and the last may overrun, so this never has less than its budget.
    """
    panel, breeder = Panel(query, roles, seed), Breeder(query, roles, seed)
    scored = panel.score(breeder.founders(2))
    while panel.cost().judge_calls < judge_calls and len(scored) <= MOST_REWRITES:
        scored += panel.score([breeder.rewrite(scored)])
    return Evolution(query, ranked(scored)[0], (Population(scored),), (spent(panel, breeder),))
