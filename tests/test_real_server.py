"""Both chat casts against a real server and a real, if very small, chat model."""

import pytest
from served_model import MODEL, served

from shelflab import cast, globe, optagent
from shelflab.errors import ShelflabError
from shelflab.models import ledger, parallel
from shelflab.profiles import load_settings
from shelflab.spending import GLOBE, OPTAGENT, prepare
from shelflab.types import Listing, Slate

SHELF = (Listing("a", "Steel lamp"), Listing("b", "Red coffee mug"), Listing("c", "Wool socks"))


@pytest.fixture(scope="module")
def url():
    with served() as url:
        yield url


@pytest.fixture(autouse=True)
def own_width(empty_cache, monkeypatch):
    monkeypatch.setattr(parallel, "_width", parallel._width)


def chat_cast(url, roles, **changes):
    model = {"model": MODEL, "base_url": url, "parameters": {"max_tokens": 40}, "connections": 1}
    model |= {"attempts": 1, "failure_limit": 1} | changes
    return load_settings(models={"small": model}, **dict.fromkeys(roles, "small"))


def usage(start):
    return {row["role"]: row for row in ledger.since(start) if row["model"] == MODEL}


def test_globes_chat_cast(url):
    settings, start = chat_cast(url, GLOBE), ledger.snapshot()
    prepare(settings, ["ranker"])
    played = cast.globe_roles(settings)
    handbook = globe.Handbook(globe.SEED_HANDBOOK.behaviors[:1])
    batch = [Slate("coffee mug", SHELF, 1)]
    (step,) = globe.train([batch], handbook, played.editor, played.ranker, played.reflector, played.moderator)
    assert len(step.episodes) == 1 and step.handbook.behaviors[0].id == "B001"
    assert sorted(played.ranker.rank("coffee mug", SHELF)) == [0, 1, 2]
    played.moderator.review(handbook, [globe.Proposal("Care", "List how to wash it.", ("features",))], [])
    rose = globe.Episode(batch[0], globe.Revision(Listing("b", "Red coffee mug, large"), ("B001",)), (0, 1, 2), 1, 0)
    played.reflector.propose(handbook, [rose])
    used = usage(start)
    assert used.keys() == set(GLOBE)
    assert all(row["tokens_in"] > 100 and 0 < row["tokens_out"] <= 40 * row["calls"] for row in used.values())


def test_optagents_chat_cast(url):
    played, start = cast.roles(chat_cast(url, OPTAGENT), SHELF), ledger.snapshot()
    rules = optagent.Rules(page_size=1, population=2, generations=1, temperatures=(0,))
    roles = optagent.Roles(played.engine, played.shopper, played.rewriter, rules=rules)
    evolution = optagent.evolve("mug", roles)
    assert 0 <= evolution.best.fitness <= 1 and evolution.best.feedback
    assert usage(start).keys() == set(OPTAGENT) and usage(start)["rewriter"]["calls"] == 1


def test_a_parameter_that_the_server_refuses_fails_the_preflight(url):
    with pytest.raises(ShelflabError, match=r"422.*top_q"):
        prepare(chat_cast(url, ["ranker"], parameters={"top_q": 1}))
