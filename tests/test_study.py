"""Statistics, verdicts and settings."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.models import cache, local, pretrained
from shelflab.optagent import Fitness
from shelflab.optagent.roles import Rules
from shelflab.profiles import Settings, load_settings
from shelflab.stats import Estimate, bootstrap, estimate, holm
from shelflab.study import inputs, shelf
from shelflab.study.claims import Claim, verdicts
from shelflab.study.compare import ratio, target


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_six_positive_groups_give_the_exact_sign_flip_p():
    assert estimate(pd.Series([1, 2, 3, 4, 5, 6])).p == pytest.approx(2 / 64, abs=0.005)
    assert np.isnan(estimate(pd.Series([1, 2, 3, 4, 5])).low)


@given(st.lists(st.integers(-9, 9), min_size=6, max_size=20))
def test_copies_within_a_group_add_no_confidence(values):
    once = pd.Series(values)
    alone, copied = estimate(once), estimate(pd.concat([once] * 4))
    assert (copied.low, copied.high, copied.p) == pytest.approx((alone.low, alone.high, alone.p))


def test_intervals_cover_the_truth_about_95_times_in_100():
    samples = np.random.default_rng(0).normal(size=(100, 60))
    assert 88 <= sum(e.low < 0 < e.high for e in (estimate(pd.Series(row)) for row in samples)) <= 99


def test_a_bootstrap_p_can_survive_a_correction_over_a_hundred_claims():
    assert 100 * bootstrap(pd.DataFrame({"x": range(1, 9)}), lambda drawn: drawn.x.mean()).p < 0.05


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


def test_a_ratio_needs_a_denominator_that_is_clearly_above_zero():
    steady, shaky = pd.Series([1.0, 2, 3, 2] * 2), pd.Series([-3.0, 4, -2, 2] * 2)
    assert ratio(2 * steady, steady).mean == 2
    assert ratio(steady, shaky).n == 0


def test_imports_run_one_way_and_nothing_is_patched():
    layers = ["runner", "apply", "study", "globe optagent", "guard", "data", "models"]
    level = {name: n for n, names in enumerate(layers) for name in names.split()}
    for file in shelf.PACKAGE.rglob("*.py"):
        source, home = file.read_text(encoding="utf-8"), file.relative_to(shelf.PACKAGE).parts[0]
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
