"""Location and scale structure, found from the densities.

A model has it when, for one rising function g, each (g(x) - m)/s has a law free of the parameters, where m is linear
in some functions of them, and these with s are as many as the parameters. Candidates for g, m and s are read off the
form of the log density, and each is proved by substitution. The law of a pivot given the ancillary is then the
posterior predictive law under the right-invariant prior dm ds/s (Fisher 1934; Hora and Buehler 1967).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds, Scale
from hsym.symbolic.algebra import factor, is_zero, shortest
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.inverses import invert
from hsym.symbolic.logs import log_of, split_logs
from hsym.symbolic.monomials import added, terms
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on
from hsym.theory.predictive.elimination import is_infinite_at_both_ends, nest
from hsym.theory.predictive.problem import Problem, Unit


class Standard(NamedTuple):
    """The law of e = (g(x) - location)/s for one unit."""

    location: sp.Expr
    e: sp.Symbol
    log_density: sp.Expr
    bounds: Bounds


class Transform(NamedTuple):
    """w = forward(z) and z = backward(w)."""

    w: sp.Symbol
    forward: sp.Expr
    backward: sp.Expr
    bounds: Bounds


@dataclass(frozen=True)
class Group:
    declared: tuple[sp.Symbol, ...]
    transform: Transform
    locations: Mapping[sp.Symbol, sp.Expr]
    """New parameters, each with its value in the declared ones."""
    scale: Mapping[sp.Symbol, sp.Expr]
    """Likewise: s, or nothing."""
    standards: tuple[Standard, ...]
    """For each unit, the future value last, in the new parameters."""
    problem: Problem
    """The same densities in the new parameters, which run over all their values."""
    is_whole: bool
    """False if the declared bounds leave out some locations or scales."""

    @property
    def s(self) -> sp.Expr:
        return next(iter(self.scale), sp.S.One)

    @property
    def coordinates(self) -> tuple[sp.Expr, ...]:
        """The functions of the declared parameters on which the right-invariant prior is flat."""
        return (*self.locations.values(), *(log_of(s, self.problem.domain) for s in self.scale.values()))

    def moves(self) -> list[tuple[sp.Expr, ...]]:
        """For each location and then the scale, how fast every unit's variable moves under it, at m = 0 and s = 1."""
        columns = []
        for unit, standard in zip(self.problem.units, self.standards, strict=True):
            g = self.transform.forward.xreplace({self.problem.z: unit.variable})
            shifts = [derivative(standard.location, m) for m in self.locations]
            stretches = [g - standard.location.xreplace(dict.fromkeys(self.locations, 0)) for _ in self.scale]
            columns.append([move / derivative(g, unit.variable) for move in (*shifts, *stretches)])
        return list(zip(*columns, strict=True))


def find_group(problem: Problem) -> Group | None:
    if not problem.parameters or not problem.is_independent or any(unit.discrete for unit in problem.units):
        return None
    for transform in _transforms(problem):
        with suppress(Unable):
            units = [_transformed(problem, unit, transform) for unit in problem.units]
            for location in _locations(units[-1]):
                for s in _scales(problem, units[-1], location):
                    if group := _group(problem, transform, units, location, s):
                        return group
    return None


def _transforms(problem: Problem) -> Iterator[Transform]:
    z, bounds = problem.z, problem.fixed_bounds(problem.future)
    w = sp.Dummy("w", real=True)
    yield Transform(w, z, w, bounds)
    moving = [part for part in sp.Add.make_args(problem.future.log_density) if problem.has_parameter(part)]
    candidates = [sp.log(z)] * bool(z.is_positive) + list(_free_parts(problem, sp.Add(*moving)))
    for g in dict.fromkeys(candidates):
        if g != z and (direction := sign(derivative(g, z), problem.given)):
            with suppress(Unable):
                (backward,), (image,) = invert(Scale((w,), (z,), (direction * g,)), [bounds], problem.domain)
                signed = _variable("w", image)
                yield Transform(signed, direction * g, backward.xreplace({w: signed}), image)


def _variable(name: str, bounds: Bounds) -> sp.Symbol:
    signs = {"positive": bounds.low.is_nonnegative, "negative": bounds.high.is_nonpositive}
    return sp.Dummy(name, real=True, **{fact: True for fact, holds in signs.items() if holds})


def _free_parts(problem: Problem, expr: sp.Expr) -> Iterator[sp.Expr]:
    """The largest parts that depend on the future value and on no parameter."""
    if depends_on(expr, problem.z) and not problem.has_parameter(expr):
        yield expr
    elif depends_on(expr, problem.z):
        free, tied = sp.sift(expr.args, lambda part: not problem.has_parameter(part), binary=True)
        if expr.is_Add or expr.is_Mul:
            free = [expr.func(*(part for part in free if depends_on(part, problem.z)))]
        for part in (*free, *tied):
            yield from _free_parts(problem, part)


def _transformed(problem: Problem, unit: Unit, transform: Transform) -> Unit:
    w, forward, backward, image = transform
    outer = problem.fixed_bounds(problem.future)
    if forward != problem.z and problem.fixed_bounds(unit) != outer:
        raise Unable("the data and the future value have different supports")
    ends = zip(unit.bounds, outer, image, strict=True)
    bounds = Bounds(*(mapped if end == far else forward.xreplace({problem.z: end}) for end, far, mapped in ends))
    log = unit.log_density.xreplace({unit.variable: backward}) + sp.log(derivative(backward, w))
    return unit._replace(variable=w, log_density=split_logs(log, (*problem.domain, bounds.condition(w))), bounds=bounds)


def _polynomials(expr: sp.Expr, w: sp.Symbol) -> Iterator[dict[sp.Expr, sp.Expr]]:
    """The expression as terms in w, and likewise each argument of a function in those terms."""
    parts = terms(expr, lambda part: depends_on(part, w))
    yield parts
    for monomial in parts:
        for part in sp.Mul.make_args(monomial):
            for argument in part.args:
                if isinstance(argument, sp.Expr) and argument != w and depends_on(argument, w):
                    yield from _polynomials(argument, w)


def _locations(unit: Unit) -> list[sp.Expr]:
    w, ends = unit.variable, [end for end in unit.bounds if not end.is_infinite]
    found = [sp.Add(*ends) / 2] * (len(ends) == 2) + ends
    for depth, parts in enumerate(_polynomials(unit.log_density, w)):
        if depth and set(parts) == {w, 1}:
            found.append(-parts[sp.S.One] / parts[w])
        if w in parts and w**2 in parts:
            found.append(-parts[w] / parts[w**2] / 2)
        for monomial, c in parts.items():
            if isinstance(monomial, sp.exp) and not depends_on(rate := monomial.exp / w, w):
                found.append(-log_of(abs(c)) / rate)
    return list(dict.fromkeys([*map(shortest, found), sp.S.Zero]))


def _scales(problem: Problem, unit: Unit, location: sp.Expr) -> list[sp.Expr]:
    w, found = unit.variable, [end - location for end in unit.bounds if not end.is_infinite]
    for parts in _polynomials(unit.log_density.xreplace({w: w + location}), w):
        for monomial, c in parts.items():
            base, exponent = monomial.as_base_exp()
            if base in (w, -w, abs(w)) and not problem.has_parameter(exponent):
                found.append(_moving_factor(problem, c) ** (-1 / exponent))
    scales = (_moving_factor(problem, each) for each in found if each != 0)
    return [s for s in dict.fromkeys([*scales, sp.S.One]) if sign(s, problem.domain) == 1]


def _moving_factor(problem: Problem, expr: sp.Expr) -> sp.Expr:
    """The factor that depends on the parameters, made positive."""
    moving = sp.Mul(*(part for part in sp.Mul.make_args(factor(expr)) if problem.has_parameter(part)))
    return -moving if sign(moving, problem.domain) == -1 else moving


def _standard(problem: Problem, unit: Unit, location: sp.Expr, s: sp.Expr) -> Standard | None:
    bounds = Bounds(*(end if end.is_infinite else factor((end - location) / s) for end in unit.bounds))
    if problem.has_parameter(sp.Tuple(*bounds)):
        return None
    e = _variable("e", bounds)
    log = unit.log_density.xreplace({unit.variable: location + s * e}) + sp.log(s)
    log = _tidied(split_logs(_tidied(log, e), (*problem.domain, bounds.condition(e))), e)
    # Whatever depends on the parameters but not on e is a constant, since the mass is 1.
    kernel = sp.Add(*(part for part in sp.Add.make_args(log) if depends_on(part, e)))
    return None if problem.has_parameter(kernel) else Standard(location, e, kernel, bounds)


def _tidied(expr: sp.Basic, e: sp.Symbol) -> sp.Basic:
    if expr.is_Atom or not depends_on(expr, e):
        return expr
    expr = expr.func(*(_tidied(part, e) for part in expr.args))
    if not (expr.is_Add or expr.is_Mul):
        return expr
    return added({part: factor(c) for part, c in terms(expr, lambda part: depends_on(part, e)).items()})


def _group(problem: Problem, transform: Transform, units: list[Unit], location: sp.Expr, s: sp.Expr) -> Group | None:
    if not (future := _standard(problem, units[-1], location, s)):
        return None
    standards = []
    for unit in units[:-1]:
        candidates = dict.fromkeys([location, *_locations(unit)])
        if not (standard := next(filter(None, (_standard(problem, unit, m, s) for m in candidates)), None)):
            return None
        standards.append(standard)
    standards.append(future)
    columns, offsets = _design(problem, [standard.location for standard in standards])
    coordinates = [*columns, *([sp.log(s)] if s != 1 else [])]
    if len(coordinates) != len(problem.parameters):
        return None
    if is_zero(sp.Matrix([[derivative(c, x) for x in problem.parameters] for c in coordinates]).det("berkowitz")):
        return None
    fresh = problem.fresh
    locations = {fresh(f"m{k}" if len(columns) > 1 else "m"): value for k, value in enumerate(columns)}
    scale = {fresh("s", positive=True): s} if s != 1 else {}
    for k, standard in enumerate(standards):
        new = offsets[k] + sp.Add(*(m * columns[value][k] for m, value in locations.items()))
        standards[k] = standard._replace(location=new)
    ranges, size = nest(sp.S.Zero, problem.parameters, (), problem.domain).ranges, sp.Add(*(c**2 for c in coordinates))
    is_whole = all(is_infinite_at_both_ends(size, x, bounds) for x, bounds in ranges.items())
    parameters = dict.fromkeys(locations, Bounds()) | dict.fromkeys(scale, Bounds(sp.S.Zero, sp.oo))
    *data, new_future = (
        _rebuilt(problem, unit, standard, transform, next(iter(scale), sp.S.One))
        for unit, standard in zip(problem.units, standards, strict=True)
    )
    new_problem = replace(problem, parameters=parameters, data=tuple(data), future=new_future)
    return Group(tuple(problem.parameters), transform, locations, scale, tuple(standards), new_problem, is_whole)


def _design(problem: Problem, locations: list[sp.Expr]) -> tuple[dict[sp.Expr, list[sp.Expr]], list[sp.Expr]]:
    """Functions of the parameters, each with its coefficient in every unit's location; and what is left of those."""
    parts = [terms(location, problem.has_parameter) for location in locations]
    offsets = [each.pop(sp.S.One, sp.S.Zero) for each in parts]
    columns: dict[sp.Expr, list[sp.Expr]] = {}
    for function in sorted({function for each in parts for function in each}, key=str):
        if function.has(sp.Indexed):
            raise Unable("the location is not linear in functions of the parameters")
        column = [each.get(function, sp.S.Zero) for each in parts]
        for other, earlier in columns.items():
            ratio = next(factor(a / b) for a, b in zip(column, earlier, strict=True) if b != 0)
            if not ratio.has(sp.Indexed) and all(is_zero(a - ratio * b) for a, b in zip(column, earlier, strict=True)):
                function, column = other + ratio * function, columns.pop(other)
                break
        columns[function] = column
    return columns, offsets


def _rebuilt(problem: Problem, unit: Unit, standard: Standard, transform: Transform, s: sp.Expr) -> Unit:
    """The unit's law in the new parameters, up to a factor free of them."""
    w, g = transform.w, transform.forward.xreplace({problem.z: unit.variable})
    ends = []
    for end, old in zip(standard.bounds, unit.bounds, strict=True):
        ends.append(
            transform.backward.xreplace({w: standard.location + s * end}) if problem.has_parameter(old) else old
        )
    log = standard.log_density.xreplace({standard.e: (g - standard.location) / s})
    log += sp.log(derivative(g, unit.variable)) - sp.log(s)
    inside = (*problem.domain, Bounds(*ends).condition(unit.variable))
    return unit._replace(log_density=split_logs(log, inside), bounds=Bounds(*ends))
