"""The one persistent cache that every model call goes through."""

import hashlib
import json
import os
import pickle
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import diskcache
import filelock
import pooch

from shelflab.errors import ShelflabError
from shelflab.models import ledger

FORMAT = 1
HOME = Path(pooch.os_cache("shelflab"))
_in_flight: WeakValueDictionary[str, Any] = WeakValueDictionary()
_guard = threading.Lock()
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def digest(value: object) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def directory() -> Path:
    return Path(os.environ.get("SHELFLAB_CACHE") or HOME) / f"calls-v{FORMAT}"


@contextmanager
def using(file: Path, loss: str = "Its calls will be made again.") -> Iterator[None]:
    """Explain a fault in reading or writing one of the cache's files. `loss` says what removing it would cost."""
    try:
        yield
    except (sqlite3.Error, OSError, pickle.UnpicklingError, EOFError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the kind of error
        if code in DAMAGED or isinstance(error, pickle.UnpicklingError | EOFError):
            raise ShelflabError(
                f"{file} is damaged ({error}). Move {file.name}* out of that folder, and run again. {loss}"
            ) from None
        raise ShelflabError(
            f"Could not use {file} ({error}). Make room on its disk and check that you may write there, "
            "or set SHELFLAB_CACHE to another folder. Then run again."
        ) from None


@cache
def _store(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(str(folder), eviction_policy="none")  # a paid reply is never evicted


def _read(key: str) -> Any:
    with using(directory() / diskcache.core.DBNAME):
        return _store(directory()).get(key, retry=True)


def _write(key: str, answer: object) -> None:
    with using(directory() / diskcache.core.DBNAME):
        _store(directory()).set(key, answer, retry=True)


@cache
def _first_revision(folder: Path, model: str, revision: str | None) -> str | None:
    with using(folder / diskcache.core.DBNAME):
        _store(folder).add(f"revision of {model}", revision, retry=True)
        return _store(folder).get(f"revision of {model}", retry=True)


def known_as(model: str, revision: str | None) -> str:
    """A model's name in cache keys: plain for the first revision that this cache saw, else `model@revision`."""
    return model if _first_revision(directory(), model, revision) == revision else f"{model}@{revision}"


@contextmanager
def _claimed(key: str) -> Iterator[None]:
    """Lock this key against other processes. The system frees the lock of a process that is killed."""
    path = directory() / "in-flight" / key
    with using(path):
        held = filelock.FileLock(path).acquire()
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release
                path.unlink()


def remember[T](role: str, model: str, request: object, call: Callable[[], T], costly: bool = False) -> T:
    """The stored answer to `request`, or else `call()`, made once however many threads ask at a time.

    A `costly` call is made once however many processes ask, too.
    """
    key = digest([model, request])
    with _guard:
        lock = _in_flight.setdefault(key, threading.Lock())
    with lock, ExitStack() as held:
        answer = _read(key)
        if answer is None and costly:
            held.enter_context(_claimed(key))
            answer = _read(key)
        if answer is None:
            answer = call()
            _write(key, answer)
        else:
            ledger.note(role, model, cached=1)
    return answer
