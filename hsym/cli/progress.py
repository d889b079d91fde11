"""A progress bar on a terminal, which appears only once the work has taken a while."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, title: str, total: int) -> None:
        self.title, self.total, self.done = title, total, 0
        self.bar: Any = None
        self.lock = threading.Lock()
        self.timer = threading.Timer(_QUIET_SECONDS, self._show)

    def __enter__(self) -> Progress:
        if sys.stderr.isatty():
            self.timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.timer.cancel()
        with self.lock:
            if self.bar:
                self.bar.stop()

    def _show(self) -> None:
        from rich import progress
        from rich.console import Console

        counts = [progress.MofNCompleteColumn()] if self.total > 1 else []
        columns: list[str | progress.ProgressColumn] = [
            "{task.description}",
            progress.BarColumn(),
            *counts,
            progress.TimeElapsedColumn(),
        ]
        with self.lock:
            if not self.timer.finished.is_set():
                self.bar = progress.Progress(
                    *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
                )
                self.bar.add_task(self.title, total=self.total if counts else None, completed=self.done)
                self.bar.start()

    @contextmanager
    def step(self) -> Iterator[None]:
        """One more is done. The bar steps aside while its result is printed."""
        with self.lock:
            self.done += 1
            if self.bar:
                self.bar.stop()
            yield
            if self.bar and self.done < self.total:
                self.bar.update(self.bar.task_ids[0], completed=self.done)
                self.bar.start()
