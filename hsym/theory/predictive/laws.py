"""From a predictive likelihood to a law: its kernel in the future value, its support, its mass and its name."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.functions import loggamma
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor, factors, is_zero, shortest
from hsym.symbolic.conditions import tidy
from hsym.symbolic.kernels import log_mass, recognise
from hsym.symbolic.kernels.products import exponentiate
from hsym.symbolic.logs import split_logs
from hsym.symbolic.monomials import added, terms
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on
from hsym.theory.predictive.elimination import Objective, has_light_ends, is_infinite_at_both_ends, narrowed
from hsym.theory.predictive.problem import Improper, Problem


@dataclass(frozen=True)
class Predictor:
    """A log kernel in the future value, as a function of the data.

    Parameters that had no closed form are `free`. They are set where `objective` is highest, or integrated out if
    there is none.
    """

    log: sp.Expr
    bounds: Bounds
    free: tuple[tuple[sp.Symbol, Bounds], ...] = ()
    objective: sp.Expr | None = None
    condition: Boolean = sp.true
    """Data that do not meet it give an improper law."""
    interior: InteriorRequirement | None = None

    @property
    def parts(self) -> sp.Tuple:
        ends = (end for bounds in (self.bounds, *(each for _, each in self.free)) for end in bounds)
        margin = sp.S.One if self.interior is None else self.interior.margin
        return sp.Tuple(self.log, sp.S.Zero if self.objective is None else self.objective, *ends, margin)


class InteriorRequirement(NamedTuple):
    """The joint maximum must be interior at every future value that is likely under `profile`."""

    profile: Predictor
    margin: sp.Expr
    """Positive where the parameters that have closed forms lie inside their ranges."""


@dataclass(frozen=True)
class NamedLaw:
    """`change`, a function of the future value, has the law `name`."""

    name: str
    change: sp.Expr
    parameters: Mapping[str, sp.Expr]


@dataclass(frozen=True)
class PredictiveLaw:
    variable: sp.Symbol
    predictor: Predictor
    condition: Boolean = sp.true
    """The law is improper unless this holds."""
    density: sp.Expr | None = None
    """Normalised, where that has a closed form."""
    named: NamedLaw | None = field(default=None, compare=False)
    is_shown_proper: bool = False
    """Whether `condition` is proved to be sufficient for a finite mass, and not only necessary."""


def predictor_of(problem: Problem, log: sp.Expr, rest: Objective, maximised: bool) -> Predictor:
    """The kernel exp(log), with the parameters of `rest` still to be maximised or integrated out."""
    ranges = rest.ranges
    if depends_on(sp.Tuple(*(end for bounds in ranges.values() for end in bounds)), *ranges):
        raise Unable("parameters with no closed form bound one another")
    if len(ranges) > 1 and rest.has_kink:
        raise Unable("several parameters have no closed form, and the density has a kink in them")
    bounds = _support(problem, rest)
    if not ranges:
        return Predictor(problem.spelled_out(kernel_of(problem, log, bounds)), bounds)
    free = tuple((x, Bounds(*map(problem.spelled_out, each))) for x, each in ranges.items())
    return Predictor(problem.spelled_out(log), bounds, free, problem.spelled_out(rest.log) if maximised else None)


def _support(problem: Problem, rest: Objective) -> Bounds:
    """Where some value of the parameters allows the future value beside the data."""
    of_data = {extreme.of_all: extreme.of_data for extreme in problem.extremes}
    cases = [of_data | {extreme.of_all: problem.z} for extreme in problem.extremes] or [{}]
    gaps = [gap for case in cases for each in rest.gaps if depends_on(gap := each.xreplace(case), problem.z)]
    return narrowed(problem.fixed_bounds(problem.future), problem.z, gaps, problem.domain)


def kernel_of(problem: Problem, log: sp.Expr, bounds: Bounds) -> sp.Expr:
    """The terms that move with the future value, in one form, so that equal laws look alike."""
    log = log.replace(
        lambda part: isinstance(part, sp.log) and isinstance(part.args[0], sp.binomial),
        lambda part: _log_binomial(*part.args[0].args),
    )
    log = log.xreplace(
        {part: _log(problem, part.args[0], bounds) for part in log.atoms(sp.log) if problem.has_future(part)}
    )
    plain = [part for part in log.atoms(sp.log) if problem.has_future(part) and not isinstance(part.args[0], sp.Abs)]
    sizes = (part for part in log.atoms(sp.log) if isinstance(part.args[0], sp.Abs))
    log = log.xreplace({a: b for a in sizes for b in plain if is_zero(a.args[0].args[0] ** 2 - b.args[0] ** 2)})
    parts = terms(log, problem.has_future)
    fractions = [p for p in parts if sp.denom(p).has(sp.Add) and p.is_rational_function(problem.z)]
    if fractions:
        rational = factor(sp.Add(*(part * parts.pop(part) for part in fractions)))
        parts = terms(added(parts) + sp.apart(rational, problem.z), problem.has_future)
    parts = {part: factor(c) for part, c in parts.items() if part != 1}
    parts = {part: shortest(c) for part, c in parts.items() if c != 0}
    if w := _quadratic_in(parts):
        a, b = parts.pop(w**2), parts.pop(w, sp.S.Zero)
        parts[(w - problem.abbreviated(-b / a / 2, "c")) ** 2] = a
    return _collect_logs(parts) if problem.future.discrete else added(parts)


def _collect_logs(parts: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Return the sum with one term for each log, so that 0^0 is seen as 0 log 0 and not as a sum of infinities."""
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for part, c in parts.items():
        logs = sp.Mul(*(each for each in sp.Mul.make_args(part) if isinstance(each, sp.log)))
        coefficients[logs] = coefficients.get(logs, sp.S.Zero) + c * part / logs
    return sp.Add(*(sp.Mul(c, logs) for logs, c in coefficients.items()))


def _log_binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


def _quadratic_in(parts: Mapping[sp.Expr, sp.Expr]) -> sp.Expr | None:
    return next((w for w in parts if w != 1 and w**2 in parts), None)


def _log(problem: Problem, argument: sp.Expr, bounds: Bounds) -> sp.Expr:
    """log |argument|. What is dropped is kept as the log of a part that is free of the future value."""
    powers = [part.as_base_exp() for part in sp.Mul.make_args(argument)]
    signed = sp.Mul(*((b.args[0] if isinstance(b, sp.Abs) and k.is_Integer else b) ** k for b, k in powers))
    constant, found = factors(signed)
    moving, fixed = sp.sift(found, lambda pair: problem.has_future(pair[0]), binary=True)
    rest, logs = sp.Mul(constant, *(base**k for base, k in fixed)), []
    sides = [sign(base, problem.given) or _weak_sign(base) for base, _ in moving]
    if sides.count(None) == 1 and moving[sides.index(None)][1] % 2 and signed == argument:
        others = sp.Mul(rest, *(side**k for side, (_, k) in zip(sides, moving, strict=True) if side))
        sides[sides.index(None)] = sign(others, problem.given)
    for side, (base, k) in zip(sides, moving, strict=True):
        if base.is_Pow:
            logs.append(k * base.exp * _log(problem, base.base, bounds))
            continue
        scale, shape = _standard_form(problem, base, side, bounds)
        rest *= scale**k
        logs.append(k * (sp.log(shape) if shape.is_Add else split_logs(sp.log(shape), problem.given)))
    return sp.Add(*logs) + split_logs(sp.log(abs(rest)), problem.given)


def _weak_sign(base: sp.Expr) -> int | None:
    return 1 if base.is_nonnegative else -1 if base.is_nonpositive else None


def _standard_form(problem: Problem, base: sp.Expr, side: int | None, bounds: Bounds) -> tuple[sp.Expr, sp.Expr]:
    """A factor of one sign, as a constant times 1 + (w - c)^2/K, or 1 + b w, or just its size."""
    parts = terms(base, problem.has_future)
    constant = parts.pop(sp.S.One, sp.S.Zero)
    w = _quadratic_in(parts) or next((p.base for p in parts if p.is_Pow and p.exp == 2), None)
    is_quadratic = w is not None and set(parts) <= {w, w**2} and not problem.future.discrete
    if (
        w is not None
        and is_quadratic
        and w.free_symbols == {problem.z}
        and is_infinite_at_both_ends(w, problem.z, bounds)
    ):
        centre = factor(-parts.get(w, 0) / parts[w**2] / 2)
        spread = problem.abbreviated(constant / parts[w**2] - centre**2, "K", positive=True)
        return parts[w**2] * spread, 1 + (w - problem.abbreviated(centre, "c")) ** 2 / spread
    if len(parts) == 1 and side and not problem.future.discrete and sign(constant, problem.given) == side:
        return constant, 1 + added({part: shortest(factor(c / constant)) for part, c in parts.items()})
    return sp.S.One, shortest(side * base) if side else abs(shortest(base))


def normalised(problem: Problem, predictor: Predictor, condition: Boolean = sp.true) -> PredictiveLaw:
    """Raises Improper if the mass is shown to be infinite."""
    z, discrete = problem.z, problem.future.discrete
    law = PredictiveLaw(z, predictor, condition)
    if predictor.free:
        return replace(law, predictor=replace(predictor, condition=condition))
    given = (*(fact for fact in problem.given if not problem.has_future(fact)), *problem.glossary.facts)
    try:
        law = replace(law, named=_name(problem, predictor, given))
        if discrete and law.named is None:
            raise Unable("a sum that is not in the table would only be written out term by term")
        mass, converges = log_mass(predictor.log, z, predictor.bounds, given, discrete)
        if converges is not sp.false:
            law = replace(law, density=product_of(predictor.log) * exponentiate(-mass, given), is_shown_proper=True)
    except Unable:
        converges = sp.true
        with suppress(Unable):
            if not discrete:
                converges = has_light_ends(predictor.log, z, predictor.bounds, given)
    if (condition := tidy(condition & converges, given)) is sp.false:
        raise Improper("its mass in ", z, " is infinite")
    return replace(law, predictor=replace(predictor, condition=condition), condition=condition)


def product_of(log: sp.Expr) -> sp.Expr:
    """exp(log), with each log and log-gamma undone as it stands."""
    powers, rest = [], []
    for term in sp.Add.make_args(log):
        found = [part for part in sp.Mul.make_args(term) if isinstance(part, sp.log | sp.loggamma)]
        if len(found) == 1:
            powers.append(
                (found[0].args[0] if isinstance(found[0], sp.log) else sp.gamma(*found[0].args), term / found[0])
            )
        else:
            rest.append(term)
    return sp.Mul(*(base**exponent for base, exponent in powers), sp.exp(sp.Add(*rest)))


def _name(problem: Problem, predictor: Predictor, given: tuple[Boolean, ...]) -> NamedLaw | None:
    z = problem.z
    if not depends_on(predictor.log, z):
        return NamedLaw("uniform", z, dict(zip(("low", "high"), predictor.bounds, strict=True)))
    with suppress(Unable):
        kernel = recognise(predictor.log, z, predictor.bounds, given, problem.future.discrete)
        if not kernel.truncated:
            return NamedLaw(kernel.name, kernel.change, {k: shortest(v) for k, v in kernel.parameters.items()})
    return None


def are_equal(first: Predictor, second: Predictor) -> bool:
    """True is a proof that the two give one law."""
    if first.free or second.free or first.interior != second.interior:
        return first == second
    ends = zip(first.bounds, second.bounds, strict=True)
    return all(a == b or is_zero(a - b) for a, b in ends) and is_zero(first.log - second.log)
