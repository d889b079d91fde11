"""A fit: the estimates of each method side by side, and then the unobservables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import sympy as sp

from hsym.language.printer import to_text
from hsym.language.prose import Prose, joined, say
from hsym.model.model import indices_of
from hsym.report.document import Block, Paragraph, Table
from hsym.theory.fit.answer import Fit, Maximum, MethodFit
from hsym.theory.verdicts import Identity, Verdict

_MOST_ELEMENTS = 25
_MOST_WIDE_COLUMNS = 3
"""With more methods a line has no room for every digit beside its error."""


def blocks(answer: Fit) -> list[Block]:
    found = [fit for fit in answer.fits if fit.found]
    shown: list[Block] = [estimates_table(answer)] if found else []
    alike: dict[tuple[bool, str], list[MethodFit]] = {}
    for fit in (fit for fit in answer.fits if fit.notes):
        alike.setdefault((fit.found, str(joined(fit.notes))), []).append(fit)
    shown += map(_notes, alike.values())
    if any(fit.latents for fit in found):
        shown.append(unobservables_table(answer))
    return shown


def _notes(fits: list[MethodFit]) -> Paragraph:
    """Of methods that have the same to say."""
    methods, notes = ", ".join(fit.method for fit in fits), joined(fits[0].notes, " ")
    if fits[0].found:
        return Paragraph(say(methods, ": ", notes))
    return Paragraph(say(methods, f" give{'s' * (len(fits) == 1)} no estimate. ", notes), "open")


def estimates_table(answer: Fit) -> Table:
    fits, symbols = [fit for fit in answer.fits if fit.found], answer.model.symbols
    rows = [row for name in fits[0].estimates for row in _estimate_rows(symbols[name], name, fits)]
    for x in (x for x in answer.model.parameters if x.name in answer.values):
        rows.append((say(x), *[say(f"{float(answer.values.scalars[x.name]):.7g} (held)")] * len(fits)))
    rows.append((say("maximised value"), *(say(f"{fit.loglik:.6f}") for fit in fits)))
    rows.append((say("maximum"), *(say(fit.maximum.value) for fit in fits)))
    for identities in zip(*(fit.identities for fit in fits), strict=True):
        rows.append((say(f"Bartlett identity {identities[0].order}"), *map(_verdict, identities)))
    caption = say("Estimates, with standard errors in brackets.")
    return Table((say(""), *(say(fit.method) for fit in fits)), tuple(rows), caption)


def _estimate_rows(symbol: sp.Expr, name: str, fits: list[MethodFit]) -> Iterator[tuple[Prose, ...]]:
    pairs = [(fit.estimates[name], fit.standard_errors[name]) for fit in fits]
    if len(fits) <= _MOST_WIDE_COLUMNS:
        yield say(symbol), *(_with_error(*pair) for pair in pairs)
    else:
        yield say(symbol), *(_with_error(value, math.nan) for value, _ in pairs)
        yield say(""), *(say(f"({error:.4g})" * math.isfinite(error)) for _, error in pairs)


def unobservables_table(answer: Fit) -> Table:
    """Under the declared names only."""
    fits, model = [fit for fit in answer.fits if fit.latents], answer.model
    scaled = {x for scale in model.scales for x in scale.new}
    symbols = {**model.symbols, **{str(getattr(x, "base", x)): x for x, _ in model.determined}}
    names = [name for name in fits[0].latents if symbols[name] not in scaled]
    rows, is_cut, brief = [], False, len(fits) > _MOST_WIDE_COLUMNS
    for name in names:
        most = max(_MOST_ELEMENTS // len(names), 5)
        columns = [zip(_flat(fit.latents[name]), _flat(fit.prediction_errors[name]), strict=True) for fit in fits]
        for cells in islice(zip(*columns, strict=True), most):
            place = cells[0][0][0]
            label = _label(answer, symbols[name], [a + b for a, b in zip(place, fits[0].first[name], strict=True)])
            rows.append((label, *(_with_error(value, error, brief) for (_, value), (_, error) in cells)))
        is_cut |= next(columns[0], None) is not None
    caption = "The unobservables at the mode of h, with prediction errors in brackets."
    caption += " These are the first of them; the JSON has all." * is_cut
    return Table((say(""), *(say(fit.method) for fit in fits)), tuple(rows), say(caption))


def _label(answer: Fit, symbol: sp.Expr, indices: list[int]) -> Prose:
    if not indices:
        return say(symbol)
    groups = answer.values.labels.get(str(indices_of(symbol)[0]), ())
    group = groups[indices[0] - 1] if 0 < indices[0] <= len(groups) else str(indices[0])
    return say(symbol.base[tuple(indices)], f" ({group})" * (group != str(indices[0])))


def _flat(nested: Any, place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], float]]:
    if isinstance(nested, list):
        for k, item in enumerate(nested):
            yield from _flat(item, (*place, k))
    else:
        yield place, nested


def _with_error(value: float, error: float, brief: bool = False) -> Prose:
    if math.isnan(value):
        return say("none")
    digits, error_digits = (4, 2) if brief else (7, 4)
    return say(f"{value:.{digits}g}".replace("inf", "∞"), f" ({error:.{error_digits}g})" * math.isfinite(error))


def _verdict(identity: Identity) -> Prose:
    if identity.verdict is Verdict.CONDITIONAL:
        return say("holds if ", identity.holds_when)
    return say(identity.verdict.value.replace("_", " "))


def record(answer: Fit) -> dict[str, Any]:
    records = {fit.method: _record(fit) for fit in answer.fits}
    labels = {"labels": {name: list(groups) for name, groups in answer.labels.items()}}
    return (records[answer.fits[0].method] if len(records) == 1 else {"methods": records}) | labels


def _record(fit: MethodFit) -> dict[str, Any]:
    numbers = {key: getattr(fit, key) for key in ("estimates", "standard_errors", "latents", "prediction_errors")}
    return {
        "method": fit.method,
        **{key: _plain(value) if fit.found else None for key, value in numbers.items()},
        "loglik": fit.loglik,
        "maximum": fit.maximum.value,
        "converged": fit.maximum is not Maximum.NONE,
        "other_maxima": [{"estimates": _plain(each.estimates), "loglik": each.loglik} for each in fit.other_maxima],
        "on_boundary": list(fit.on_boundary),
        "unbounded": fit.unbounded,
        "identities": [
            {"order": each.order, "verdict": each.verdict.value, "holds_when": _text(each.holds_when)}
            for each in fit.identities
        ],
        "notes": list(map(str, fit.notes)),
    }


def _text(condition: sp.Basic | None) -> str | None:
    return None if condition is None else to_text(condition)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value if math.isfinite(value) else None
