"""The public verbs.

Each takes a model, its path or its text. `at` fixes values, as text ("k=5/2, n=10") or a mapping; `data` is a
path, a mapping of columns or a data frame; `scale` is what follows the word in a model. The theory behind a verb is
imported when the verb is called, so that a command pays only for what it uses.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsym.api.models import Model, ModelLike, accept_model, as_model
from hsym.errors import HsymError, InputError, InternalError, Unable, describe_internal_error
from hsym.language import limits
from hsym.language.assignments import Assignments, read_assignments, require_within_bounds
from hsym.model.values import Values

if TYPE_CHECKING:
    from hsym.theory.results import NumericCheck

Scales = str | Iterable[str] | None


def _several(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def prepare(model: ModelLike, at: Assignments = None, data: Any = None, scale: Scales = ()) -> tuple[Model, Values]:
    ready = as_model(model).rescale(*_several(scale))
    values = read_assignments(ready, at)
    if data is not None:
        from hsym.numeric.tables import bind_data

        bound, values = bind_data(ready, data, values)
        ready = ready if bound is ready else accept_model(bound)
        require_within_bounds(ready, values.scalars, "the data")
    return ready, values


def _require_order(order: int) -> None:
    if not (isinstance(order, int) and 1 <= order <= limits.ORDER):
        raise InputError(f"the order must be a whole number from 1 to {limits.ORDER}, not {order}")


def check(model: ModelLike, order: int = 2, *, at: Assignments = None, data: Any = None, scale: Scales = ()) -> Any:
    """Whether the Bartlett identities up to `order` hold, and for which parameter values."""
    from hsym.theory.check import check

    _require_order(order)
    ready, values = prepare(model, at, data, scale)
    return check(ready, order, values)


def bartlize(model: ModelLike, order: int = 2, *, at: Assignments = None, data: Any = None, scale: Scales = ()) -> Any:
    """Scales on which the identities hold, best first."""
    from hsym.theory.bartlize import bartlize

    _require_order(order)
    ready, values = prepare(model, at, data, scale)
    return bartlize(ready, order, values)


def derive(model: ModelLike, *quantities: str, at: Assignments = None, data: Any = None, scale: Scales = ()) -> Any:
    """The named quantities, or all of them, with symbolic sizes."""
    from hsym.theory.derive import derive

    ready, values = prepare(model, at, data, scale)
    return derive(ready, quantities, values)


def predict(
    model: ModelLike,
    method: str | Iterable[str] = (),
    *,
    level: float = 0.9,
    interval: str = "highest-density",
    guarantee: float | None = None,
    truth: Assignments = None,
    at: Assignments = None,
    data: Any = None,
    scale: Scales = (),
) -> Any:
    """Predictive laws of a future value, their intervals, and how well those cover."""
    from hsym.theory.predictive import predict

    for name, probability in (("level", level), ("guarantee", guarantee)):
        if probability is not None and not 0 < probability < 1:
            raise InputError(f"the {name} must lie between 0 and 1, as 0.9 does, but it is {probability}")
    ready, values = prepare(model, at, data, scale)
    true_values = read_assignments(ready, truth, "--truth")
    return predict(ready, _several(method), level, interval, values, true_values, guarantee)


def approximate(
    model: ModelLike,
    function: str,
    *,
    level: float = 0.9,
    interval: str = "highest-density",
    at: Assignments = None,
    data: Any = None,
    scale: Scales = (),
) -> Any:
    """The density, given the data, of a function of the unknowns: the approximation of Leonard, Tsui and Hsu."""
    from hsym.theory.predictive.marginalisation import approximate

    ready, values = prepare(model, at, data, scale)
    return approximate(ready, function, values, level, interval)


def fit(
    model: ModelLike,
    data: Any,
    method: str | Iterable[str] = "ml",
    *,
    at: Assignments = None,
    start: Assignments = None,
    scale: Scales = (),
) -> Any:
    """Estimates from data, by each method that is named. `start` adds a starting point to the search."""
    from hsym.theory.fit import fit

    if data is None:
        raise InputError("a fit needs data\nGive a table with --data FILE.")
    ready, values = prepare(model, at, data, scale)
    start_values = read_assignments(ready, start, "--start")
    return fit(ready, _several(method) or ("ml",), values, start_values)


def verify(answer: Any) -> tuple[NumericCheck, ...]:
    """Each claim of an answer, set against a numeric computation that does not see it."""
    from hsym.theory.verify import verify

    return verify(answer)


def export(model: ModelLike, to: str, *, at: Assignments = None, scale: Scales = ()) -> str:
    """Stand-alone code for h and its derivatives, in "numpy", "r" or "c"."""
    from hsym.report.export import export

    ready, values = prepare(model, at, None, scale)
    return export(ready, to.lower(), values)


def write_report(
    model: ModelLike,
    path: str | PathLike[str],
    *,
    engine: str = "typst",
    fragment: bool = False,
    at: Assignments = None,
    data: Any = None,
    scale: Scales = (),
) -> None:
    """The whole derivation as a `.pdf`, `.tex` or `.html` file."""
    from hsym.report.compose import report_document
    from hsym.report.files import require_writable
    from hsym.report.write import require_format, write

    require_format(Path(path).suffix, engine, fragment)
    require_writable(path)
    write(report_document(*prepare(model, at, data, scale)), Path(path), engine, fragment)


def each(
    verb: Callable[..., Any],
    models: ModelLike | Iterable[ModelLike],
    *,
    time_limit: float | None = 60,
    jobs: int | None = None,
    **options: Any,
) -> list[Any]:
    """Return `verb(model, **options)` for each model, computed on all cores. A single model gives a list of one.

    A model for which the verb raises gives an `HsymError` in the list, and one that passes `time_limit` is undecided.
    """
    from hsym.api.workers import run_all

    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise InputError(f"time_limit must be a positive number of seconds or None, not {time_limit!r}")
    if jobs is not None and not (isinstance(jobs, Integral) and jobs > 0):
        raise InputError(f"jobs must be a positive integer or None, not {jobs!r}")
    try:
        inspect.signature(verb).bind(None, **options)
    except TypeError as error:
        raise InputError(f"each cannot call the verb with a model and these options: {error}") from None
    is_single = isinstance(models, str) or not isinstance(models, Iterable)
    items = [models] if is_single else list(models)  # type: ignore[arg-type]
    results = run_all(partial(_call_verb, verb, options), items, time_limit, jobs)
    return [_convert_crash(result) for result in results]


def _call_verb(verb: Callable[..., Any], options: dict[str, Any], model: ModelLike) -> Any:
    """Return the verb's answer, or the error that prevented it."""
    try:
        return verb(model, **options)
    except HsymError as error:
        return InternalError(describe_internal_error(error)) if isinstance(error, InternalError) else error
    except MemoryError:
        return Unable("the worker process ran out of memory")
    except Exception as error:
        return InternalError(describe_internal_error(error))


def _convert_crash(result: Any) -> Any:
    from hsym.api.workers import Unfinished

    return InternalError(result.reason) if isinstance(result, Unfinished) and result.has_internal_error else result
