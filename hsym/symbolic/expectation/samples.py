"""Exact laws of a sample's statistics, for means of such functions as log(ybar) and 1/T.

The law of a sum is told from the derivative of its cumulant generating function, which adds over the sample. The sum
and the sum of squares of a normal sample are parted by Cochran's theorem. An extreme has density n F^(n-1) f.
"""

from __future__ import annotations

import sympy as sp
from sympy import log, oo
from sympy.concrete.expr_with_limits import ExprWithLimits

from hsym.errors import Unable
from hsym.model.families import FAMILIES
from hsym.model.functions import Extremum, MaxOver
from hsym.model.model import Bounds, Law, Loop, indices_of, name_of, references
from hsym.symbolic.algebra import factor, is_zero
from hsym.symbolic.expectation.elements import Average, element_of
from hsym.symbolic.kernels import law_log_mass, log_mass
from hsym.symbolic.kernels.kernel import TILTS, Given, positive
from hsym.symbolic.logs import split_logs
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on, loops_of, substitute, total

_T = TILTS[-1]


def statistic_mean(expr: sp.Expr, law: Law, average: Average) -> sp.Expr:
    """The mean of an expression that depends on a layer only through statistics whose law is known."""
    statistics = list(sp.ordered(part for part in expr.atoms(ExprWithLimits) if depends_on(part, *law.variables)))
    if law.censoring or len(law.variables) > 1 or not all(isinstance(s, sp.Sum | Extremum) for s in statistics):
        raise Unable("the statistic has no known law")
    units = [_unit(statistic, law) for statistic in statistics]
    if len({(unit, loops) for _, unit, loops in units}) > 1 or len(units) > 2:
        raise Unable("the statistics have no known joint law")
    term, unit, loops = units[0]
    given = average.given(unit)
    if len(units) == 2:
        values, laws = _normal_sample(statistics, [each[0] for each in units], unit, loops, given)
    else:
        find = _extreme if isinstance(statistics[0], Extremum) else _sum
        value, new = find(statistics[0], term, unit, loops, given)
        values, laws = [value], [new]
    expr = expr.xreplace(dict(zip(statistics, values, strict=True)))
    if depends_on(expr, *law.variables):
        raise Unable("the expression depends on more than one statistic")
    expr = expr.replace(lambda part: isinstance(part, sp.log | sp.Pow), _with_inside_factored)
    for new in laws:
        average.conditions.append(positive(tuple(need.gts - need.lts for need in new.requires), given))
        expr = average.element(split_logs(expr, given), new)
    return expr


def _with_inside_factored(part: sp.Expr) -> sp.Expr:
    return part.func(factor(part.args[0]), *part.args[1:])


def _unit(statistic: ExprWithLimits, law: Law) -> tuple[sp.Expr, Law, tuple[Loop, ...]]:
    """The statistic's term, the law of the one element in it, and its loops, in the law's own indices."""
    element, *others = (x for x in references(statistic.function) if name_of(x) == name_of(law.variable))
    own = dict(zip(indices_of(element), indices_of(law.variable), strict=True))
    loops = loops_of(statistic)
    if others or any(loop.symbol not in own for loop in loops) or len(own) != len(indices_of(element)):
        raise Unable("the terms of the statistic are not independent")
    renaming = {loop.symbol: own[loop.symbol] for loop in loops if not depends_on(statistic, own[loop.symbol])}
    renamed = tuple(Loop(*(substitute(part, renaming) for part in loop)) for loop in loops)
    return substitute(statistic.function, renaming), element_of(law, indices_of(substitute(element, renaming))), renamed


def _cumulant_slope(term: sp.Expr, unit: Law, loops: tuple[Loop, ...], given: Given) -> sp.Expr:
    tilted = log_mass(unit.log_density + _T * term, unit.variable, unit.bounds[0], given, unit.discrete)
    if tilted.value.has(sp.Piecewise, oo):
        raise Unable("the sum has no known law")
    return total(factor(tilted.value.diff(_T)), loops)


def _sum(_: sp.Expr, term: sp.Expr, unit: Law, loops: tuple[Loop, ...], given: Given) -> tuple[sp.Expr, Law]:
    slope = _cumulant_slope(term, unit, loops, given)
    k1, k2, k3 = (factor(slope.diff(_T, order).xreplace({_T: 0})) for order in range(3))
    if is_zero(slope - k1 - k2 * _T):
        return _new("Normal", k1, k2)
    if is_zero(slope - k1 * sp.exp(_T)):
        return _new("Poisson", k1)
    if not is_zero(k3) and (side := sign(rate := factor(2 * k2 / k3), given)):
        shape = factor(k2 * rate**2)
        if is_zero(slope - k1 + shape / rate - shape / (rate - _T)):
            z, law = _new("Gamma", shape, side * rate)
            return factor(k1 - shape / rate) + side * z, law
    if k1 != 0 and (p := factor(1 - k2 / k1)) != 0 and is_zero(slope * (1 - p + p * sp.exp(_T)) - k1 * sp.exp(_T)):
        if sign(p, given) == -1:
            return _new("NegativeBinomial", k1, factor(-k1 / p))
        if (trials := factor(k1 / p)).is_integer:
            return _new("Binomial", trials, p)
    if sign(k1, given) == 1 and is_zero(slope**2 * (k1 - 2 * k2 * _T) - k1**3):
        return _new("InverseGaussian", k1, factor(k1**3 / k2))
    raise Unable("the sum has no known law")


def _normal_sample(
    statistics: list[sp.Expr], terms: list[sp.Expr], unit: Law, loops: tuple[Loop, ...], given: Given
) -> tuple[list[sp.Expr], list[Law]]:
    """The sum and the sum of squares, by the sample's mean and its sum of squared deviations."""
    term = next((a for a, b in (terms, terms[::-1]) if a**2 == b), None)
    if term is None or not all(isinstance(statistic, sp.Sum) for statistic in statistics):
        raise Unable("the statistics have no known joint law")
    slope, n = _cumulant_slope(term, unit, (), given), total(sp.S.One, loops)
    mean, variance = factor(slope.xreplace({_T: 0})), factor(slope.diff(_T))
    if variance.has(_T) or depends_on(sp.Tuple(mean, variance), *(loop.symbol for loop in loops)):
        raise Unable("the statistics have no known joint law")
    centre, first = _new("Normal", mean, variance / n)
    squares, second = _new("Gamma", (n - 1) / 2, 1 / (2 * variance))
    return [n * centre if each == term else squares + n * centre**2 for each in terms], [first, second]


def _extreme(
    statistic: sp.Expr, term: sp.Expr, unit: Law, loops: tuple[Loop, ...], given: Given
) -> tuple[sp.Expr, Law]:
    x, (low, high) = unit.variable, unit.bounds[0]
    if term != x or unit.discrete or depends_on(sp.Tuple(*unit.inputs), *(loop.symbol for loop in loops)):
        raise Unable("the extreme has no known law")
    z = sp.Dummy("#extreme", **({"positive": True} if x.is_positive else {"real": True}))
    side, n = Bounds(low, z) if isinstance(statistic, MaxOver) else Bounds(z, high), total(sp.S.One, loops)
    log_f = unit.log_density - law_log_mass(unit, given).value
    beyond = log_mass(log_f, x, side, (*given, Bounds(low, high).condition(z))).value
    return z, Law((z,), "latent", log(n) + (n - 1) * beyond + log_f.xreplace({x: z}), unit.bounds)


def _new(name: str, *arguments: sp.Expr) -> tuple[sp.Expr, Law]:
    """A new variable with a law of the catalogue."""
    family = FAMILIES[name]
    bounds = family.bounds(*arguments)
    facts = (
        {"integer": True, "nonnegative": True} if family.discrete else {"positive" if bounds.low == 0 else "real": True}
    )
    z = sp.Dummy(f"#{name}", **facts)
    needs = (slot.bounds.condition(argument) for slot, argument in zip(family.slots, arguments, strict=True))
    requires = tuple(need for each in needs for need in sp.And.make_args(each) if need is not sp.true)
    return z, Law(
        (z,), "latent", family.log_density(z, *arguments), (bounds,), discrete=family.discrete, requires=requires
    )
