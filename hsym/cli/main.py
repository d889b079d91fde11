"""The `hsym` command. Nothing here imports SymPy, so help is quick."""

from __future__ import annotations

import errno
import signal
import sys
from pathlib import PurePath
from typing import Annotated

import typer
from typer import Argument, Option

import hsym
from hsym.api.examples import example_path, summaries
from hsym.cli import options as shared
from hsym.cli.running import answer, produce
from hsym.cli.streams import BROKEN_PIPE_STATUS, configure_streams, discard_stream, write_error, write_output
from hsym.errors import InputError, describe_internal_error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        write_output(f"hsym {hsym.__version__}\n")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Show it.")] = False,
) -> None:
    """Derive h-likelihoods from a model written as on a blackboard.

    \b
    Examples:
      hsym check "latent u ~ Gamma(shape=k, rate=1)"
      hsym examples pumps > pumps.hsym
      hsym derive pumps.hsym h score marginal
      hsym report pumps.hsym -o pumps.pdf

    Exit status: 0 answered, 1 the numeric check disagreed, 2 bad input, 3 something is undecided or could not
    be checked, 4 an internal error in hsym.
    """


@app.command()
def check(
    models: shared.Models,
    order: shared.Order = 2,
    at: shared.At = None,
    data: shared.Data = None,
    scale: shared.Scale = None,
    as_json: shared.Json = False,
    verify: shared.Verify = False,
    time_limit: shared.TimeLimit = shared.TIME_LIMIT,
    jobs: shared.Jobs = None,
) -> None:
    """Decide for which values the Bartlett identities hold.

    \b
    Examples:
      hsym check "latent u ~ Beta(a=a, b=b)" --order 3
      hsym check pumps.hsym --scale "v = u" --at alpha=1.18
    """
    answer("check", models, as_json, verify, time_limit, jobs, order=order, at=at, data=data, scale=scale)


@app.command()
def bartlize(
    models: shared.Models,
    order: shared.Order = 2,
    at: shared.At = None,
    data: shared.Data = None,
    scale: shared.Scale = None,
    as_json: shared.Json = False,
    verify: shared.Verify = False,
    time_limit: shared.TimeLimit = shared.TIME_LIMIT,
    jobs: shared.Jobs = None,
) -> None:
    """Find the scales on which the identities hold.

    \b
    Example:
      hsym bartlize "latent u ~ Pareto(shape=a, minimum=1)"
    """
    answer("bartlize", models, as_json, verify, time_limit, jobs, order=order, at=at, data=data, scale=scale)


@app.command()
def derive(
    model: shared.OneModel,
    quantities: Annotated[list[str] | None, Argument(metavar="[QUANTITY]...", help="All by default.")] = None,
    at: shared.At = None,
    data: shared.Data = None,
    scale: shared.Scale = None,
    as_json: shared.Json = False,
    verify: shared.Verify = False,
    time_limit: shared.TimeLimit = shared.TIME_LIMIT,
    jobs: shared.Jobs = None,
) -> None:
    """Derive h, its derivatives, estimators and marginals.

    Quantities: h, score, hessian, information, inverse_information, mhle, marginal, mle, aphl, aphl2, laplace_error,
    remainder, error_variance, and more; an unknown name lists them all.

    \b
    Examples:
      hsym derive pumps.hsym h score
      hsym derive pumps.hsym marginal --data pumps.csv --at alpha=1.3,b0=-1.6,b1=1.7
    """
    answer("derive", [model], as_json, verify, time_limit, jobs, *quantities or (), at=at, data=data, scale=scale)


@app.command()
def predict(
    model: shared.OneModel,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it for several; all by default.")] = None,
    level: Annotated[float, Option(help="The nominal level of the intervals.")] = 0.9,
    interval: Annotated[str, Option(metavar="KIND", help="highest-density or equal-tailed.")] = "highest-density",
    truth: Annotated[list[str] | None, Option(metavar="NAME=VALUE,...", help="Where to assess coverage.")] = None,
    guarantee: Annotated[float | None, Option(help="Also find the interval with this guarantee.")] = None,
    at: shared.At = None,
    data: shared.Data = None,
    scale: shared.Scale = None,
    as_json: shared.Json = False,
    verify: shared.Verify = False,
    time_limit: shared.TimeLimit = shared.TIME_LIMIT,
    jobs: shared.Jobs = None,
) -> None:
    """Compare predictive laws, their intervals and coverage.

    Methods: plug-in, profile, h, conditional, invariant, modified, posterior, pivotal.

    \b
    Example:
      hsym predict normal_future.hsym --data normal_future.csv --method pivotal --method h
    """
    asked = {"method": method, "level": level, "interval": interval, "truth": truth, "guarantee": guarantee}
    answer("predict", [model], as_json, verify, time_limit, jobs, **asked, at=at, data=data, scale=scale)


@app.command()
def fit(
    model: shared.OneModel,
    data: shared.Data = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it for several; ml by default.")] = None,
    at: shared.At = None,
    start: Annotated[list[str] | None, Option(metavar="NAME=VALUE,...", help="A further starting point.")] = None,
    scale: shared.Scale = None,
    as_json: shared.Json = False,
    verify: shared.Verify = False,
    time_limit: shared.TimeLimit = shared.LONG_TIME_LIMIT,
    jobs: shared.Jobs = None,
) -> None:
    """Estimate from data.

    Methods: ml, mhle, laplace, laplace2, lee-nelder.

    \b
    Examples:
      hsym fit pumps.hsym --data pumps.csv --method ml --method laplace
      hsym fit pumps.hsym --data pumps.csv --start alpha=2,b0=-1
    """
    answer("fit", [model], as_json, verify, time_limit, jobs, method=method, at=at, start=start, data=data, scale=scale)


@app.command()
def report(
    model: shared.OneModel,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="A .pdf, .tex or .html file.")],
    engine: Annotated[str, Option(metavar="NAME", help="For a PDF: typst, or latex, which needs TeX.")] = "typst",
    fragment: Annotated[bool, Option("--fragment", help="Write a .tex file to \\input into a paper.")] = False,
    at: shared.At = None,
    data: shared.Data = None,
    scale: shared.Scale = None,
    time_limit: shared.TimeLimit = shared.LONG_TIME_LIMIT,
) -> None:
    """Write the whole derivation, numerically checked.

    \b
    Example:
      hsym report pumps.hsym --data pumps.csv -o pumps.pdf
    """
    suffix = PurePath(output).suffix.lower()
    produce("report", model, output, time_limit, suffix, engine, fragment, at=at, data=data, scale=scale)


@app.command()
def export(
    model: shared.OneModel,
    to: Annotated[str, Option(metavar="LANGUAGE", help="numpy, r or c.")],
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Printed by default.")] = None,
    at: shared.At = None,
    scale: shared.Scale = None,
    time_limit: shared.TimeLimit = shared.TIME_LIMIT,
) -> None:
    """Write h and its derivatives as stand-alone code.

    \b
    Example:
      hsym export pumps.hsym --to r -o pumps.R
    """
    produce("export", model, output, time_limit, to, at=at, scale=scale)


@app.command()
def families() -> None:
    """List the families, with their keywords."""
    from hsym.api.catalogue import family_lines

    write_output("".join(f"{line}\n" for line in family_lines()))


@app.command()
def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The model to print.")] = None,
    data: Annotated[bool, Option("--data", help="Print its table instead.")] = False,
) -> None:
    """List the bundled models, or print one.

    \b
    Examples:
      hsym examples pumps > pumps.hsym
      hsym examples pumps --data > pumps.csv
    """
    if name is None:
        write_output("".join(f"{each:36}{summary}\n" for each, summary in summaries().items()))
    else:
        write_output(example_path(name, ".csv" if data else ".hsym").read_text(encoding="utf-8"))


def main() -> None:
    # Ending by an exception lets the workers be stopped and temporary files removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    configure_streams()
    try:
        app(prog_name="hsym")
    except SystemExit as exit_request:
        if isinstance(exit_request.__context__, BrokenPipeError):  # Typer would exit 1, the status of a disagreement.
            sys.exit(BROKEN_PIPE_STATUS)
        raise
    except InputError as error:
        write_error(f"error: {error}")
        sys.exit(2)
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:  # Help text, which Typer writes itself.
            discard_stream(sys.stdout)
            write_error(f"error: cannot write to standard output: {error.strerror}")
            sys.exit(2)
        write_error(f"internal error: {describe_internal_error(error)}")
        sys.exit(4)
