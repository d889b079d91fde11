"""Sufficient conditions for h to be concave, from the structure of each term. False means "not shown".

A term is written as a linear combination of functions of the variables. The curvature of each function follows from
the composition rules of convex analysis, and the sign of each coefficient from interval arithmetic on the bounds of
the parameters and on each row of the data. Positive unobservables may instead be taken on the log scale, which
changes neither the number of modes nor, as the Jacobian is log-linear, the log-concavity of the marginal.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from hsym.model.functions import Phi, expit, loggamma, softplus
from hsym.model.model import Bounds
from hsym.numeric.stable import bracket, log_phi
from hsym.symbolic.sums import depends_on
from hsym.theory.fit.rows import Rows
from hsym.theory.fit.surface import Surface

Interval = tuple[Any, Any]
"""Lower and upper bounds: numbers, or arrays with an entry for each row."""

_REAL_LINE: Interval = (-np.inf, np.inf)
_INCREASING: dict[Any, Callable[[Any], Any]] = {
    bracket: lambda x: x,
    sp.exp: np.exp,
    expm1: np.expm1,
    sp.log: lambda x: np.log(np.maximum(x, 0)),
    softplus: lambda x: np.logaddexp(0, x),
}
_CACHE: WeakKeyDictionary[Surface, bool] = WeakKeyDictionary()


def is_concave_in_unobservables(surface: Surface) -> bool:
    """Return whether h is shown concave in v, or in log v, at every admissible value of the parameters."""
    if surface not in _CACHE:
        _CACHE[surface] = is_jointly_concave(surface, ())
    return _CACHE[surface]


@np.errstate(all="ignore")
def is_jointly_concave(surface: Surface, parameters: Sequence[sp.Symbol] | None = None) -> bool:
    """Return whether h is shown concave on a convex domain in v (or log v) and `parameters`, by default all free ones.

    The result holds for every admissible value of the other parameters. It is False if an unobservable is a count.
    """
    if surface.is_count.any():
        return False
    variables = surface.parameters if parameters is None else tuple(parameters)
    if (margins := _get_margins(surface, variables)) is None:
        return False
    has_positive = any(surface.h.bounds[x].low == 0 for x in surface.layout.symbols)
    return any(
        all(_Analysis(surface, rows, variables, use_log_scale).is_concave() for rows in (*surface.laws, *margins))
        for use_log_scale in {False, has_positive}
    )


def _get_margins(surface: Surface, variables: Sequence[sp.Symbol]) -> list[Rows] | None:
    """Return functions whose concavity makes the domain convex, or None if a constraint is not an inequality."""
    unknowns, margins = (*surface.layout.symbols, *variables), []
    for x, loops in surface.h.axes:
        low, high = surface.h.bounds[x]
        margins += [surface.rows(margin, loops) for margin in (-low, high) if depends_on(margin, *unknowns)]
        if x in surface.layout.symbols and not (low.is_number and high.is_number):
            margins += [surface.rows(margin, loops) for margin in (x - low, high - x) if not margin.has(sp.oo, -sp.oo)]
    for constraint in surface.h.constraints:
        for condition in sp.And.make_args(constraint.condition):
            if not depends_on(condition, *unknowns):
                continue
            if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
                return None
            margins.append(surface.rows(condition.gts - condition.lts, constraint.loops))
    return margins


class _Curvature(NamedTuple):
    """For each row, whether convexity and concavity are shown. An affine function has both."""

    convex: Any
    concave: Any

    def scale(self, interval: Interval) -> _Curvature:
        """Return the curvature after a map whose slope lies in `interval`, leaving out that map's own curvature."""
        nonnegative, nonpositive = np.greater_equal(interval[0], 0), np.less_equal(interval[1], 0)
        always = (self.convex & self.concave) | (nonnegative & nonpositive)
        return _Curvature(
            always | (nonnegative & self.convex) | (nonpositive & self.concave),
            always | (nonnegative & self.concave) | (nonpositive & self.convex),
        )

    def intersect(self, other: _Curvature) -> _Curvature:
        return _Curvature(self.convex & other.convex, self.concave & other.concave)


_AFFINE, _UNKNOWN = _Curvature(np.True_, np.True_), _Curvature(np.False_, np.False_)
_CONVEX, _CONCAVE = _Curvature(np.True_, np.False_), _Curvature(np.False_, np.True_)
_POSITIVE: Interval = (0.0, np.inf)
_INCREASING_CURVATURE = {sp.exp: _CONVEX, expm1: _CONVEX, softplus: _CONVEX, log_phi: _CONCAVE}


class _Analysis:
    """The curvature of one term in its unobservables and in `parameters`."""

    def __init__(self, surface: Surface, rows: Rows, parameters: Sequence[sp.Symbol], use_log_scale: bool) -> None:
        self.surface, self.rows, self.expr = surface, rows, rows.expr
        self.variables = {*rows.slots, *parameters}
        self.intervals = {x: _to_interval(surface.h.bounds[x]) for x in surface.parameters}
        for slot, positions in rows.slots.items() if rows.count else ():
            axes = zip(surface.layout.symbols, surface.layout.spans, strict=True)
            bounds = [_to_interval(surface.h.bounds[x]) for x, span in axes if _overlaps(span, positions)]
            self.intervals[slot] = (min(low for low, _ in bounds), max(high for _, high in bounds))
            # Every term must put an element on the same scale, so a slot that mixes scales is not analysed.
            is_positive = {low == 0 for low, _ in bounds}
            if use_log_scale and is_positive == {True}:
                self.expr, self.intervals[slot] = self.expr.xreplace({slot: sp.exp(slot)}), _REAL_LINE
            elif use_log_scale and True in is_positive:
                self.expr = sp.Function("unknown")(slot)
        self.unknowns = set(self.intervals)

    def is_concave(self) -> bool:
        if not self.rows.count:
            return True
        return bool(np.all(self.get_curvature(self.expr).concave)) or self._is_normal_density()

    def _is_normal_density(self) -> bool:
        """Return whether the term is a quadratic log-density of unobservables with no limits, which is concave."""
        surface, rows = self.surface, self.rows
        if rows not in surface.laws or self.expr != rows.expr or not self.expr.is_polynomial(*self.variables):
            return False
        law = surface.h.terms[surface.laws.index(rows)].law
        if law not in surface.h.model.latent or not all(x in surface.layout.symbols for x in law.variables):
            return False
        keys = combinations_with_replacement(sorted(self.variables, key=str), 3)
        return (
            all(self.intervals[slot] == _REAL_LINE for slot in rows.slots)
            and not any(depends_on(each.condition, *law.variables) for each in surface.h.constraints)
            and all(surface.h.bounds[x] == Bounds() for x in law.variables)
            and all(rows.partial(key) == 0 for key in keys)
        )

    def _is_constant(self, expr: sp.Basic) -> bool:
        return not expr.free_symbols & self.variables

    def get_curvature(self, expr: sp.Expr) -> _Curvature:
        curvature = _AFFINE
        for function, coefficient in self._collect(expr).items():
            inner = self._get_function_curvature(function)
            if not np.all(inner.convex & inner.concave):
                curvature = curvature.intersect(inner.scale(self.get_interval(coefficient)))
        return curvature

    def _collect(self, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """Return the coefficient of each function of the variables in `expr`, and its constant under the key 1."""
        coefficients: dict[sp.Expr, sp.Expr] = {}
        for function, coefficient in self._split(expr):
            coefficients[function] = coefficients.get(function, sp.S.Zero) + coefficient
        return coefficients

    def _split(self, expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        if self._is_constant(expr):
            yield sp.S.One, expr
        elif expr.is_Add or isinstance(expr, bracket):
            for part in expr.args:
                yield from self._split(part)
        elif (exponential := self._as_exponential(expr)) is not None:
            yield sp.exp(exponential[1], evaluate=False), exponential[0]
        elif expr.is_Mul and (parts := expr.as_independent(*self.variables, as_Add=False))[0] != 1:
            yield from ((function, parts[0] * coefficient) for function, coefficient in self._split(parts[1]))
        elif isinstance(expr, sp.log) and (exponential := self._as_exponential(expr.args[0])) is not None:
            yield sp.S.One, sp.log(exponential[0])
            yield from self._split(exponential[1])
        else:
            yield expr, sp.S.One

    def _as_exponential(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
        """Return (c, x) such that `expr` is c*exp(x) with c constant, or None."""
        if self._is_constant(expr):
            return expr, sp.S.Zero
        if isinstance(expr, sp.exp):
            return sp.S.One, expr.args[0]
        if expr.is_Pow and self._is_constant(expr.exp) and (base := self._as_exponential(expr.base)) is not None:
            return base[0] ** expr.exp, base[1] * expr.exp
        for factor in sp.Mul.make_args(expr):
            if isinstance(factor, expit) and 1 / (1 - factor) in expr.args:
                return self._as_exponential(expr / factor * (1 - factor) * sp.exp(factor.args[0]))
        if expr.is_Mul:
            factors = [factor for factor in map(self._as_exponential, expr.args) if factor is not None]
            if len(factors) == len(expr.args):
                return sp.Mul(*(c for c, _ in factors)), sp.Add(*(x for _, x in factors))
        return None

    def _compose(self, outer: _Curvature, slope: Interval, argument: sp.Expr) -> _Curvature:
        return outer.intersect(self.get_curvature(argument).scale(slope))

    def _get_function_curvature(self, expr: sp.Expr) -> _Curvature:
        if expr.is_Atom:
            return _AFFINE
        argument = expr.args[0]
        if expr.func in _INCREASING_CURVATURE:
            return self._compose(_INCREASING_CURVATURE[expr.func], _POSITIVE, argument)
        if isinstance(expr, sp.log | log1p):
            return self._get_log_curvature(argument + 1 if isinstance(expr, log1p) else argument)
        if isinstance(expr, sp.Abs | sp.cosh) or (expr.is_Pow and expr.exp.is_even and expr.exp.is_positive):
            return self._compose(_CONVEX, self.get_interval(argument), argument)
        if expr.is_Pow and self._is_constant(expr.exp):
            low, high = self.get_interval(expr.exp)
            is_defined = np.greater_equal(self.get_interval(argument)[0], 0)
            outer = _Curvature(is_defined & ((low >= 1) | (high <= 0)), is_defined & (low >= 0) & (high <= 1))
            return self._compose(outer, (low, high), argument)
        if isinstance(expr, loggamma):
            outer = _Curvature(np.greater_equal(self.get_interval(argument)[0], 0), np.False_)
            return self._compose(outer, _REAL_LINE, argument)
        if isinstance(expr, sp.Max | sp.Min):
            outer = _CONVEX if isinstance(expr, sp.Max) else _CONCAVE
            return reduce(_Curvature.intersect, map(self.get_curvature, expr.args), outer)
        if isinstance(expr, sp.Piecewise) and all(self._is_constant(condition) for _, condition in expr.args):
            return reduce(_Curvature.intersect, (self.get_curvature(value) for value, _ in expr.args))
        return _UNKNOWN

    def _get_log_curvature(self, argument: sp.Expr) -> _Curvature:
        """Return the curvature of log(argument)."""
        if isinstance(-argument, expm1):
            exponent = (-argument).args[0]
            # log(1 - exp(-c*exp(x))) is the logarithm of a Gumbel distribution function.
            if (exponential := self._as_exponential(exponent)) is not None:
                return self._compose(_CONCAVE, _POSITIVE, exponential[1])
        # The logarithm of a sum of exponentials of convex functions is convex.
        is_convex = np.True_
        for function, coefficient in self._collect(argument).items():
            exponential = self._as_exponential(function)
            is_log_convex = exponential is not None and self.get_curvature(exponential[1]).convex
            is_convex = is_convex & is_log_convex & np.greater_equal(self.get_interval(coefficient)[0], 0)
        return _Curvature(is_convex, self.get_curvature(argument).concave)

    def get_interval(self, expr: sp.Expr) -> Interval:
        """Return bounds on the value of `expr` in each row."""
        if expr not in self.intervals:
            low, high = self._compute_interval(expr)
            self.intervals[expr] = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        return self.intervals[expr]

    def _compute_interval(self, expr: sp.Expr) -> Interval:
        if expr.is_number:
            return (float(expr),) * 2 if expr.is_extended_real else _REAL_LINE
        if not expr.free_symbols & self.unknowns:
            theta, v = np.zeros(len(self.surface.parameters)), np.zeros(self.surface.layout.size)
            return (self.rows.evaluated((expr,), theta, v)[0],) * 2
        if expr.is_Add:
            lows, highs = zip(*map(self.get_interval, expr.args), strict=True)
            return sum(lows), sum(highs)
        if expr.is_Mul:
            return reduce(_multiply_intervals, map(self.get_interval, expr.args))
        if expr.func in _INCREASING:
            low, high = map(_INCREASING[expr.func], self.get_interval(expr.args[0]))
            return low, high
        if expr.is_Pow:
            return self._compute_power_interval(expr.base, expr.exp)
        if isinstance(expr, expit | Phi):
            return 0.0, 1.0
        return _POSITIVE if isinstance(expr, sp.Abs | sp.cosh) else _REAL_LINE

    def _compute_power_interval(self, base: sp.Expr, exponent: sp.Expr) -> Interval:
        low, high = self.get_interval(base)
        if exponent.is_even:
            low, high = np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
        logs = _multiply_intervals((np.log(low), np.log(high)), self.get_interval(exponent))
        return np.where(low >= 0, np.exp(logs[0]), -np.inf), np.where(low >= 0, np.exp(logs[1]), np.inf)


def _multiply_intervals(first: Interval, second: Interval) -> Interval:
    products = [np.where((a == 0) | (b == 0), 0.0, np.multiply(a, b)) for a in first for b in second]
    return reduce(np.minimum, products), reduce(np.maximum, products)


def _to_interval(bounds: Bounds) -> Interval:
    low, high = bounds
    return float(low) if low.is_number else -np.inf, float(high) if high.is_number else np.inf


def _overlaps(span: slice, positions: Any) -> bool:
    return bool(((positions >= span.start) & (positions < span.stop)).any())
