"""Overlap slow calls with threads, which work the same inside and outside Jupyter's event loop.

Nested calls of `overlap` share one limit on threads. A call's first thread takes the place of its blocked caller,
so a call never waits for a thread. It adds more threads whenever the limit allows.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

from shelflab.progress import bar as progress_bar

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
GRACE = 3  # seconds that Ctrl-C leaves for the calls in flight to reach the cache
_width = CORES + 1
_extra = 0  # threads at work, beyond the first of each overlap
_lock = threading.Lock()
_queue, _idle = threading.Lock(), threading.Semaphore(CORES)
_enclosing: ContextVar[tuple[_Job, ...]] = ContextVar("enclosing", default=())


@contextmanager
def using(cores: int) -> Iterator[None]:
    """Reserve CPU cores. Models take turns, since a parallel matrix multiply is very slow if one thread must wait."""
    with _queue:
        for _ in range(cores):
            _idle.acquire()
    try:
        yield
    finally:
        _idle.release(cores)


def widen(tasks: int) -> None:
    """Keep at least this many tasks going at once. A remote model needs more than a local one."""
    global _width
    _width = max(_width, tasks)


def stop_if_cancelled() -> None:
    """Raise if an overlap that this code runs under has failed or been interrupted."""
    if any(job.error for job in _enclosing.get()):
        raise CancelledError


class _Job:
    def __init__(self, function: Callable[[Any], Any], items: list[Any]) -> None:
        self.function, self.items = function, items
        self.results: list[Any] = [None] * len(items)
        self.error: BaseException | None = None
        self.taken = self.finished = 0
        self.workers = 1
        self.done = threading.Event()

    def start_worker(self, enclosing: tuple[_Job, ...]) -> None:
        threading.Thread(target=self._work, args=(enclosing,), context=copy_context(), daemon=True).start()

    def _take(self) -> int | None:
        """The next item's index. If more remain and a thread is free, that thread is put to work too."""
        global _extra
        stop_if_cancelled()
        with _lock:
            if self.taken == len(self.items):
                return None
            self.taken += 1
            if self.taken < len(self.items) and _extra + 1 < _width:
                self.start_worker(_enclosing.get())
                _extra, self.workers = _extra + 1, self.workers + 1
            return self.taken - 1

    def _work(self, enclosing: tuple[_Job, ...]) -> None:
        global _extra
        _enclosing.set(enclosing)
        try:
            while (index := self._take()) is not None:
                self.results[index] = self.function(self.items[index])
                with _lock:
                    self.finished += 1
        except BaseException as error:
            self.error = self.error or error
        with _lock:
            self.workers -= 1
            if self.workers:
                _extra -= 1
            else:
                self.done.set()


def overlap[T, R](function: Callable[[T], R], items: Iterable[T], progress: str = "") -> list[R]:
    """`[function(item) for item in items]`, overlapped. After an error, no further item is started."""
    job = _Job(function, list(items))
    bar = progress_bar(progress, len(job.items)) if progress and job.items else None
    try:
        job.start_worker((*_enclosing.get(), job))
        while not job.done.wait(0.2):
            if bar is not None:
                bar.update(job.finished - bar.n)
    except BaseException as interruption:
        job.error = interruption
        job.done.wait(GRACE)
    finally:
        if bar is not None:
            bar.close()
    if job.error:
        raise job.error
    return job.results
