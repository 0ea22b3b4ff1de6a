import pytest
from hypothesis import settings
from shop import folder  # noqa: F401

from shelflab.models import account

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The notebooks take as long as all else together, so they start first."""
    items.sort(key=lambda item: item.path.name != "test_notebooks.py")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """No test reads or writes the user's call cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHELFLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def own_account():
    account.current.set(account.Account())


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFLAB_CACHE", str(tmp_path / "cache"))
