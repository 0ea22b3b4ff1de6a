"""The files that model calls depend on: the call cache, a run's account, and downloaded models."""

import json
import sqlite3
from contextlib import closing

import diskcache
import pytest
from fake_server import FakeServer
from huggingface_hub import constants

from shelflab.errors import ShelflabError
from shelflab.models import account, cache, download, runtime
from shelflab.models.chat import Chat, Probe
from shelflab.models.pretrained import MINILM, REVISIONS, SMOLLM2

pytestmark = pytest.mark.usefixtures("empty_cache")


def one_line(call, *parts):
    with pytest.raises(ShelflabError) as caught:
        call()
    assert "\n" not in str(caught.value) and [part for part in parts if str(part) not in str(caught.value)] == []


@pytest.mark.parametrize("damage", [lambda whole: b"x" * len(whole), lambda whole: whole[: len(whole) // 2]])
def test_a_damaged_call_cache_is_named_and_the_fix_works(damage):
    with diskcache.Cache(str(cache.directory())) as store:
        store.set("question", "answer" * 999)
    file = cache.directory() / "cache.db"
    file.write_bytes(damage(file.read_bytes()))
    one_line(lambda: cache.remember("role", "model", "question", lambda: 1), file, "damaged", "Move")
    one_line(lambda: cache.known_as("model", "revision"), file, "damaged")
    for part in file.parent.glob("cache.db*"):
        part.unlink()
    assert cache.remember("role", "model", "question", lambda: 1) == 1


def test_a_damaged_account_is_named_and_never_taken_for_an_empty_one():
    account.Account("run")._db.close()
    (file,) = cache.directory().glob("account-*.sqlite")
    file.write_bytes(b"x" * 9999)
    one_line(lambda: account.Account("run"), file, "damaged", "lower its budget")


def test_a_full_disk_under_the_call_cache_is_named_and_loses_nothing():
    assert cache.remember("role", "model", "first", lambda: "kept") == "kept"
    cache._store(cache.directory())._sql("PRAGMA max_page_count = 1")  # SQLite now fails as on a full disk
    one_line(
        lambda: cache.remember("role", "model", "next", lambda: "x" * 9999), cache.directory(), "full", "Make room"
    )
    assert cache.remember("role", "model", "first", lambda: "asked again") == "kept"


def test_a_cache_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "cache").write_text("a file")
    one_line(lambda: cache.remember("role", "model", "question", lambda: 1), tmp_path / "cache", "SHELFLAB_CACHE")


def test_a_fault_of_the_call_itself_is_not_blamed_on_the_cache(tmp_path):
    with pytest.raises(FileNotFoundError):
        cache.remember("role", "model", "question", (tmp_path / "absent").read_text, costly=True)


def test_a_bare_answer_and_an_account_that_lists_failed_prompts_still_open(monkeypatch):
    with FakeServer() as server:
        chat = Chat("judge", server.endpoint())
        request = [server.url, chat._body("Copy it.", {}, Probe, 0, ""), 0, 0]
        with diskcache.Cache(str(cache.directory())) as store:
            store.set(cache.digest(["fake", request]), '{"word": "stored"}')
        with closing(sqlite3.connect(cache.directory() / f"account-v1-{cache.digest('run')[:16]}.sqlite")) as db:
            db.executescript("""
                CREATE TABLE spent (id INTEGER PRIMARY KEY, dollars REAL); INSERT INTO spent VALUES (0, 1.5);
                CREATE TABLE failed (prompt TEXT PRIMARY KEY, cause TEXT);""")
        account.current.set(account.Account("run"))
        assert chat.ask("Copy it.", {}, Probe).word == "stored" and not server.requests
    assert account.current.get().spent == 1.5


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty store of models, and no network."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def test_with_no_network_a_missing_model_is_named(hub):
    one_line(lambda: runtime.tokenizer.__wrapped__(MINILM, 9), MINILM, hub, "Check the network")
    one_line(lambda: download.files(SMOLLM2, "cpu"), SMOLLM2, hub, "Check the network")


def test_with_no_network_half_of_a_model_is_not_the_model(hub):
    folder = hub / f"models--{SMOLLM2.replace('/', '--')}" / "snapshots" / REVISIONS[SMOLLM2]
    folder.mkdir(parents=True)
    index = {"weight_map": {"first": "1.safetensors", "last": "2.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "1.safetensors").touch()
    one_line(lambda: download.files(SMOLLM2, "cpu"), SMOLLM2, "Check the network")
    (folder / "2.safetensors").touch()
    assert download.files(SMOLLM2, "cpu") == str(folder)
