import pytest
from fake_server import FakeServer

from shelflab.apply import job
from shelflab.errors import ShelflabError
from shelflab.models import account, parallel
from shelflab.profiles import load_settings
from shelflab.runner import run
from shelflab.spending import is_paid, prepare, run_name
from shelflab.study import shelf
from shelflab.study.estimate import estimate
from shelflab.study.notebook import Study


@pytest.fixture
def server(empty_cache, monkeypatch):
    monkeypatch.setattr(parallel, "_width", parallel._width)
    for variable in ("OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "UNSET_KEY"):
        monkeypatch.delenv(variable, raising=False)
    with FakeServer() as server:
        yield server


def choices(server, **changes):
    paid = {"model": "paid", "base_url": server.url, "input_price": 1, "output_price": 1, "images": True}
    models = {"paid": paid, "keyless": paid | {"model": "keyless", "key_variable": "UNSET_KEY"}}
    roles = {"editor": "paid", "shopper": "paid", "rewriter": "paid", "held_out_rankers": ["keyless", "e5"]}
    return {"models": models, "budget": 1} | roles | changes


def test_each_role_is_tried_once_with_its_own_parameters(server):
    prepare(load_settings(**choices(server)))
    prepare(load_settings(**choices(server)))
    tried = {request.body["temperature"]: "image_url" in request.key for request in server.requests}
    assert tried == {0: False, 0.7: False, 1: True} and len(server.requests) == 3
    assert account.Account(run_name(load_settings())).spent == pytest.approx(server.billed.total() / 1e6)


def test_the_local_cast_and_redrawing_need_no_budget_or_call(server):
    for settings in (load_settings(), load_settings(**choices(server, redraw=True, budget=None))):
        prepare(settings)
        assert not is_paid(settings) and not server.requests


def test_a_paid_run_needs_a_budget(server):
    settings = load_settings(**choices(server, budget=None))
    with pytest.raises(ShelflabError, match="needs a budget"):
        prepare(settings)
    assert is_paid(settings) and not server.requests


@pytest.mark.parametrize(
    ("status", "advice"), [("401", "key"), ("404", "model's name"), ("400", "settings"), ("403", "key")]
)
def test_a_wrong_key_model_or_parameter_fails_at_the_first_call(server, status, advice):
    server.fault = lambda request: status if request.body["temperature"] == 1 else None
    with pytest.raises(ShelflabError, match=advice):
        prepare(load_settings(**choices(server)))
    assert len(server.requests) <= 3


def test_a_missing_key_is_an_error_unless_the_other_paper_can_run(server):
    with pytest.raises(ShelflabError, match=r"editor, shopper\. Set UNSET_KEY"):
        prepare(load_settings(**choices(server, editor="keyless", shopper="keyless")))
    with pytest.raises(ShelflabError, match="Set UNSET_KEY"):
        prepare(load_settings(**choices(server, shopper="keyless")), ["shopper", "rewriter"])
    with pytest.warns(UserWarning, match="Set UNSET_KEY"):
        prepare(load_settings(**choices(server, shopper="keyless")))


def test_a_hosted_model_with_no_prices_counts_as_paid():
    assert is_paid(load_settings(editor="m", models={"m": {"model": "m"}}))
    assert not is_paid(load_settings(editor="m", models={"m": {"model": "m", "input_price": 0, "output_price": 0}}))


@pytest.mark.parametrize("profile", ["openai", "paper"])
def test_the_paid_profiles_are_priced_and_ask_for_their_key(server, profile):
    settings = load_settings(profile, budget=20)
    assert is_paid(settings) and not any(model.lacks_prices for model in settings.models.values())
    with pytest.raises(ShelflabError, match="OPENAI_API_KEY"):
        prepare(settings)


def test_a_profiles_key_does_not_follow_its_model_to_another_server(server):
    moved = load_settings("paper", models={"gemini-flash": {"base_url": server.url}})
    assert moved.models["gemini-flash"].key_variable == ""
    assert moved.models["qwen"].key_variable == "OPENROUTER_API_KEY"


def test_a_catalogue_that_the_queries_cannot_search_stops_a_paid_run_before_any_notebook(server, tmp_path):
    (tmp_path / "catalogue.csv").write_text("id,title\n1,Steel lamp\n")
    (tmp_path / "queries.csv").write_text("query\nmug\nsocks\ntent\n")
    files = {name: str(tmp_path / f"{name}.csv") for name in ("catalogue", "queries")}
    with pytest.raises(ShelflabError, match=r"^3 of 3 queries.*retrieve nothing"):
        run.run(shelf.find(), load_settings(**choices(server, out=str(tmp_path), **files)), {})
    assert all(request.is_probe for request in server.requests)


def test_only_the_paper_being_run_is_tried_and_before_its_experiment(server, tmp_path, monkeypatch):
    server.fault = lambda request: "404" if request.body["temperature"] else None  # OptAgent's roles

    def globe_experiment(settings):
        assert len(server.requests) == 1
        return {}

    study = Study(**choices(server, out=str(tmp_path)))
    study.run(globe_experiment)
    monkeypatch.setattr(run, "_run_one", lambda path, *_: run.Outcome(path.stem, 0))
    assert run.run(shelf.find(["02"]), study.settings, {}).exists()
    with pytest.raises(ShelflabError, match="404"):
        run.run(shelf.find(), study.settings, {})


def test_each_job_has_its_own_account_and_gives_back_the_studys(server):
    settings = load_settings(**choices(server))
    studys, names = account.current.get(), {account.current.get().run}
    for name in ("optimize", "rewrite"):
        with pytest.raises(KeyError), job.budget(name, settings, ["editor"], None):
            names.add(account.current.get().run)
            raise KeyError
        assert account.current.get() is studys
    assert len(names) == 3


def test_another_model_inherits_no_prices_and_is_not_estimated_at_nothing():
    assert load_settings("openai", models={"luna": {"model": "gpt-6-luna"}}).models["luna"].input_price == 0.1
    settings = load_settings("openai", models={"luna": {"model": "gpt-5.4", "input_price": 2.5}})
    assert (settings.models["luna"].input_price, settings.models["luna"].output_price) == (2.5, None)
    with pytest.raises(ShelflabError, match=r"-p models\.luna\.output_price"):
        estimate(settings)
