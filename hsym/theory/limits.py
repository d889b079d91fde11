"""Where an estimator or an error goes as the data grow, and the law of what stays random."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, say
from hsym.model import notation
from hsym.model.families import FAMILIES
from hsym.model.model import Bounds, Model, indices_of, references
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import shortest
from hsym.symbolic.conditions import tidy
from hsym.symbolic.expectation import expectation, is_open
from hsym.symbolic.expectation.averages import growth, limit_in_probability
from hsym.symbolic.expectation.elements import element_of
from hsym.symbolic.kernels import Closed, recognise
from hsym.symbolic.logs import split_logs
from hsym.symbolic.signs import sign
from hsym.symbolic.solving import roots
from hsym.symbolic.sums import substitute
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Definition, say_when


@dataclass(frozen=True)
class Limit:
    """A limit in probability. Where it is a function of one gamma or normal variable, `value` is in that variable."""

    value: sp.Expr
    condition: Boolean = sp.true
    mean: sp.Expr | None = None
    standard: Definition | None = None
    """That variable, in the declared names."""
    law: sp.Expr | None = None
    """Its law, for display."""
    density: Definition | None = None
    """The limit's own density, where it is linear in the standard variable: its argument and its value."""
    support: Bounds | None = None

    def described(self) -> Prose:
        parts = [say(self.value), say_when(self.condition)]
        if self.standard:
            variable, value = self.standard
            parts.append(say(", where ", notation.phrase(variable, " = ", value, " ∼ ", self.law)))
        if self.mean is not None and self.mean != self.value:
            parts.append(say("; the limit has mean ", self.mean))
        if self.density and self.support:
            parts.append(say(" and density ", self.density.value, " on ", notation.enclosed(*self.support)))
        return say(*parts)


def limit_of(h: HLikelihood, expr: sp.Expr) -> Limit:
    """Of an expression in the coordinates and the data. The limit is in the declared names."""
    value, condition = limit_in_probability(substitute(expr, h.forward), h.model)
    constants = {f: sp.Dummy(f.name, positive=True) for f in growth(h.model).fractions.values()}
    mean = _closed(expectation(value.xreplace(constants), h.model))
    if mean is not None:
        mean = mean.xreplace({constant: f for f, constant in constants.items()})
    found = Limit(value, tidy(condition, h.plain_given), mean)
    with suppress(Unable):
        return _standardised(found, h.model)
    return found


def as_data_grow(model: Model) -> Prose:
    rule = growth(model)
    shares = [say(" with ", notation.phrase(s / (rule.size + s), " → ", f)) for s, f in rule.fractions.items()]
    return say("As ", notation.phrase(rule.size, " → ", sp.oo), *shares)


def is_not_zero(expr: sp.Expr) -> bool:
    """Whether its value at one arbitrary point shows that the expression is not zero."""
    if expr.has(sp.Abs, sp.sign, sp.Piecewise, sp.Min, sp.Max, sp.floor, sp.ceiling):
        return False  # The point may lie on a branch that the model's conditions exclude.
    names = sp.ordered(expr.atoms(sp.Sum) | references(expr))
    value = expr.xreplace({x: sp.Rational(k + 2, 3 * k + 7) for k, x in enumerate(names)}).evalf(30)
    return bool(value.is_number and value.is_real and abs(value) > 1e-20)


def _closed(mean: Closed) -> sp.Expr | None:
    return mean.value if mean.condition is sp.true and not is_open(mean.value) else None


def _standardised(found: Limit, model: Model) -> Limit:
    variables = [x for x in references(found.value) if model.laws_of(x)]
    law = model.laws_of(variables[0])[0] if len(variables) == 1 else None
    if law is None or model.parents(law) or len(law.variables) > 1 or law.censoring:
        raise Unable("the limit is no function of one variable")
    law = element_of(law, indices_of(variables[0]))
    kernel = recognise(law.log_density, law.variable, law.bounds[0], model.domain, law.discrete)
    if kernel.truncated or kernel.name not in ("gamma", "normal"):
        raise Unable("the variable has no standard form")
    first, second = kernel.parameters.values()
    if kernel.name == "gamma":
        family, arguments, standard = FAMILIES["Gamma"], (first, sp.S.One), second * kernel.change
    else:
        family, arguments = FAMILIES["Normal"], (sp.S.Zero, sp.S.One)
        standard = (kernel.change - first) / sp.sqrt(second)
    names, bounds = Abbreviations(model.symbols), family.bounds(*arguments)
    xi = sp.Symbol(names.symbol("xi").name, **{"positive" if bounds.low == 0 else "real": True})
    solutions = roots(standard - xi, law.variable, law.bounds[0], model.domain)
    if len(solutions) != 1:
        raise Unable("the standard variable does not fix the variable")
    value = shortest(split_logs(found.value.xreplace({law.variable: solutions[0].value}), model.domain))
    shown = notation.applied(family.name, *arguments)
    found = replace(found, value=value, standard=Definition(xi, standard), law=shown)
    slope, start = value.diff(xi), value.xreplace({xi: 0})
    if slope.has(xi) or not (side := sign(slope, model.domain)):
        return found
    z = names.symbol("z")
    density = shortest(sp.exp(family.log_density((z - start) / slope, *arguments)) / (side * slope))
    ends = [side * end if end.is_infinite else start + slope * end for end in bounds]
    return replace(found, density=Definition(z, density), support=Bounds(*ends[::side]))
