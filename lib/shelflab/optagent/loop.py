"""The genetic algorithm: score the candidates, breed the best, and repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from shelflab.errors import FailedCall
from shelflab.models.parallel import overlap
from shelflab.models.work import Meter
from shelflab.optagent.panel import Panel
from shelflab.optagent.population import Candidate, Cost, Evolution, Population, ranked
from shelflab.optagent.roles import Judgment, Roles

TOURNAMENT = 3
SMALL_POPULATION = 5


@dataclass
class Breeder:
    """Asks the rewriter about one query, and counts the calls. After a failed call the parent is copied."""

    query: str
    roles: Roles
    seed: int | str = 0

    def __post_init__(self) -> None:
        self.succeeded: list[bool] = []
        self.meter = Meter()

    def _ask(self, operator: Callable[..., str], *arguments: object, otherwise: str) -> str:
        try:
            with self.meter.running():
                text = " ".join(operator(self.query, *arguments).split())
        except FailedCall:
            text = ""
        self.succeeded.append(bool(text))
        return text or otherwise

    def rewrite(self, earlier: Sequence[Candidate]) -> Candidate:
        """One more rewrite. `earlier` starts with the original."""
        texts, seed = [candidate.text for candidate in earlier[1:]], f"{self.seed}/{len(earlier)}"
        text = self._ask(self.roles.rewriter.rewrite, texts, seed, otherwise=self.query)
        return Candidate(text, "rewrite")

    def founders(self, size: int) -> list[Candidate]:
        """The original query and `size - 1` rewrites."""
        candidates = [Candidate(self.query)]
        while len(candidates) < size:
            candidates.append(self.rewrite(candidates))
        return candidates

    def cross(self, first: Candidate, second: Candidate, generation: int, seed: str) -> Candidate:
        text = self._ask(self.roles.rewriter.crossover, first.text, second.text, seed, otherwise=first.text)
        return Candidate(text, "crossover", generation, (first, second))

    def mutate(self, parent: Candidate, feedback: Sequence[Judgment], generation: int, seed: str) -> Candidate:
        text = self._ask(self.roles.rewriter.mutate, parent.text, feedback, seed, otherwise=parent.text)
        if parent.generation == generation:
            return Candidate(text, "crossover and mutation", generation, parent.parents)
        return Candidate(text, "mutation", generation, (parent,))


def select(population: Sequence[Candidate], chance: Random) -> tuple[Candidate, Candidate]:
    """Two of the best three, or in a larger population the winners of two tournaments of three."""
    order = ranked(population)
    if len(population) <= SMALL_POPULATION:
        places = chance.sample(range(len(order))[:TOURNAMENT], min(2, len(order)))
    else:
        places = [min(chance.sample(range(len(order)), min(TOURNAMENT, len(order)))) for _ in range(2)]
    return order[places[0]], order[places[-1]]


def breed(population: Sequence[Candidate], generation: int, breeder: Breeder) -> list[Candidate]:
    """The next generation: the elites, and children made by crossover and mutation."""
    rules = breeder.roles.rules

    def child(place: int) -> Candidate:
        seed = f"{breeder.seed}/{generation}/{place}"
        chance = Random(f"{breeder.query}/{seed}")
        first, second = select(population, chance)
        born = breeder.cross(first, second, generation, seed) if chance.random() < rules.crossover else first
        return breeder.mutate(born, first.feedback, generation, seed) if chance.random() < rules.mutation else born

    elites = ranked(population)[: min(rules.elites, rules.population - 1)]
    return elites + overlap(child, range(len(elites), rules.population))


Score = Callable[[Panel, Sequence[Candidate]], Sequence[Candidate]]
Breed = Callable[[Sequence[Candidate], int, Breeder], Sequence[Candidate]]
Choose = Callable[[Panel, Sequence[Candidate]], Candidate]


def fittest(panel: Panel, candidates: Sequence[Candidate]) -> Candidate:
    return ranked(candidates)[0]


def spent(panel: Panel, breeder: Breeder) -> Cost:
    cost = panel.cost()
    failed = cost.failed_calls + breeder.succeeded.count(False)
    calls = breeder.meter.calls() or len(breeder.succeeded)
    return replace(cost, rewriter_calls=calls, failed_calls=failed, work=cost.work + breeder.meter.work())


def evolve(
    query: str,
    roles: Roles,
    seed: int = 0,
    score: Score = Panel.score,
    breed: Breed = breed,
    choose: Choose = fittest,
) -> Evolution:
    """Evolve rewrites of `query`, and return the best of any generation, which may be the original."""
    panel, breeder = Panel(query, roles, seed), Breeder(query, roles, seed)
    population = score(panel, breeder.founders(roles.rules.population))
    history, costs = [Population(population)], [spent(panel, breeder)]
    for generation in range(1, roles.rules.generations):
        population = score(panel, breed(population, generation, breeder))
        history.append(Population(population))
        costs.append(spent(panel, breeder))
    best = choose(panel, [candidate for population in history for candidate in population])
    return Evolution(query, best, tuple(history), (*costs[:-1], spent(panel, breeder)))


def rescore(query: str, texts: Sequence[str], roles: Roles, seed: int = 0) -> list[float]:
    """Each text's fitness under fresh draws, since a winner's own score is the luckiest of several."""
    return [c.fitness for c in Panel(query, roles, f"fresh {seed}").score([Candidate(text) for text in texts])]
