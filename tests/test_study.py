"""Statistics, verdicts, settings, and when records are reused."""

import ast
import json
import shutil
import sys
from pathlib import Path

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
from shelflab.profiles import load_settings
from shelflab.stats import Estimate, bootstrap, estimate, holm
from shelflab.study import fingerprint, inputs, records
from shelflab.study.claims import Claim, verdicts
from shelflab.study.globe import modify_tables

LIB = Path(__file__).parents[1] / "lib"
RECORDS = LIB.parent / "results/reference/records"


def read_fingerprint(name):
    return json.loads((RECORDS / name / "manifest.json").read_bytes())["fingerprint"]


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
    settings, rules = load_settings("reference"), Rules()
    for name in ("page_size", "population", "generations", "crossover", "mutation"):
        assert getattr(settings, name) == getattr(rules, name)
    assert rules.fitness == Fitness(spend_scale=settings.spend_scale)


def test_forced_modifies_are_set_against_their_controls_and_the_placebo():
    changes = [("below average", 0.3, 0.1), ("below average", 0.0, 0.1), ("below average", None, 0.1)]
    changes += [("above average", 0.9, 0.0)]  # picked as weak, but strong over its whole record
    narrowed = pd.DataFrame(changes, columns=["group", "change", "control_change"]).assign(run=0, arm="below average")
    gains = {"placebo": [2, 0], "below average": [1, 0], "above average": [3, 3]}
    episodes = pd.concat(pd.DataFrame({"episode": [0, 1], "gain": g, "arm": arm}) for arm, g in gains.items())
    null = {"comparisons": narrowed, "narrowed": narrowed, "episodes": episodes.assign(group=0, category="")}
    below, above = modify_tables.forced(null).itertuples()
    assert (below.modified, below.modified_lost, below.n, below.share_improved, above.n) == (3, 1, 2, 0.5, 0)
    assert (below.adjusted_gain_pp, below.mrg_change, above.mrg_change) == pytest.approx((5, -0.5, 2))
    placebo_only = modify_tables.forced({"comparisons": narrowed.drop(columns="arm")})  # as 0.1.0 recorded it
    assert list(placebo_only.n) == [0, 0] and placebo_only.mrg_change.isna().all()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs an experiment whose one record is the number of times that it has been computed."""
    monkeypatch.setattr(fingerprint, "LIBRARY", tmp_path / "library")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "library/globe").mkdir(parents=True)
    computed = []

    def experiment(settings):
        computed.append(settings)
        return {"count": pd.DataFrame({"n": [len(computed)]})}

    experiment.paper = "globe"
    return lambda **changes: records.run(experiment, load_settings(out=str(tmp_path), **changes))["count"].n[0]


def test_records_are_reused_until_a_setting_that_they_depend_on_changes(run):
    assert [run(), run(), run(page_size=3), run(budget=5), run(seed=1)] == [1, 1, 1, 1, 2]


def test_a_changed_model_recomputes_and_a_changed_price_does_not(run):
    def model(**values):
        return {"editor": "m", "models": {"m": {"model": "a", **values}}}

    assert [run(**model()), run(**model(input_price=9)), run(**model(model="b"))] == [1, 1, 2]


OWN_FILES = ("mine/words.py", "mine/roles/prompt.md", "helpers/words.py", "My_Prompt.txt", "prompts/editor.j2")


@pytest.fixture
def own(tmp_path):
    """Settings that name a user's module, package and file."""
    for name in ("own_role.py", "mine/roles/editor.py", "queries.csv", *OWN_FILES):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("query = 1")
    (tmp_path / "beside.py").write_text("def later():\n    from helpers import words")
    yield {"reflector": "own_role:query", "editor": "mine.roles.editor:query", "queries": str(tmp_path / "queries.csv")}
    for name in ("own_role", "mine", "mine.roles", "mine.roles.editor"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("file", "part"),
    [
        ("library/globe/chat.py", "library"),
        ("own_role.py", "own code"),
        *((name, "own code") for name in OWN_FILES),
        ("queries.csv", "data"),
    ],
)
def test_a_changed_prompt_role_or_data_file_is_stale_to_redraw_and_recomputes(run, own, tmp_path, file, part):
    assert run(**own) == run(**own) == 1
    (tmp_path / file).write_text("query = 2")
    with pytest.warns(UserWarning, match=f"Stale records: the {part} changed"):
        assert run(redraw=True, **own) == 1
    if file == "own_role.py":
        with pytest.raises(ShelflabError, match="Restart the kernel"):
            run(**own)
        fingerprint._first_seen.clear()  # as a restart does
    assert run(**own) == 2


def test_what_a_run_writes_beside_a_role_recomputes_nothing(run, own, tmp_path):
    run(**own)
    (tmp_path / "prompt_trial").mkdir()
    for name in ("calls.txt", "prompt_trial/table.csv"):
        (tmp_path / name).write_text("1")
    assert run(**own) == 1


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


@pytest.mark.filterwarnings("error")
def test_redraw_needs_records_but_not_the_files_that_made_them(run, own, tmp_path):
    with pytest.raises(ShelflabError, match="no records"):
        run(redraw=True, **own)
    run(**own)
    (tmp_path / "queries.csv").unlink()
    assert run(redraw=True, **own) == 1


def test_a_changed_copy_of_a_public_data_set_is_stale_to_redraw(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFLAB_DATA", str(tmp_path))
    (tmp_path / "esci").mkdir()
    for name in public.SOURCES.keys() - {"etsy/final_queries.csv"}:
        (tmp_path / name).write_text("1")
    run(globe_data="esci")
    (tmp_path / "esci/train.json").write_text("2")
    with pytest.warns(UserWarning, match="the data changed"):
        run(globe_data="esci", redraw=True)


def test_the_role_that_ones_own_is_paired_with_is_in_the_fingerprint(run, own, tmp_path):
    def with_profile(reflector, model):
        (tmp_path / "mine.toml").write_text(f'reflector = "{reflector}"\nmodels.m.model = "{model}"')
        return run(profile=str(tmp_path / "mine.toml"), **own)

    assert [with_profile(*pair) for pair in [("local", "a"), ("local", "b"), ("m", "b"), ("m", "c")]] == [1, 1, 2, 3]


def test_a_role_that_is_in_no_file_is_refused(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "typed_in_a_cell", type(sys)("typed_in_a_cell"))
    with pytest.raises(ShelflabError, match="is in no file"):
        run(reflector="typed_in_a_cell:Mine")


def imported_by(file):
    """The library's modules that a file imports, or takes names from."""
    nodes = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)]
    names = [(f"{node.module}.{alias.name}", node.module) for node in nodes for alias in node.names]
    paths = [[LIB / name.replace(".", "/") for name in pair] for pair in names]
    options = [[option for p in pair for option in (p.with_suffix(".py"), p / "__init__.py")] for pair in paths]
    return {found for files in options if (found := next(filter(Path.is_file, files), None))}


@pytest.mark.parametrize("paper", fingerprint.PAPERS)
def test_the_fingerprint_covers_all_the_code_that_an_experiment_imports(paper):
    modules = (LIB / "shelflab/study" / paper).glob("*.py")
    stored = {read_fingerprint(home.name)["experiment"] for home in RECORDS.glob(f"{paper}_*")}
    experiments = {file for file in modules if fingerprint.checksum([file]) in stored}
    covered = {file for file in fingerprint.library_code(paper) if file.suffix == ".py"}
    beyond = {file for importer in covered | experiments for file in imported_by(importer)} - covered
    change_no_record = {"errors.py", "files.py", "stats.py", "profiles/__init__.py", "study/records.py"}
    assert len(experiments) >= 5
    assert {file.relative_to(LIB / "shelflab").as_posix() for file in beyond} <= change_no_record


def test_the_peers_records_come_from_its_benchmark_as_it_is_now():
    benchmark = LIB.parent / "benchmarks/gepa_peer.py"
    assert read_fingerprint("globe_gepa_peer")["experiment"] == fingerprint.checksum([benchmark])
