"""Tables of GLOBE's main experiment and its ablations, from records alone."""

import json

import pandas as pd

from shelflab.data.types import Listing
from shelflab.globe import Handbook
from shelflab.globe.display import diff_html, paragraph_html
from shelflab.globe.metrics import by_episode, difference, metrics
from shelflab.profiles import Settings
from shelflab.stats import Estimate, columns, estimate
from shelflab.study import inputs
from shelflab.study.globe import published
from shelflab.study.records import Records

METHODS = ["prompt_opt", "best_single_edit", "static", "no_moderator", "globe", "globe_plus", "own"]


def source(settings: Settings) -> str:
    """The data and models behind a table or figure."""
    settings = inputs.baseline(settings, "globe")
    names = (settings.editor, settings.reflector, settings.moderator, settings.ranker)
    editor, reflector, moderator, ranker = (settings.models[n].model if n in settings.models else n for n in names)
    roles = f"Editor: {editor}. Reflector: {reflector}. Moderator: {moderator}."
    if editor == reflector == moderator:
        roles = f"Editor, Reflector and Moderator: {editor}."
    data = inputs.describe_data(settings.globe_data, settings)
    split = " (development queries)" if settings.query_split == "development" else ""
    return f"Data: {data}{split}. {roles} Training ranker: {ranker}. Guard {'on' if settings.guard else 'off'}."


def select(episodes: pd.DataFrame, **labels: object) -> pd.DataFrame:
    return episodes[(episodes[list(labels)] == pd.Series(labels)).all(axis=1)]


def mrg_by(episodes: pd.DataFrame, *labels: str, metric: str = "mrg") -> pd.DataFrame:
    """A metric and its interval for each combination of labels."""
    found = [(key, estimate(by_episode(part)[metric])) for key, part in episodes.groupby(list(labels), sort=False)]
    rows = [dict(zip(labels, key, strict=True)) | mean.columns(metric) | {"n": mean.n} for key, mean in found]
    return pd.DataFrame(rows, columns=[*labels, metric, "low", "high", "n"])


def four_metrics(episodes: pd.DataFrame) -> dict[str, float]:
    found = metrics(episodes)
    row = found.pop("mrg").columns("mrg")
    for name, value in found.items():
        row |= columns(name, value)
    return row | {"n": len(by_episode(episodes)), "failed": int(episodes.gain.isna().sum())}


def main_table(records: Records, settings: Settings) -> pd.DataFrame:
    """Each method on each ranker, with its paired gain over the static handbook and over GLOBE."""
    episodes, runs, rows = records["episodes"], records["runs"], []
    queries = select(records["slates"], side="test").set_index("episode")["query"]
    for ranker in dict.fromkeys([settings.ranker, *settings.held_out_rankers]):
        for method in (name for name in METHODS if name in set(runs.method)):
            row = {"method": method, "ranker": ranker, "held_out": ranker != settings.ranker}
            own, sizes = select(episodes, method=method, ranker=ranker), select(runs, method=method)
            if own.empty:
                rows.append(row | {"status": "not tested"})
                continue
            row |= four_metrics(own) | {"queries": queries[own.episode].nunique()}
            row |= {"behaviors": sizes.behaviors.mean(), "active": sizes.active.mean()}
            row |= {"ranker_calls": sizes.ranker_calls.mean(), "refused": (own.refused > 0).mean()}
            for other in ("static", "globe"):
                gain = difference(own, select(episodes, method=other, ranker=ranker))
                row |= columns(f"over_{other}", gain)
            paper = published.MAIN.mrg.get(method) if ranker == settings.ranker else None
            rows.append(row | {"published_mrg": paper, "status": "tested"})
    return pd.DataFrame(rows)


def by_category(records: Records, settings: Settings) -> pd.DataFrame:
    table = mrg_by(select(records["episodes"], ranker=settings.ranker), "method", "category")
    return table.sort_values(["category", "method"], key=lambda c: c.map(METHODS.index) if c.name == "method" else c)


def by_listing(records: Records, settings: Settings) -> pd.DataFrame:
    """GLOBE's gain by starting rank, and apart for listings that a 256-token window cuts."""
    episodes = select(records["episodes"], method="globe", ranker=settings.ranker).dropna(subset="before")
    cut = episodes.episode.map(select(records["slates"], side="test").set_index("episode").cut)
    ranks = episodes.sort_values("before").assign(subset=lambda e: "rank " + e.before.astype(int).astype(str))
    lengths = episodes.assign(subset=cut.map({True: "cut listing", False: "whole listing"}))
    return pd.concat([mrg_by(lengths, "subset"), mrg_by(ranks, "subset")])


def noise(records: Records) -> Estimate:
    return estimate(records["noise"].set_index("group").drift.abs())


def learning_curve(records: Records) -> pd.DataFrame:
    curve = records["curve"]
    risk = mrg_by(curve, "batch", metric="dsr").rename(columns={"low": "dsr_low", "high": "dsr_high"})
    table = mrg_by(curve, "batch").merge(risk.drop(columns="n"))
    return table.assign(offered=table.batch.map(curve.groupby("batch").offered.first()))


def handbook_of(runs: pd.DataFrame, **labels: object) -> Handbook:
    return Handbook.from_json((select(runs, **labels) if labels else runs).handbook.iloc[0])


def behaviors_table(records: Records, settings: Settings) -> pd.DataFrame:
    """The life of each behavior in GLOBE's first seed: the batch after which each thing happened, and its record."""
    usage, rows = select(records["usage"], seed=settings.seed), []
    for b in handbook_of(records["runs"], method="globe", seed=settings.seed).behaviors:
        own, last = select(usage, behavior=b.id).set_index("batch"), usage.batch.max()
        version = pd.concat([own.version, pd.Series({last + 1: b.version})])
        row: dict[str, object] = {
            "id": b.id,
            "name": b.name,
            "instruction": b.instruction,
            "fields": " ".join(b.fields),
        }
        row |= {
            "added": version.index[0] - 1,
            "modified": " ".join(str(n - 1) for n in version.index[version.diff() > 0]),
        }
        row |= {"deactivated": None if b.active else own.index[own.active].max()}
        rows.append(row | {"helpful": b.helpful, "harmful": b.harmful, "neutral": b.neutral})
    return pd.DataFrame(rows)


def transfer_table(records: Records) -> pd.DataFrame:
    episodes, rows = records["episodes"], []
    unseen = select(episodes, trained_on="others")
    for category, part in [*unseen.groupby("category"), ("all", unseen)]:
        full = select(episodes, trained_on="all").query("episode in @part.episode")
        loss = difference(full, part)
        row = {
            "category": category,
            **estimate(by_episode(part).mrg).columns("mrg"),
            "mrg_trained_on_all": full.gain.mean(),
        }
        row |= columns("loss", loss) | {"n": loss.n}
        rows.append(row | {"published_loss": published.TRANSFER_LOSS if category == "all" else None})
    return pd.DataFrame(rows)


def backbones_table(records: Records, settings: Settings) -> pd.DataFrame:
    rows = []
    for name in settings.backbones:
        own = select(records["episodes"], backbone=name) if records else []
        if len(own):
            size = select(records["runs"], backbone=name).behaviors.mean()
            rows.append({"backbone": name, **four_metrics(own), "behaviors": size, "status": "tested"})
        else:
            rows.append({"backbone": name, "status": "not tested"})
    return pd.concat([pd.DataFrame(rows), published.BACKBONES.assign(status="published")])


def controls_table(records: Records) -> pd.DataFrame:
    episodes = records["episodes"]
    refused = (episodes.refused > 0).groupby(episodes.method).mean()
    return mrg_by(episodes, "method").assign(refused=lambda table: table.method.map(refused))


def case_html(records: Records) -> str:
    """The case study's two edits as coloured diffs, and the records of the behaviors involved."""
    pieces, used = [], set()
    for when, e in zip(
        ["With the seed handbook", "With the trained handbook"], records["case"].itertuples(), strict=False
    ):
        story = f"Query: {e.query}\n{when}: rank {e.before} → {e.after}, using {e.behaviors or 'no behavior'}."
        pieces += [
            paragraph_html(story),
            diff_html(Listing(**json.loads(e.original)), Listing(**json.loads(e.rewrite))),
        ]
        used.update(e.behaviors.split())
    involved = tuple(b for b in handbook_of(records["runs"]).behaviors if b.id in used)
    return "".join(pieces) + Handbook(involved)._repr_html_() if involved else ""
