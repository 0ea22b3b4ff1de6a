"""OptAgent's study on a user's small files, with roles set by import path."""

import json
from pathlib import Path

import pandas as pd
import pytest

from shelflab import Listing, load_settings
from shelflab.errors import ShelflabError
from shelflab.study.claims import verdicts
from shelflab.study.notebook import Study
from shelflab.study.optagent import cast, cautions, correlation, outcomes, summary
from shelflab.study.optagent_claims import claims

KINDS = ["mug", "lamp", "sock", "drill"]
TITLES = [f"{colour} {kind}" for kind in KINDS for colour in ("red", "blue", "green")]
KEYLESS = {"held_out_judge": "far", "models": {"far": {"model": "m", "key_variable": "SHELFLAB_NO_SUCH_KEY"}}}


class Blindfold:
    """An engine that finds nothing but the first listing."""

    def __init__(self, listings):
        self.first = listings[:1]

    def search(self, query, size):
        return self.first


def small_study(folder: Path, queries, **settings):
    rows = [{"id": str(n), "title": title} for n, title in enumerate(TITLES)]
    pd.DataFrame(rows).to_csv(folder / "listings.csv", index=False)
    pd.DataFrame({"query": queries}).to_csv(folder / "queries.csv", index=False)
    files = {"catalogue": str(folder / "listings.csv"), "queries": str(folder / "queries.csv")}
    return Study(out=str(folder), shopper="cross-encoder", **files, **KEYLESS, **settings)


def test_an_own_engine_is_an_extra_row_and_human_labels_are_used(tmp_path):
    queries = TITLES[:8]
    labels = [{"query": q, "listing_id": n, "label": int(q == t)} for q in queries for n, t in enumerate(TITLES)]
    pd.DataFrame(labels).to_csv(tmp_path / "labels.csv", index=False)
    study = small_study(tmp_path, queries, engine=f"{__name__}:Blindfold", labels=str(tmp_path / "labels.csv"))
    compared = study.run("optagent_comparison")
    overall = summary(outcomes(compared), "method").set_index("method")
    assert (overall.ndcg10["original"], overall.ndcg10["own"]) == (1, 1 / 8)  # only "red mug" is first in the catalogue
    assert overall.ndcg10_gain["own"] == 0  # against the query as typed on the same engine
    assert overall.judge_calls["best_of_n_matched"] >= overall.judge_calls["optagent"]
    assert overall.held_out_fitness.isna().all()
    assert "red" not in json.dumps(compared["outcomes"].to_numpy().tolist())
    assert correlation(study.run("optagent_agreement")["pairs"], "five_shoppers", "pair").mean > 0.8


def test_too_little_data_is_explained_and_gets_no_verdict(tmp_path):
    study = small_study(tmp_path, ["blue lamp"], verdicts=True, page_size=20)
    notes = cautions(study.run("optagent_comparison"), study.settings)
    assert all(phrase in notes for phrase in ("1 query", "fit on one page", "no human labels", "no key"))
    assert set(verdicts(claims(study)).verdict) == {"not tested"}


def test_a_catalogue_that_answers_few_queries_stops_the_run(tmp_path):
    with pytest.raises(ShelflabError, match=r"3 of 4 queries.*retrieve nothing"):
        small_study(tmp_path, ["mug", "kayak", "violin", "tent"]).run("optagent_comparison")


def test_the_roles_for_a_catalogue_are_where_the_docs_say():
    roles = cast.roles(load_settings("quick"), [Listing("1", "Red mug")])
    assert [listing.id for listing in roles.results("mug")] == ["1"]
