"""Work in processes that can be killed, since a signal does not stop a long call into C.

Each worker receives all the items at its start, and then one item index at a time over its own pipe. The parent
blocks on the pipes until the next deadline, so it needs no polling and no thread. A worker exits when its parent
does, and the kernel enforces its time limit even when the parent cannot.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any, TypeVar

from hsym.errors import InputError, InternalError
from hsym.model.pickling import serialize_object

T = TypeVar("T")

_ALARM_DELAY_SECONDS = 1.0
_MAX_WAIT_SECONDS = 3600.0
_EXTERNAL_SIGNALS = {getattr(signal, name) for name in ("SIGKILL", "SIGTERM", "SIGXCPU") if hasattr(signal, name)}


@dataclass(frozen=True)
class Unfinished:
    """In place of an answer, for work that was stopped after `seconds`."""

    reason: str
    seconds: float
    has_internal_error: bool = False
    """Whether the worker crashed, as opposed to reaching a limit on time or memory."""

    @property
    def undecided(self) -> bool:
        return not self.has_internal_error

    def __str__(self) -> str:
        return f"{'internal error' if self.has_internal_error else 'undecided'}: {self.reason}"


def run_all(
    work: Callable[[Any], T], items: Sequence[Any], time_limit: float | None = None, jobs: int | None = None
) -> Generator[T | Unfinished, None, None]:
    """Yield `work(item)` for each item in order. Closing the iterator, or an interrupt, kills every worker."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = _Pool(work, items, time_limit, jobs or core_count)
    try:
        for index in range(len(items)):
            while index not in pool.results:
                pool.process_events()
            result, error = pool.results.pop(index)
            if error is not None:
                raise error
            yield result
    finally:
        for worker in pool.workers:
            worker.kill()


class _Worker:
    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any], time_limit: float | None, index: int) -> None:
        self.index = index
        self.start_time: float | None = None
        """When work on the item `index` began; None until the process has started."""
        self.connection, child_connection = multiprocessing.Pipe()
        self.process = _start_process(child_connection, work, items, time_limit)
        child_connection.close()

    def assign_item(self, index: int) -> None:
        self.index, self.start_time = index, time.monotonic()
        with suppress(ConnectionError):  # A dead worker is detected by the end of file on its pipe.
            self.connection.send(index)

    @property
    def elapsed_seconds(self) -> float:
        return 0.0 if self.start_time is None else time.monotonic() - self.start_time

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


class _Pool:
    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any], time_limit: float | None, size: int) -> None:
        self.work, self.items, self.time_limit, self.size = work, items, time_limit, size
        self.pending_indices = list(reversed(range(len(items))))
        self.workers: list[_Worker] = []
        self.results: dict[int, tuple[Any, Exception | None]] = {}

    def process_events(self) -> None:
        """Start missing workers, then wait for a message or a deadline and handle it."""
        while self.pending_indices and len(self.workers) < self.size:
            self.workers.append(_Worker(self.work, self.items, self.time_limit, self.pending_indices.pop()))
        limit = self.time_limit or float("inf")
        timeout = min(_MAX_WAIT_SECONDS, *(limit - worker.elapsed_seconds for worker in self.workers))
        readable = wait([worker.connection for worker in self.workers], max(timeout, 0.0))
        for worker in list(self.workers):
            if worker.connection in readable:
                self._receive_message(worker)
            elif worker.elapsed_seconds >= limit:
                self._remove_worker(worker)
                self.results[worker.index] = self._describe_timeout(), None

    def _receive_message(self, worker: _Worker) -> None:
        try:
            message = worker.connection.recv_bytes()
        except (EOFError, OSError):
            seconds = worker.elapsed_seconds
            worker.process.join(_ALARM_DELAY_SECONDS)
            self._remove_worker(worker)
            self.results[worker.index] = self._describe_exit(worker.process.exitcode, seconds), None
            return
        if worker.start_time is None:
            worker.assign_item(worker.index)
            return
        try:
            self.results[worker.index] = pickle.loads(message)
        except Exception as error:
            self.results[worker.index] = _describe_transfer_error(error, worker.elapsed_seconds), None
        if self.pending_indices:
            worker.assign_item(self.pending_indices.pop())
        else:
            self._remove_worker(worker)

    def _remove_worker(self, worker: _Worker) -> None:
        worker.kill()
        self.workers.remove(worker)

    def _describe_timeout(self) -> Unfinished:
        return Unfinished(f"the time limit of {self.time_limit:g} s was reached", self.time_limit or 0.0)

    def _describe_exit(self, exit_code: int, seconds: float) -> Unfinished:
        if self.time_limit and seconds >= self.time_limit and -exit_code == getattr(signal, "SIGALRM", None):
            return self._describe_timeout()
        if -exit_code in _EXTERNAL_SIGNALS:
            return Unfinished(f"the worker process ended with code {exit_code}, perhaps for lack of memory", seconds)
        reason = f"the worker process crashed with code {exit_code}. This is a defect in hsym; please report it."
        return Unfinished(reason, seconds, has_internal_error=True)


def _describe_transfer_error(error: Exception, seconds: float) -> Unfinished:
    reason = f"the result cannot be pickled for the parent process ({type(error).__name__}: {str(error)[:200]})"
    return Unfinished(reason, seconds, has_internal_error=True)


def _start_process(connection: Any, work: Callable[[Any], Any], items: Sequence[Any], time_limit: float | None) -> Any:
    """Fork on Linux, where the worker then starts with SymPy imported, and spawn elsewhere."""
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    process = context.Process(target=_serve_items, args=(connection, work, items, time_limit), daemon=True)
    if context.get_start_method() == "fork":
        process.start()
        return process
    try:
        needs_main_module = b"__main__" in pickle.dumps((work, items))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"the verb, models and options must be picklable on this platform: {error}") from None
    with _hide_main_module(not needs_main_module):
        process.start()
    return process


@contextmanager
def _hide_main_module(hide: bool) -> Iterator[None]:
    """A spawned process runs the caller's script again, and so the call itself, unless `__main__` has no file."""
    main_module = sys.modules["__main__"]
    if hide:
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main_module


def _serve_items(
    connection: Connection, work: Callable[[Any], Any], items: Sequence[Any], time_limit: float | None
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        connection.send_bytes(b"ready")
        while True:
            item = items[connection.recv()]
            _set_alarm(time_limit + _ALARM_DELAY_SECONDS if time_limit else 0.0)
            message = _run_item(work, item)
            _set_alarm(0.0)
            connection.send_bytes(message)


def _run_item(work: Callable[[Any], Any], item: Any) -> bytes:
    """Return the pickled pair of the result and the exception, of which one is None."""
    start_time = time.monotonic()
    outcome: tuple[Any, Exception | None]
    try:
        outcome = work(item), None
    except Exception as error:
        outcome = None, error
    for stream in filter(None, (sys.stdout, sys.stderr)):  # The worker is killed, not shut down, after its last item.
        with suppress(OSError, ValueError):
            stream.flush()
    try:
        return serialize_object(outcome)
    except Exception as error:
        return serialize_object((_describe_transfer_error(error, time.monotonic() - start_time), None))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is None:
        raise InternalError("a worker has no parent process")
    parent.join()
    os._exit(1)


def _set_alarm(seconds: float) -> None:
    """Have the kernel end this process after `seconds`, even inside a call into C. Zero cancels the alarm."""
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
