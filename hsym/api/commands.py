"""One command on one model, from its text to what is printed and the exit status. It runs in a worker."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from hsym.api import verbs
from hsym.api.display import view_of
from hsym.errors import InputError, Unable, describe_internal_error
from hsym.language.prose import say
from hsym.report.document import Document
from hsym.report.terminal import printable, to_terminal
from hsym.theory.results import NumericCheck


class Exit(IntEnum):
    ANSWERED = 0
    DISAGREED = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERNAL_ERROR = 4


_PRECEDENCE = (Exit.INTERNAL_ERROR, Exit.DISAGREED, Exit.BAD_INPUT, Exit.UNDECIDED, Exit.ANSWERED)
_INTERNAL_ERROR_MESSAGE = "a defect in hsym prevented some results, which give its details; please report it"
_REPORT_REMARKS = {
    Exit.DISAGREED: "The report is written, but a numeric check disagreed: see its last table.",
    Exit.UNDECIDED: "The report is written. It says what is undecided or could not be checked, and why.",
    Exit.INTERNAL_ERROR: f"internal error: the report is written, but {_INTERNAL_ERROR_MESSAGE}",
}


def _get_status(undecided: bool, has_internal_error: bool, checks: Iterable[NumericCheck]) -> Exit:
    agreements = {check.agrees for check in checks}
    if has_internal_error:
        return Exit.INTERNAL_ERROR
    if False in agreements:
        return Exit.DISAGREED
    return Exit.UNDECIDED if undecided or None in agreements else Exit.ANSWERED


def combine_statuses(statuses: set[Exit]) -> Exit:
    """Return the exit status of a command whose models gave `statuses`."""
    return min(statuses, key=_PRECEDENCE.index, default=Exit.ANSWERED)


@dataclass(frozen=True)
class Outcome:
    status: Exit
    output: str | bytes = ""
    complaint: str = ""
    """For the error stream."""


@dataclass(frozen=True)
class Command:
    verb: str
    options: dict[str, Any]
    arguments: tuple[Any, ...] = field(default=())
    as_json: bool = False
    verify: bool = False
    width: int = 100
    colour: bool = False
    titled: bool = False

    def __call__(self, model: str) -> Outcome:
        started = time.perf_counter()
        try:
            return self.work(model, lambda: time.perf_counter() - started)
        except InputError as error:
            line = self._line(model, time.perf_counter() - started, {"error": str(error)}) if self.as_json else ""
            return Outcome(Exit.BAD_INPUT, line, f"error: {printable(str(error))}")
        except Unable as error:
            return self.undecided(model, str(error), time.perf_counter() - started)
        except MemoryError:
            return self.undecided(model, "the worker process ran out of memory", time.perf_counter() - started)
        except Exception as error:  # A defect on one model must not discard the rest of a batch.
            return self.report_internal_error(model, describe_internal_error(error), time.perf_counter() - started)

    def work(self, model: str, seconds: Callable[[], float]) -> Outcome:
        answer = getattr(verbs, self.verb)(model, *self.arguments, **self.options)
        checks = verbs.verify(answer) if self.verify else ()
        status = _get_status(answer.undecided, answer.has_internal_error, checks)
        complaint = self._format_internal_error(model, _INTERNAL_ERROR_MESSAGE) if answer.has_internal_error else ""
        if self.as_json:
            record = view_of(self.verb).record(answer) | (view_of("verify").record(checks) if self.verify else {})
            if answer.has_internal_error:
                record["error"] = f"internal error: {_INTERNAL_ERROR_MESSAGE}"
            return Outcome(status, self._line(model, seconds(), record), complaint)
        blocks = view_of(self.verb).blocks(answer) + (view_of("verify").blocks(checks) if self.verify else [])
        document = Document(say(model) if self.titled else say(), tuple(blocks), answer.model)
        return Outcome(status, to_terminal(document, self.width, self.colour) + "\n" * self.titled, complaint)

    def report_internal_error(self, model: str, message: str, seconds: float) -> Outcome:
        line = self._line(model, seconds, {"error": f"internal error: {message}"}) if self.as_json else ""
        return Outcome(Exit.INTERNAL_ERROR, line, self._format_internal_error(model, message))

    def _format_internal_error(self, model: str, message: str) -> str:
        prefix = f"{model}: " if self.titled else ""
        return printable(f"{prefix}internal error: {message}")

    def undecided(self, model: str, reason: str, seconds: float) -> Outcome:
        if not self.as_json:
            return Outcome(Exit.UNDECIDED, complaint=printable(f"{f'{model}: ' * self.titled}undecided: {reason}"))
        record: dict[str, Any] = {"verdict": "undecided", "reason": reason}
        if self.verb == "check":
            orders = range(1, self.options["order"] + 1)
            record |= {"identities": [{"order": order, "holds_when": None, **record} for order in orders]}
        return Outcome(Exit.UNDECIDED, self._line(model, seconds, record))

    def _line(self, model: str, seconds: float, record: dict[str, Any]) -> str:
        return json.dumps({"model": model, "seconds": round(seconds, 6), **record})


class FileCommand(Command):
    """Its output is a file's content. The parent writes it, so a worker that is killed leaves nothing behind."""

    def work(self, model: str, seconds: Callable[[], float]) -> Outcome:
        if self.verb == "export":
            return Outcome(Exit.ANSWERED, verbs.export(model, *self.arguments, **self.options).encode())
        from hsym.report.compose import compose
        from hsym.report.study import Study
        from hsym.report.write import render, require_format

        require_format(*self.arguments)
        study = Study(*verbs.prepare(model, **self.options))
        content = render(compose(study), *self.arguments)
        has_internal_error = any(answer.has_internal_error for answer in study.answers)
        status = _get_status(study.undecided, has_internal_error, study.checks)
        return Outcome(status, content, _REPORT_REMARKS.get(status, ""))
