"""What `optimize` and `rewrite` gain on ESCI, and how long they take. ESCI's text stays in the folder OUT.

    python benchmarks/jobs.py handbook OUT [--editor local]   # measure the rules, and write the shipped handbook
    python benchmarks/jobs.py optimize OUT [--skip 60 --listings 200] [--editor local]
    python benchmarks/jobs.py rewrite OUT [--queries 20]

Rules are measured on GLOBE's training episodes, and `optimize` on its test episodes: in each, people judged the listing
an exact match for the query. Set SHELFLAB_CACHE to an empty folder to time a job.
"""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import typer

import shelflab
from shelflab.apply.optimize import HANDBOOKS, RIVALS
from shelflab.data import public, splits
from shelflab.globe import Behavior, Handbook, LocalRanker
from shelflab.models.parallel import overlap
from shelflab.optagent import BM25
from shelflab.stats import estimate
from shelflab.study.optagent import chosen_queries

app = typer.Typer()
OPENING = ("features", "description")
RULES = {
    "smollm3": [
        Behavior("B001", "The shopper's name for it", "Name the product in the shopper's words.", ("title",)),
        Behavior(
            "B002",
            "A matching opening",
            "Start with the shopper's words for the product, and add one fact from the details.",
            OPENING,
            active=False,  # it gains rank, but a blind grader preferred the listing without it
        ),
    ],
    "local": [Behavior("B001", "Matching phrase", "Quote a phrase of the shopper's query in the title.", ("title",))],
}


def episodes(side, skip, count):
    """Episodes with different listings, spread over queries."""
    data = public.esci()
    pool = splits.draw(getattr(splits.split(data, 200, 900), side), 900, seed=1)
    return list(data.listings.values()), list({s.target.id: s for s in reversed(pool)}.values())[::-1][skip:][:count]


def queries_of(slates):
    return pd.DataFrame({"query": [s.query for s in slates], "listing_id": [s.target.id for s in slates]})


def by_group(values, ids, slates):
    groups = {slate.target.id: slate.group for slate in slates}
    return estimate(pd.Series(list(values), index=[groups[name] for name in ids]))


@app.command()
def handbook(out: Path, editor: str = "smollm3", listings: int = 72):
    """Each rule plays alone, with the guard on. An edit that loses rank is never kept, so one ships if it gains."""
    catalogue, slates = episodes("train", 0, listings)
    settings, shipped = shelflab.load_settings("shop", editor=editor), []
    for rule in RULES[editor]:
        options = {
            "handbook": Handbook((replace(rule, active=True),)),
            "settings": settings,
            "out": out / f"{editor}_{rule.id}.csv",
        }
        table = shelflab.optimize(catalogue, queries_of(slates), **options).table
        gains = table.rank_before - table.rank_after
        gain, rose = by_group(gains, table.id, slates), int((gains > 0).sum())
        print(f"{rule.instruction} Edited {(table.accept == 'yes').sum()} of {len(table)}, gain {gain}")
        if gain.mean > 0:
            shipped.append(replace(rule, helpful=rose, neutral=len(table) - rose, effect=round(gain.mean, 3)))
    Handbook(tuple(shipped)).save(HANDBOOKS / ("fast.json" if editor == "local" else "best.json"))


def timed(out, count, *words):
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "shelflab", *map(str, words), "--out", out], check=True)
    print(f"{(time.monotonic() - started) / count:.1f} s each, with loading the models")


def export(out, catalogue):
    out.mkdir(parents=True, exist_ok=True)
    rows = [(x.id, x.title, "\n".join(x.features), x.description, x.brand, x.price) for x in catalogue]
    table = pd.DataFrame(rows, columns=["id", "title", "features", "description", "brand", "price"])
    table.to_csv(out / "catalogue.csv", index=False)
    return out / "catalogue.csv"


@app.command()
def optimize(out: Path, skip: int = 60, listings: int = 200, editor: str = "smollm3"):
    catalogue, slates = episodes("test", skip, listings)
    shop, review = export(out, catalogue), out / "review.csv"
    queries_of(slates).to_csv(out / "queries.csv", index=False)
    timed(review, len(slates), "optimize", shop, "--queries", out / "queries.csv", "-p", "editor", editor)
    table = pd.read_csv(review, dtype={"id": str})
    print(f"cross-encoder: {by_group(table.rank_before - table.rank_after, table.id, slates)}")
    shelflab.merge(review, shop, out=out / "merged.csv")
    old, new = ({x.id: x for x in shelflab.read_listings(file)} for file in (shop, out / "merged.csv"))
    search, ranker = BM25(list(old.values())).search, LocalRanker("e5")

    def gain(slate):
        name = slate.target.id
        if old[name] == new[name]:
            return 0
        rivals = [other for other in search(slate.query, RIVALS + 1) if other.id != name][:RIVALS]
        before, after = (ranker.rank(slate.query, [version[name], *rivals]).index(0) for version in (old, new))
        return before - after

    gains = overlap(gain, slates)
    print(f"e5: {by_group(gains, [s.target.id for s in slates], slates)}; {sum(g < 0 for g in gains)} fell")


@app.command()
def rewrite(out: Path, queries: int = 20):
    data = public.esci()
    chosen = chosen_queries(data, shelflab.load_settings("development", test_queries=queries))
    shop, texts = export(out, data.listings.values()), [query.text for query in chosen]
    pd.DataFrame({"query": texts}).to_csv(out / "queries.csv", index=False)
    labels = [(text, name, gain) for text in texts for name, gain in data.labels[text].items()]
    pd.DataFrame(labels, columns=["query", "listing_id", "label"]).to_csv(out / "labels.csv", index=False)
    options = ["--catalogue", shop, "--trec", "-p", "labels", out / "labels.csv"]
    timed(out / "rewrites.csv", len(texts), "rewrite", out / "queries.csv", *options)
    table = pd.read_csv(out / "rewrites.csv")
    gains = table.ndcg10_after - table.ndcg10_before
    print(f"nDCG@10: {estimate(gains):+.3f}; {(gains < 0).sum()} fell")


if __name__ == "__main__":
    app()
