"""Running a command's models in workers, and putting out what comes back."""

from __future__ import annotations

import gc
import os
import shutil
import sys
from collections.abc import Generator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from hsym.cli.progress import Progress
from hsym.cli.streams import write_error, write_output
from hsym.errors import InputError
from hsym.report.files import replace_file, require_writable

if TYPE_CHECKING:
    from hsym.api.commands import Command, Outcome

_WIDEST = 120


def _outcomes(
    command: Command, models: list[str], time_limit: float, jobs: int | None
) -> Generator[Outcome, None, None]:
    from hsym.api.workers import Unfinished, run_all

    with (
        closing(run_all(command, models, time_limit, jobs)) as results,
        Progress(command.verb, len(models)) as progress,
    ):
        for model, result in zip(models, results, strict=True):
            if not isinstance(result, Unfinished):
                outcome = result
            elif result.has_internal_error:
                outcome = command.report_internal_error(model, result.reason, result.seconds)
            else:
                outcome = command.undecided(model, result.reason, result.seconds)
            with progress.step():
                if outcome.complaint:
                    write_error(outcome.complaint)
                yield outcome


def _prepare_imports(*modules: str) -> None:
    """Import before the workers fork, and keep the collector from walking, and so copying, all that was imported."""
    gc.disable()
    for module in modules:
        import_module(module)
    gc.freeze()
    gc.enable()


def answer(
    verb: str, models: list[str], as_json: bool, verify: bool, time_limit: float, jobs: int | None, /, *arguments: Any,
    **options: Any,
) -> None:  # fmt: skip
    _prepare_imports("hsym.api.commands", f"hsym.report.views.{verb}")
    from hsym.api.commands import Command, combine_statuses

    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    width = min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)
    command = Command(verb, options, arguments, as_json, verify, width, colour, titled=len(models) > 1)
    statuses = set()
    with closing(_outcomes(command, models, time_limit, jobs)) as outcomes:
        for outcome in outcomes:
            statuses.add(outcome.status)
            if outcome.output:
                write_output(f"{outcome.output!s}\n")
    raise typer.Exit(combine_statuses(statuses))


def produce(verb: str, model: str, output: str | None, time_limit: float, /, *arguments: Any, **options: Any) -> None:
    if output is not None:
        require_writable(output)
        _require_not_input(Path(output), [model, options.get("data")])
    _prepare_imports("hsym.api.commands")
    from hsym.api.commands import FileCommand

    (outcome,) = _outcomes(FileCommand(verb, options, arguments), [model], time_limit, 1)
    if isinstance(outcome.output, bytes) and output is None:
        write_output(outcome.output)
    elif isinstance(outcome.output, bytes) and output is not None:
        replace_file(Path(output), outcome.output)
    raise typer.Exit(outcome.status)


def _require_not_input(path: Path, inputs: list[str | None]) -> None:
    if os.path.exists(path) and any(name and os.path.exists(name) and path.samefile(name) for name in inputs):
        raise InputError(f"{path}: the output would replace an input\nName another file.")
