"""Candidates, their generations, and what a method returns. Each displays as a table in Jupyter."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from shelflab.optagent.roles import Judgment


@dataclass(frozen=True)
class Candidate:
    """A query, where it came from, and what the shoppers made of its results. NaN means not scored."""

    text: str
    origin: str = "original"
    generation: int = 0
    parents: tuple[Candidate, ...] = field(default=(), repr=False, compare=False)
    fitness: float = math.nan
    feedback: tuple[Judgment, ...] = field(default=(), repr=False, compare=False)

    def lineage(self) -> Population:
        """This candidate and all its ancestors, oldest first."""
        family = [*(ancestor for parent in self.parents for ancestor in parent.lineage()), self]
        distinct = {(member.generation, member.text): member for member in family}
        return Population(sorted(distinct.values(), key=lambda member: member.generation))


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Distinct candidates, fittest first. The earlier wins a tie, and the unscored come last."""
    distinct: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda c: math.inf if math.isnan(c.fitness) else -c.fitness):
        distinct.setdefault(candidate.text, candidate)
    return list(distinct.values())


class Population(tuple[Candidate, ...]):
    def frame(self) -> pd.DataFrame:
        rows = [(c.text, c.fitness, c.origin, c.generation, " × ".join(p.text for p in c.parents)) for c in self]
        return pd.DataFrame(rows, columns=["query", "fitness", "origin", "born", "parents"])

    def _repr_html_(self) -> str:
        return _html(self.frame())


@dataclass(frozen=True)
class Cost:
    """What a method would need if it ran alone, from an empty cache. Work is in tokens of a language model."""

    products_judged: int = 0
    judge_calls: int = 0  # five labels that are drawn from one pass of a model are one call
    published_calls: int = 0  # a call for every shopper, product and purchase, with nothing reused
    rewriter_calls: int = 0
    failed_calls: int = 0
    judge_work: float = 0
    work: float = 0  # of the judge and the rewriter together


@dataclass(frozen=True)
class Evolution:
    """A method's answer for one query, with each generation and the cost so far at its end."""

    query: str
    best: Candidate
    generations: tuple[Population, ...] = field(repr=False)
    costs: tuple[Cost, ...] = field(repr=False)

    @property
    def original(self) -> Candidate:
        return self.generations[0][0]

    @property
    def cost(self) -> Cost:
        return self.costs[-1]

    def best_so_far(self, generation: int) -> Candidate:
        return ranked(candidate for population in self.generations[: generation + 1] for candidate in population)[0]

    def _repr_html_(self) -> str:
        rows = [
            (n, leader.text, leader.fitness, leader.origin, cost.products_judged, cost.judge_calls)
            for n, (population, cost) in enumerate(zip(self.generations, self.costs, strict=True))
            for leader in ranked(population)[:1]
        ]
        first = ("asked", self.query, self.original.fitness, "original", "", "")
        last = ("returned", self.best.text, self.best.fitness, self.best.origin, "", "")
        columns = ["generation", "fittest query", "fitness", "origin", "products judged", "judge calls"]
        return _html(pd.DataFrame([first, *rows, last], columns=columns))


def _html(frame: pd.DataFrame) -> str:
    table = frame.to_html(index=False, escape=True, float_format="{:.3f}".format, na_rep="not scored", border=0)
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'  # or "$5 to $10" is read as maths
