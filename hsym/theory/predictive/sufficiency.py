"""The minimal sufficient statistic, and the law of one where there is a closed form.

It is made of the sums that enter the log density linearly, and of the extremes that bound a moving support.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.model.families import FAMILIES
from hsym.model.functions import loggamma
from hsym.model.model import Bounds, references
from hsym.symbolic.algebra import factor, is_zero
from hsym.symbolic.kernels import Kernel, log_mass, recognise
from hsym.symbolic.monomials import terms
from hsym.symbolic.sums import depends_on, total
from hsym.theory.predictive.problem import Extreme, NotApplicable, Problem, Unit

PerUnit = tuple[sp.Expr, ...]
"""One expression for each unit of a problem, the future value last."""


class Sufficient(NamedTuple):
    sums: tuple[PerUnit, ...]
    """The terms of each sum."""
    extremes: tuple[Extreme, ...]

    @property
    def dimension(self) -> int:
        return len(self.sums) + len(self.extremes)


class StatisticLaw(NamedTuple):
    """The joint law of one or two statistics. The second's bounds may depend on the first."""

    symbols: tuple[sp.Symbol, ...]
    log_density: sp.Expr
    bounds: tuple[Bounds, ...]


def sufficient_statistic(problem: Problem) -> Sufficient:
    if not problem.is_independent:
        raise NotApplicable("it is set up for independent, uncensored observations")
    if problem.support_moves and not all(_shares_moving_ends(problem, unit) for unit in problem.data):
        raise Unable("the data and the future value have supports that move differently")
    ends = (end for bounds in problem.joint.ranges.values() for end in bounds)
    if any(sum(end.has(extreme.of_all) for extreme in problem.extremes) > 1 for end in ends if end.has(sp.Max, sp.Min)):
        raise Unable("the two extremes are sufficient but not minimal")
    rows: dict[sp.Expr, list[sp.Expr]] = {}
    for place, unit in enumerate(problem.units):
        for function, term in _separated(problem, unit).items():
            rows.setdefault(function, [sp.S.Zero] * len(problem.units))[place] = term
    sums: list[PerUnit] = []
    for row in (tuple(rows[function]) for function in sorted(rows, key=str)):
        if not any(_are_proportional(problem, row, earlier) for earlier in sums):
            sums.append(row)
    if not sums and not problem.extremes:
        raise NotApplicable("there is no parameter to remove")
    return Sufficient(tuple(sums), problem.extremes)


def _shares_moving_ends(problem: Problem, unit: Unit) -> bool:
    pairs = zip(unit.bounds, problem.future.bounds, strict=True)
    return all(a == b or not problem.has_parameter(sp.Tuple(a, b)) for a, b in pairs)


def _separated(problem: Problem, unit: Unit) -> dict[sp.Expr, sp.Expr]:
    """Each function of the parameters that multiplies a function of the variable, with the latter."""
    found: dict[sp.Expr, sp.Expr] = {}
    for monomial, c in terms(
        sp.expand_power_base(unit.log_density), lambda part: depends_on(part, unit.variable)
    ).items():
        if monomial == 1:
            continue
        for function, known in terms(c, problem.has_parameter).items():
            if problem.has_parameter(monomial) or function.has(sp.Indexed):
                raise NotApplicable("no sufficient statistic smaller than the sample was found")
            if function != 1:
                found[function] = found.get(function, sp.S.Zero) + known * monomial
    return found


def _are_proportional(problem: Problem, first: PerUnit, second: PerUnit) -> bool:
    ratio = next(factor(a / b) for a, b in zip(first, second, strict=True) if b != 0)
    is_constant = not ratio.has(sp.Indexed) and not depends_on(ratio, *(unit.variable for unit in problem.units))
    return is_constant and all(is_zero(a - ratio * b) for a, b in zip(first, second, strict=True))


def law_of_total(problem: Problem, units: Sequence[Unit], t: sp.Symbol) -> StatisticLaw:
    """The law of the plain sum of the units, for the kernels that are closed under convolution."""
    kernels = []
    for unit in units:
        x = sp.Dummy("x", **unit.variable.assumptions0)
        log = unit.log_density.xreplace({unit.variable: x})
        if unit.discrete and unit.bounds == (0, 1) and not log.has(sp.loggamma, sp.binomial):
            log -= loggamma(x + 1) + loggamma(2 - x)  # 0 at both values, and it makes the kernel a binomial one
        kernel = _canonical(recognise(log, x, unit.bounds, problem.domain, unit.discrete))
        start = factor(x - kernel.change)
        if kernel.name not in _CONVOLUTIONS or kernel.truncated or start.has(x):
            raise Unable("the law of the sufficient statistic has no closed form")
        kernels.append((kernel, start, unit.loops))
    first = kernels[0][0]
    adding, shared, log_density = _CONVOLUTIONS[first.name]
    values = [first.parameters[name] for name in shared]
    is_alike = all(k.name == first.name and [k.parameters[name] for name in shared] == values for k, _, _ in kernels)
    if not is_alike or any(isinstance(name, sp.Indexed) for name in references(sp.Tuple(*values))):
        raise Unable("the law of the sufficient statistic has no closed form")

    def summed(parts: Sequence[sp.Expr]) -> sp.Expr:
        return problem.statistics(sp.Add(*(total(p, loops) for p, (_, _, loops) in zip(parts, kernels, strict=True))))

    totals = [summed([kernel.parameters[name] for kernel, _, _ in kernels]) for name in adding]
    start = summed([start for _, start, _ in kernels])
    low = -sp.oo if first.name == "normal" else start
    high = start + totals[0] if first.name == "binomial" else sp.oo
    return StatisticLaw((t,), log_density(t - start, *totals, *values), (Bounds(low, high),))


def _canonical(kernel: Kernel) -> Kernel:
    given = kernel.parameters
    if kernel.name == "geometric":
        return Kernel("negative binomial", kernel.change, {**given, "size": sp.S.One}, kernel.log_mass)
    if kernel.name == "generalised inverse Gaussian" and given["order"] == -sp.S.Half:
        return Kernel(
            "inverse Gaussian", kernel.change, {"root": sp.sqrt(given["b"]), "a": given["a"]}, kernel.log_mass
        )
    return kernel


def _negative_binomial(x: sp.Expr, size: sp.Expr, p: sp.Expr) -> sp.Expr:
    return loggamma(x + size) - loggamma(size) - loggamma(x + 1) + size * sp.log(p) + x * sp.log(1 - p)


def _inverse_gaussian(x: sp.Expr, root: sp.Expr, a: sp.Expr) -> sp.Expr:
    return FAMILIES["InverseGaussian"].log_density(x, root / sp.sqrt(a), root**2)


def _binomial(x: sp.Expr, n: sp.Expr, p: sp.Expr) -> sp.Expr:
    return loggamma(n + 1) - loggamma(x + 1) - loggamma(n - x + 1) + x * sp.log(p) + (n - x) * sp.log(1 - p)


_CONVOLUTIONS = {  # the parameters that add up, those that the terms must share, and the log density in all of them
    "poisson": (("mean",), (), FAMILIES["Poisson"].log_density),
    "binomial": (("n",), ("p",), _binomial),
    "negative binomial": (("size",), ("p",), _negative_binomial),
    "gamma": (("shape",), ("rate",), FAMILIES["Gamma"].log_density),
    "normal": (("mean", "variance"), (), FAMILIES["Normal"].log_density),
    "inverse Gaussian": (("root",), ("a",), _inverse_gaussian),
}


def law_of_extremes(problem: Problem, units: Sequence[Unit], symbols: Sequence[sp.Symbol]) -> StatisticLaw:
    """The law of the problem's extremes among units that all have the future value's law, up to a constant."""
    z, log, (low, high) = problem.z, problem.future.log_density, problem.future.bounds
    if any(unit.log_density.xreplace({unit.variable: z}) != log or unit.bounds != (low, high) for unit in units):
        raise Unable("the observations are not identically distributed")
    ends = {0: low, 1: high} | {e.side: symbol for e, symbol in zip(problem.extremes, symbols, strict=True)}
    inside = (*problem.given, ends[0] < ends[1])
    between = (
        log_mass(log, z, Bounds(ends[0], ends[1]), inside).value
        if depends_on(log, z)
        else log + sp.log(ends[1] - ends[0])
    )
    others = sp.Add(*(unit.count for unit in units)) - len(symbols)
    log_density = others * between + sp.Add(*(log.xreplace({z: symbol}) for symbol in symbols))
    return StatisticLaw(tuple(symbols), log_density, (Bounds(low, high), Bounds(symbols[0], high))[: len(symbols)])
