"""Statistics of large samples: the delta method, and limits in probability by the law of large numbers."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.functions import MaxOver
from hsym.model.model import Law, Model
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import factor, shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.expectation.elements import is_open, variables_of
from hsym.symbolic.expectation.layers import expectation
from hsym.symbolic.kernels import Closed
from hsym.symbolic.logs import split_logs
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on, gather, loops_of

_NOT_FINITE = (sp.oo, -sp.oo, sp.zoo, sp.nan)


class Growth(NamedTuple):
    """How a sample grows: one size without bound, and each other size s with s/(size + s) tending to a fraction."""

    size: sp.Symbol
    fractions: dict[sp.Symbol, sp.Symbol]

    @property
    def given(self) -> tuple[Boolean, ...]:
        return tuple(f < 1 for f in self.fractions.values())


def growth(model: Model) -> Growth:
    """The outermost loops grow, and those inside them keep their sizes."""
    laws = [law for law in (*model.observed, *model.latent) if law.loops]
    sizes = [size for law in laws for size in sp.ordered(law.loops[0].size.free_symbols)]
    if not any(law.role == "observed" and law.loops[0].size.free_symbols for law in laws):
        raise Unable("the data have no size that could grow")
    first, *others = dict.fromkeys(sizes)
    names = Abbreviations(model.symbols)
    return Growth(first, {size: sp.Symbol(names.symbol("f").name, positive=True) for size in others})


def linearised(expr: sp.Expr, model: Model) -> sp.Expr:
    """To first order in each sum of data, about that sum's mean."""
    expr = gather(expr)
    variables = [x for law in model.laws for x in variables_of(law)]
    sums = {part: sp.Dummy(real=True) for part in _reductions(expr) if depends_on(part, *variables)}
    means = {z: _closed(expectation(part, model)) for part, z in sums.items()}
    function = expr.xreplace(sums)
    slopes = (function.diff(z).xreplace(means) * (part - means[z]) for part, z in sums.items())
    value = function.xreplace(means) + sp.Add(*slopes)
    if value.has(*_NOT_FINITE):
        raise Unable("the statistic is not smooth at the means")
    return shortest(split_logs(value, model.domain))


def limit_in_probability(expr: sp.Expr, model: Model) -> Closed:
    """As the sample grows. What stays random, such as a future value, stays in the result.

    Each average is held as a free symbol until the limit in the size has been taken, and is only then given its mean.
    So a cancellation that the law of large numbers cannot settle, as in n (ybar - mu)^2, is detected.
    """
    rule, expr = growth(model), gather(expr)
    sizes = (rule.size, *rule.fractions)
    growing = tuple(law for law in model.laws if law.loops and depends_on(law.loops[0].size, *sizes))
    if any(len(model.laws_of(law.variables[0])) > 1 for law in growing):
        raise Unable("the elements of a chain are not independent")
    stand_ins, conditions = {}, []
    means: dict[sp.Expr, sp.Expr] = {}
    for part in (part for part in _reductions(expr) if depends_on(sp.Tuple(*part.limits), *sizes)):
        scale, (mean, condition) = _settled(part, model, growing)
        average = sp.Dummy(f"#average{len(means)}", **{"positive" if sign(mean, model.domain) == 1 else "real": True})
        stand_ins[part], means[average] = scale * average, mean
        conditions.append(condition)
    large = sp.Dummy("#large", positive=True)
    along = {rule.size: large, **{size: large * f / (1 - f) for size, f in rule.fractions.items()}}
    given = (*(c for c in model.domain if not c.has(*sizes)), *rule.given, *(law.support for law in model.latent))
    values = {
        value for _, value in limit(shortest(expr.xreplace(stand_ins).xreplace(along)), large, sp.oo, given=given)
    }
    value = values.pop().xreplace(means)
    if values or value.has(*_NOT_FINITE, *sizes):
        raise Unable("the law of large numbers does not settle the limit")
    return Closed(shortest(split_logs(value, given)), sp.And(*conditions))


def _settled(part: ExprWithLimits, model: Model, growing: tuple[Law, ...]) -> tuple[sp.Expr, Closed]:
    """What a statistic is divided by to make it settle, and where it settles."""
    if _reductions(part.function) and any(inner.limits[-1] == part.limits[-1] for inner in _reductions(part.function)):
        raise Unable("the terms of a sum are not independent")
    if isinstance(part, sp.Sum):
        size, found = loops_of(part)[0].size, expectation(part, model, growing)
        settled = size, Closed(factor(_closed(found) / size), found.condition)
    elif laws := [law for law in growing if law.variables == (part.function,) and not law.censoring]:
        settled = sp.S.One, Closed(laws[0].bounds[0][isinstance(part, MaxOver)])
    else:
        raise Unable("the extreme has no known limit")
    value = settled[1].value
    if value.has(sp.Sum) or depends_on(value, loops_of(part)[0].symbol, *(x for law in growing for x in law.variables)):
        raise Unable("the limit depends on how the covariates go on")
    return settled


def _reductions(expr: sp.Expr) -> list[ExprWithLimits]:
    """The outermost sums and extremes."""
    if isinstance(expr, ExprWithLimits):
        return [expr]
    return list(dict.fromkeys(found for part in expr.args for found in _reductions(part)))


def _closed(mean: Closed) -> sp.Expr:
    if mean.condition is sp.false or is_open(mean.value):
        raise Unable("a sum has no mean in closed form")
    return mean.value
