"""When records are reused, what their manifest says, and how they are redrawn."""

import json
import shutil
import sys
import uuid
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest

from shelflab.data import public
from shelflab.errors import ShelflabError
from shelflab.models import ledger
from shelflab.models.endpoint import Endpoint
from shelflab.models.pretrained import REVISIONS
from shelflab.profiles import load_settings
from shelflab.runner.run import fresh_cache
from shelflab.study import fingerprint, provenance, records, redraw
from shelflab.study.compare import mean
from shelflab.study.notebook import Study

OWN_FILES = ("mine/words.py", "mine/roles/prompt.md", "helpers/words.py", "My_Prompt.txt", "prompts/editor.j2")
SIZES = {"seed": 0, "seeds": 3, "catalogue": "", "queries": "", "labels": "", "globe_data": "sample"}
ROLES = {"editor": "gpt", "ranker": "e5", "guard": False, "dropped_since": 1, "models": {"gpt": {"model": "gpt-old"}}}


def token(*read):
    """Records that differ each time they are computed."""
    return {"rows": pd.DataFrame({"token": [uuid.uuid4().hex]})}


def globe_main(settings):
    return token(settings.seed, settings.editor, settings.reflector)


def globe_null(settings):
    return token(settings.seed, settings.null_runs, settings.population)


def globe_rival(settings, globe_main):
    return {"rows": globe_main["rows"].assign(own=token()["rows"].token)}


def globe_training(settings):
    return token()


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return lambda **changes: load_settings(out=str(tmp_path), **changes)


@pytest.fixture
def run(settings):
    """Runs an experiment, and returns how many times it has been computed."""
    tokens = {}

    def run(experiment=globe_main, **changes):
        tokens.setdefault(experiment, set()).add(records.load(experiment, settings(**changes))[0]["rows"].token[0])
        return len(tokens[experiment])

    return run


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


def test_records_are_reused_until_a_setting_that_they_read_changes(run):
    changes = [{}, {}, {"page_size": 3}, {"budget": 5}, {"null_runs": 9}, {"population": 9}, {"seed": 1}]
    assert [run(globe_main, **change) for change in changes] == [1, 1, 1, 1, 1, 1, 2]
    assert [run(globe_null, **change) for change in changes] == [1, 1, 1, 1, 2, 3, 4]


def test_a_changed_model_recomputes_and_a_changed_price_or_unused_model_does_not(run):
    def with_model(other="b", **values):
        return run(editor="m", models={"m": {"model": "a", **values}, "unused": {"model": other}})

    assert [with_model(), with_model(input_price=9, connections=1), with_model("c")] == [1, 1, 1]
    assert [with_model(model="b"), with_model(model="b", parameters={"top_p": 0.5})] == [2, 3]


def test_a_new_field_of_a_chat_model_counts(settings):
    class Later(Endpoint):
        brevity: int = 1

    later = settings(editor="m").model_copy(update={"models": {"m": Later(model="a")}})
    assert fingerprint.settings_used(later)["models"]["m"]["brevity"] == 1


@pytest.mark.parametrize("file", ["own_role.py", *OWN_FILES, "queries.csv"])
def test_a_changed_role_or_data_file_recomputes_and_only_data_is_news_to_a_redraw(run, settings, own, tmp_path, file):
    assert run(**own) == run(**own) == 1
    (tmp_path / file).write_text("query = 2")
    assert run(redraw=True, **own) == 1
    assert ["data files differ" in note for note in redraw.notices(settings(**own))[:1]] == [True] * ("csv" in file)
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


def test_the_role_that_ones_own_is_paired_with_counts_and_is_the_one_in_captions(run, own, tmp_path):
    profile, own = tmp_path / "mine.toml", own | {"profile": str(tmp_path / "mine.toml")}

    def with_profile(editor, model):
        profile.write_text(f'editor = "{editor}"\nmodels.m.model = "{model}"')
        return run(**own)

    assert [with_profile(*pair) for pair in [("local", "a"), ("local", "b"), ("m", "b"), ("m", "c")]] == [1, 1, 2, 3]
    profile.write_text('editor = "local"')
    assert "Editor: c." in Study(out=str(tmp_path), redraw=True, **own).source("globe")


def test_code_that_is_in_no_file_is_refused(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "typed_in_a_cell", type(sys)("typed_in_a_cell"))
    with pytest.raises(ShelflabError, match="is in no file"):
        run(reflector="typed_in_a_cell:Mine")
    exec("def globe_hidden(settings): ...", vars(sys.modules["typed_in_a_cell"]))
    with pytest.raises(ShelflabError, match="could not be noticed"):
        run(sys.modules["typed_in_a_cell"].globe_hidden)


def with_size(size):
    def globe_sized(settings):
        return token(size)

    return globe_sized


def test_an_experiment_made_by_a_function_counts_by_what_it_was_given(settings):
    first, again, other = (records.load(with_size(size), settings())[0]["rows"].token[0] for size in (1, 1, 2))
    assert first == again != other


def test_provenance_is_written_once_and_holds_no_local_path(run, settings, own, tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "_git", lambda *words: "" if words[0] == "status" else "abc1234" + "0" * 33)
    run(**own)
    file = tmp_path / "results/quick/records/globe_main/manifest.json"
    text = file.read_text()
    made = json.loads(text)["provenance"]
    assert provenance.origin(json.loads(text)) == "computed at commit abc1234"
    assert made["packages"]["pandas"] == pd.__version__ and made["revisions"] == REVISIONS
    assert made["settings"]["batches"] == settings().batches and tmp_path.name not in text
    monkeypatch.setattr(provenance, "_git", lambda *words: "later")
    moved = shutil.copy(own["queries"], tmp_path / "mine")
    assert run(**own | {"queries": moved}, batches=9) == run(**own, redraw=True) == 1
    assert file.read_text() == text


def test_a_copy_outside_a_checkout_claims_no_commit(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "LIBRARY", tmp_path)
    assert provenance.origin({"provenance": provenance.provenance("globe", settings())}).endswith("outside a checkout")


def test_redraw_needs_records_but_not_the_files_that_made_them(run, settings, own, tmp_path):
    with pytest.raises(ShelflabError, match="no records"):
        run(redraw=True, **own)
    run(**own)
    assert redraw.as_recorded(settings(**own)).queries == own["queries"]
    (tmp_path / "queries.csv").unlink()
    assert run(redraw=True, **own) == 1 and redraw.notices(settings(**own)) == []


def test_a_redraw_reports_a_changed_copy_of_a_public_data_set(run, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFLAB_DATA", str(tmp_path))
    (tmp_path / "esci").mkdir()
    for name in public.SOURCES.keys() - {"etsy/final_queries.csv"}:
        (tmp_path / name).write_text("1")
    run(globe_data="esci")
    (tmp_path / "esci/train.json").write_text("2")
    assert "data files differ" in redraw.notices(settings(globe_data="esci"))[0]


def test_a_caption_from_older_records_names_their_settings(run, tmp_path):
    run(globe_null, seed=1, null_runs=7)
    run(globe_main, seed=2, null_runs=8, batches=6)
    study = Study(out=str(tmp_path), redraw=True)
    assert (study.settings.seed, study.settings.null_runs, study.settings.batches) == (2, 7, 6)
    study.table("new", study.run(globe_main)["rows"], source="Source.")
    with pytest.warns(UserWarning, match="globe_null was computed with seed = 1"):
        study.table("old", study.run(globe_null)["rows"], source="Source.")
    new, old = (pd.read_csv(study.results / f"{name}.csv").source[0] for name in ("new", "old"))
    assert (new, old) == ("Source.", "Unlike later records, globe_null was computed with seed = 1. Source.")


def write_released(out: Path, name):
    """Records as shelflab 0.1.0 wrote them."""
    home = out / "results/quick/records" / name
    home.mkdir(parents=True, exist_ok=True)
    token()["rows"].to_parquet(home / "rows.parquet")
    made = {"settings": SIZES | ROLES, "library": "1", "experiment": name, "own_code": {}, "data": "d"}
    manifest = {"format": 1, "fingerprint": made | {"without_key": []}, "parts": ["rows"], "seconds": 1, "ledger": []}
    (home / "manifest.json").write_text(json.dumps(manifest))
    return manifest


@pytest.mark.filterwarnings("error")
def test_released_records_redraw_with_their_own_settings(tmp_path):
    assert "an earlier version" in provenance.origin(write_released(tmp_path, "globe_main"))
    study = Study(out=str(tmp_path), redraw=True, models={"gpt": {"model": "gpt-new"}, "e5": {"model": "hosted"}})
    study.table("globe_t", study.run(globe_main)["rows"])
    source = pd.read_csv(study.results / "globe_t.csv").source[0]
    assert "Editor: gpt-old" in source and "e5" in source and "Guard off" in source
    assert "editor = 'gpt'" in redraw.notices(study.asked)[0]
    assert study.run(globe_training)["rows"].equals(study.run(globe_main)["rows"])  # 0.1.0 kept both together
    assert study.run(globe_null)["rows"].empty


def test_a_misspelt_part_or_measure_is_an_error_and_not_a_missing_result(tmp_path):
    found = Study(out=str(tmp_path)).run(globe_main)
    with pytest.raises(KeyError, match="rowz"):
        found["rowz"]
    with pytest.raises(KeyError, match="tokn"):
        mean(found["rows"], "tokn")


def test_an_experiment_is_recomputed_when_the_records_that_it_needs_change(tmp_path):
    def rows(**changes):
        return Study(out=str(tmp_path), **changes).run(globe_rival)["rows"].iloc[0].tolist()

    first = rows()
    assert rows() == rows(null_runs=9) == first
    assert all(new != old for new, old in zip(rows(seed=1), first, strict=True))


def globe_long(settings):
    def stage(n):
        if n == 2 and Path(settings.out, "broken").exists():
            raise KeyboardInterrupt
        ledger.note("editor", "m", calls=1)
        with Path(settings.out, "stages.log").open("a") as log:
            log.write(str(n))
        return {"rows": pd.DataFrame({"n": [n + settings.seed]})}

    return records.in_stages(stage, range(3))


@pytest.mark.parametrize(("seed", "fresh", "computed"), [(0, False, "012"), (1, False, "01012"), (0, True, "01012")])
def test_a_stopped_experiment_keeps_its_stages_unless_it_has_changed(settings, tmp_path, seed, fresh, computed):
    (tmp_path / "broken").touch()
    with pytest.raises(KeyboardInterrupt):
        records.load(globe_long, settings())
    assert not records.manifests(settings())
    (tmp_path / "broken").unlink()
    with fresh_cache() if fresh else nullcontext():
        found, manifest = records.load(globe_long, settings(seed=seed))
    assert list(found["rows"].n) == [seed, seed + 1, seed + 2] and (tmp_path / "stages.log").read_text() == computed
    assert manifest["ledger"] == [{"role": "editor", "model": "m", "calls": 3}]
    assert not list(tmp_path.rglob("stages"))
