"""Statistics, verdicts and settings."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.models import cache, local, pretrained, work
from shelflab.models.parallel import overlap
from shelflab.optagent import Fitness
from shelflab.optagent.roles import Rules
from shelflab.profiles import Settings, load_settings
from shelflab.stats import Estimate, bootstrap, estimate, holm
from shelflab.study import globe_claims, inputs, shelf
from shelflab.study.claims import Claim, verdicts
from shelflab.study.compare import difference, mean, target, values


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_six_positive_groups_give_the_exact_sign_flip_p():
    assert estimate(pd.Series([1, 2, 3, 4, 5, 6])).p == pytest.approx(2 / 64, abs=0.005)
    assert np.isnan(estimate(pd.Series([1, 2, 3, 4, 5])).low)


@given(st.lists(st.integers(-9, 9), min_size=6, max_size=20))
def test_copies_within_a_group_add_no_confidence(numbers):
    once = pd.Series(numbers)
    alone, copied = estimate(once), estimate(pd.concat([once] * 4))
    assert (copied.low, copied.high, copied.p) == pytest.approx((alone.low, alone.high, alone.p))


def test_intervals_cover_the_truth_about_95_times_in_100():
    samples = np.random.default_rng(0).normal(size=(100, 60))
    assert 88 <= sum(e.low < 0 < e.high for e in (estimate(pd.Series(row)) for row in samples)) <= 99


def test_seeds_that_disagree_leave_no_confidence_however_many_queries_agree():
    rows = pd.DataFrame(
        [(query, seed, score) for query in range(50) for seed, score in enumerate([3, 3, -3])],
        columns=["query", "seed", "x"],
    )
    found = mean(rows, "x")
    assert (found.mean, found.low, found.high, found.n) == (1, -3, 3, 50)
    assert found.p == pytest.approx(2 * 7 / 27, abs=0.02)  # the bad seed is drawn twice or more in 7 of 27 draws
    assert bootstrap(values(rows, "x").to_frame(), np.mean, 500).low == -3


def test_a_baseline_with_one_seed_is_paired_with_every_seed():
    trained = pd.DataFrame({"query": [0, 0], "seed": [0, 1], "method": "trained", "x": [2, 6]})
    rows = pd.concat([trained, pd.DataFrame({"query": [0], "seed": 0, "method": "static", "x": 1})])
    assert difference(rows, "x", "trained", "static").mean == 3
    assert difference(rows, "x", "trained", "absent").n == difference(pd.DataFrame(), "x", "a", "b").n == 0


def test_the_weakest_backbones_gain_leaves_out_the_static_handbooks():
    rows = pd.DataFrame({"backbone": "m", "method": ["globe", "static"], "episode": 0, "gain": [3, 1]})
    settings = load_settings(backbones=["m"], models={"m": {"model": "m"}})
    ((_, _, ours, _),) = globe_claims._backbones(SimpleNamespace(run=lambda _: {"episodes": rows}, settings=settings))
    assert ours.mean == 3


def test_a_meter_counts_each_distinct_request_once_across_threads_and_weighs_it_by_size():
    with work.Meter().running() as outer:
        work.note("editor", "a hosted model", "x" * 400)
        with work.Meter().running() as inner:
            overlap(lambda text: work.note("guard", pretrained.FLAN_LARGE, text), ["a" * 40, "b" * 40, "a" * 40])
    work.note("editor", "a hosted model", "too late")
    assert (outer.calls(), outer.calls("guard"), inner.calls()) == (3, 2, 2)
    assert (outer.work("editor"), inner.work()) == pytest.approx((100, 20 * 0.783 / 3.08))


@pytest.mark.parametrize(
    ("boolean", "plain"),
    [
        ('("HD TV" OR led) AND screen', "hd tv led screen"),
        ('tires AND NOT (rims OR hubs) AND NOT "steel wheel" AND mower', "tires mower"),
    ],
)
def test_a_boolean_search_as_plain_words(boolean, plain):
    assert public.plain_words(boolean) == plain


def test_a_bootstrap_p_can_survive_a_correction_over_a_hundred_claims():
    assert 100 * bootstrap(pd.DataFrame({"x": range(1, 9)}), np.mean).p < 0.05


def test_verdicts_follow_the_corrected_p_and_the_sign():
    found = [Estimate(1, p=0.001), Estimate(-1, p=0.001), Estimate(1, p=0.03), Estimate(1, p=0.6), None]
    claims = [Claim("paper", "claim", 1, ours) for ours in found]
    assert list(verdicts(claims).verdict) == ["holds", "fails", "inconclusive", "inconclusive", "not tested"]
    assert set(verdicts(claims, give_verdicts=False).verdict) == {"not tested"}


def test_settings_are_typed_and_a_misspelling_names_the_nearest():
    assert load_settings(guard="false", batch_size="7", backbones="e5,flan-t5").model_dump(
        include={"guard", "batch_size", "backbones"}
    ) == {"guard": False, "batch_size": 7, "backbones": ["e5", "flan-t5"]}
    with pytest.raises(ShelflabError, match="Did you mean 'batch_size'"):
        load_settings(batchsize=7)
    with pytest.raises(ShelflabError, match="'seed'"):
        load_settings(seed="soon")


def test_the_settings_and_the_library_agree_on_optagents_defaults():
    settings, rules = Settings(), Rules()
    for name in ("page_size", "population", "generations", "crossover", "mutation"):
        assert getattr(settings, name) == getattr(rules, name)
    assert rules.fitness == Fitness(spend_scale=settings.spend_scale)


def test_an_effect_whose_interval_excludes_the_published_one_is_smaller_than_published():
    claims = [Claim("paper", "claim", paper, Estimate(0.1, -0.1, 0.3, p=0.4)) for paper in (0.5, 0.2, None)]
    assert list(verdicts(claims).verdict) == ["smaller than published", "inconclusive", "inconclusive"]


def test_a_target_is_met_only_by_its_whole_interval():
    found = [Estimate(3, 2.1, 4), Estimate(3, 1.9, 4), Estimate(3)]
    assert [target("t", ours, above=2)["status"] for ours in found] == ["met", "missed", "not tested"]
    assert [target("t", found[0], below=bar)["status"] for bar in (4.1, 3.9)] == ["met", "missed"]


def test_imports_run_one_way_and_nothing_is_patched():
    layers = ["runner", "apply", "study", "globe optagent", "guard", "data", "models"]
    level = {name: n for n, names in enumerate(layers) for name in names.split()}
    for file in shelf.LIBRARY.rglob("*.py"):
        source, home = file.read_text(encoding="utf-8"), file.relative_to(shelf.LIBRARY).parts[0]
        lines = re.findall(r"from shelflab(?:\.(\w+)\S* import| import (.*))", source)
        used = {name for line in lines for name in re.findall(r"\w+", " ".join(line))} & level.keys() - {home}
        assert home not in level or all(level[name] > level[home] for name in used), file
        assert "unittest" not in source and (home != "apply" or "study" not in used), file


def test_a_public_file_is_read_again_once_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(public, "SAMPLE", shutil.copytree(public.SAMPLE, tmp_path / "sample"))
    assert len(inputs.dataset("sample", load_settings()).queries) == 100
    (public.SAMPLE / "queries.csv").write_text("query,segment,language\nred mug,head,English")
    assert [query.text for query in inputs.dataset("sample", load_settings()).queries] == ["red mug"]


def test_another_revision_of_a_local_model_gets_none_of_the_first_ones_answers(empty_cache, monkeypatch):
    def answer(new):
        return local._call("ranker", pretrained.E5, [1, 2], 2, lambda: new)

    cache.remember("ranker", pretrained.E5, [1, 2], lambda: "first")  # stored by name alone, as 0.1.0 did
    assert answer("again") == "first"
    with monkeypatch.context() as patch:
        patch.setitem(pretrained.REVISIONS, pretrained.E5, "0" * 40)
        assert (answer("second"), answer("again")) == ("second", "second")
    assert answer("again") == "first"
