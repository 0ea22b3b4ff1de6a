"""Retired and substituted models: what is skipped, what stops a run, and what counts as the paper's evidence."""

import numpy as np
import pytest
from chat_study import SIZES
from fake_server import FakeServer

from shelflab import cast
from shelflab.data import public, splits
from shelflab.errors import ShelflabError
from shelflab.models import parallel
from shelflab.profiles import load_settings
from shelflab.spending import GLOBE, OPTAGENT, prepare
from shelflab.study import globe_claims, inputs, optagent_claims
from shelflab.study.claims import are_published, verdicts
from shelflab.study.notebook import Study

RETIRED = [
    "404",
    "410",
    "400",
    (403, {"error": {"code": "model_not_found", "message": "No access"}}),
    (200, {"model": "successor", "choices": [{"message": {"content": '{"word": "shelf"}'}}]}),
]
TINY = SIZES | {"batches": 1, "batch_size": 2, "dev_episodes": 1, "test_episodes": 1, "guard": False}
TINY |= {"test_queries": 1, "page_size": 1}


@pytest.fixture
def server(empty_cache, monkeypatch):
    monkeypatch.setattr(parallel, "_width", parallel._width)
    monkeypatch.setattr("shelflab.globe.loop.vector", lambda *_: np.zeros(1))
    with FakeServer() as server:
        yield server


def choices(server, out, main="gpt-5.4", other="qwen/qwen3.5-122b-a10b", price=1, **changes):
    models = {"main": main, "other": other}
    models = {name: {"model": model, "base_url": server.url, "output_price": price} for name, model in models.items()}
    held_out = {"held_out_rankers": ["other"], "backbones": ["other"], "held_out_judge": "other"}
    roles = dict.fromkeys(GLOBE + OPTAGENT, "main") | held_out
    return TINY | roles | {"models": models, "budget": 9, "out": str(out)} | changes


@pytest.mark.parametrize("fault", RETIRED)
def test_a_retired_model_is_skipped_if_it_is_held_out_and_else_stops_the_run(server, tmp_path, fault):
    server.fault = lambda request: fault if request.body["model"] == "old" else None
    settings = load_settings(**choices(server, tmp_path, other="old"))
    with pytest.warns(UserWarning, match="old is skipped"):
        without = prepare(settings)
    assert cast.held_out_judge(without) is None and without.is_available("main")
    with pytest.raises(ShelflabError, match="old"):
        prepare(settings.model_copy(update={"shopper": "other"}))
    server.fault = lambda _: None
    assert cast.held_out_judge(prepare(settings))


def test_an_outage_of_a_held_out_model_is_not_taken_for_its_retirement(server, tmp_path):
    server.fault = lambda request: "503" if request.body["model"] == "busy" else None
    with pytest.raises(ShelflabError, match="503"):
        prepare(load_settings(**choices(server, tmp_path, other="busy")))


@pytest.fixture
def as_if_on_the_papers_data(monkeypatch):
    """E-GEO's and Etsy's files are not bundled, so the sample goes by their names."""
    dataset = inputs.dataset
    monkeypatch.setattr(inputs, "dataset", lambda _, settings: dataset("sample", settings))
    monkeypatch.setattr(inputs, "data_files", lambda *_: [])
    monkeypatch.setattr(splits, "split_egeo", lambda *sizes: splits.split(public.sample(), *sizes))
    return {"globe_data": "egeo", "optagent_data": "etsy"}


def test_globes_claims_follow_the_held_out_models_that_really_answered(server, tmp_path, as_if_on_the_papers_data):
    def judged(**changes):
        study = Study(**choices(server, tmp_path, **as_if_on_the_papers_data, **changes))
        table = verdicts(globe_claims.claims(study))
        elsewhere = table.claim.str.contains("held-out|backbone")
        return table[~elsewhere], table[elsewhere]

    main, elsewhere = judged(other="gemini-3.6-flash")
    assert set(main.evidence) == {"direct"} and set(elsewhere.evidence) == {"analogue"}
    assert elsewhere.ours.notna().all()

    # The paper's held-out model passes its first small call, and is then retired.
    server.fault = lambda request: "404" if "qwen" in request.body["model"] and not request.is_probe else None
    with pytest.warns(UserWarning, match="is skipped"):
        _, elsewhere = judged()
    assert elsewhere.ours.isna().all() and set(elsewhere.verdict) == {"not tested"}
    assert elsewhere.note.str.contains("Not tested: other").all()


def test_evidence_is_direct_only_if_the_papers_model_answered_from_the_cache_and_on_a_redraw_too(
    server, tmp_path, as_if_on_the_papers_data
):
    def evidence(out, **changes):
        given = choices(server, tmp_path / out, "gemini-2.5-flash", "judge", 0, **as_if_on_the_papers_data)
        return {claim.direct for claim in optagent_claims.claims(Study(**given | changes))}

    server.model = "gemini-3.5-flash-lite"
    with pytest.warns(UserWarning, match="with gemini-3.5-flash-lite"):
        assert evidence("first") == {False}
    server.model, asked = None, len(server.requests)
    assert evidence("from the cache") == {False} and all(r.is_probe for r in server.requests[asked:])
    assert evidence("first", redraw=True) == {False}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHELFLAB_CACHE", str(tmp_path / "another cache"))
        assert evidence("true") == evidence("true", redraw=True) == {True}
    for file in tmp_path.glob("true/**/manifest.json"):  # records that do not say who answered
        file.write_text(file.read_text().replace('"confirmed"', '"other"'))
    assert evidence("true", redraw=True) == {False}


@pytest.mark.parametrize(
    ("model", "same"),
    [
        ({"model": "google/gemini-2.5-flash"}, True),
        ({"model": "gemini-2.5-flash", "takes_temperature": False}, False),
        ({"model": "gemini-2.5-flash-lite"}, False),
        ({"model": "gemini-3.5-flash-lite"}, False),
    ],
)
def test_no_other_shopper_counts_as_the_papers(model, same):
    assert are_published(["m"], ["Gemini-2.5-Flash"], load_settings(models={"m": model})) == same
