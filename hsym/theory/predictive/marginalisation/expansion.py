"""The symbolic side of (18)–(21): the vector u, the expansion of h in it, and the density where that is closed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import InputError, Unable
from hsym.model.model import Bounds, Loop, Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, unfixed
from hsym.symbolic.algebra import factor, shortest
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.kernels import log_mass
from hsym.symbolic.kernels.products import exponentiate
from hsym.symbolic.logs import split_logs
from hsym.symbolic.monomials import added, terms
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on, free_names, loops_of, substitute
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.predictive.elimination import KINKS, Objective, at, maximise
from hsym.theory.predictive.laws import product_of
from hsym.theory.predictive.problem import Improper, NotApplicable
from hsym.theory.statistics import Glossary

_MOST_COORDINATES, _MOST_IN_SYMBOLS = 24, 3


@dataclass(frozen=True, eq=False)
class Expansion:
    bounds: Mapping[sp.Symbol, Bounds]
    """For each element of u."""
    log: sp.Expr
    g: sp.Expr
    t: sp.Symbol
    given: tuple[Boolean, ...]
    glossary: Glossary

    @property
    def u(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.bounds)

    def _slopes(self, expr: sp.Expr) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix([shortest(derivative(expr, x)) for x in self.u])

    @cached_property
    def score(self) -> sp.ImmutableMatrix:
        """(19), at any u."""
        return self._slopes(self.log)

    @cached_property
    def curvature(self) -> sp.ImmutableMatrix:
        """(20), at any u."""
        return sp.ImmutableMatrix.hstack(*(self._slopes(-each) for each in self.score))

    @cached_property
    def centre(self) -> sp.ImmutableMatrix | None:
        """(21), at any u. With more than a few elements the inverse is too long to be of use."""
        if len(self.u) > _MOST_IN_SYMBOLS:
            return None
        step = self.curvature.adjugate("berkowitz") * self.score / self.curvature.det("berkowitz")
        return (sp.ImmutableMatrix(self.u) + step).applyfunc(lambda each: shortest(factor(each)))

    @cached_property
    def normal(self) -> sp.ImmutableMatrix:
        return self._slopes(self.g)

    @cached_property
    def bend(self) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix.hstack(*map(self._slopes, self.normal))

    @property
    def is_linear(self) -> bool:
        return not depends_on(sp.Tuple(*self.normal), *self.u)

    @cached_property
    def maximiser(self) -> dict[sp.Symbol, sp.Expr] | None:
        """u_t for a linear g, if one element that it uses is free to take any value, and the rest have closed forms."""
        for x, slope in reversed(list(zip(self.u, self.normal, strict=True))):
            if self.bounds[x] == Bounds() and slope.is_nonzero and self.is_linear:
                solved = {x: (self.t - self.g.xreplace({x: 0})) / slope}
                others = {y: bounds for y, bounds in self.bounds.items() if y != x}
                rest, point, curvatures, is_unique = maximise(Objective(at(self.log, solved), others, (), self.given))
                if not rest.ranges and is_unique and 0 not in curvatures:
                    point = {**point, x: at(solved[x], point)}
                    return {y: shortest(factor(point[y])) for y in self.u}
        return None

    @cached_property
    def log_kernel(self) -> sp.Expr | None:
        """(18) for g = a'u + b, up to a constant.

        There l is a multiple of a, so the normal density's exponent cancels l'R⁻¹l/2, and |R| a'R⁻¹a is left.
        """
        if self.maximiser is None:
            return None
        bordered = self.curvature.row_join(self.normal).col_join(self.normal.T.row_join(sp.zeros(1)))
        volume = factor(at(factor(-bordered.det("berkowitz")), self.maximiser))
        log = at(self.log, self.maximiser).replace(sp.log, lambda x: sp.log(factor(x))) - sp.log(volume) / 2
        logs, others = sp.sift(sp.Add.make_args(split_logs(log, self.given)), lambda x: x.has(sp.log), binary=True)
        parts = terms(sp.Add(*logs) + factor(sp.Add(*others)), self._has_t)
        if square := self._completed(added(parts)):
            return square[0]
        return sp.Add(*(shortest(factor(c)) * self._standard(part) for part, c in parts.items() if part != 1))

    def _standard(self, part: sp.Expr) -> sp.Expr:
        """The log of a quadratic as log(1 + (t - c)²/K), which differs from it by a constant."""
        square = self._completed(part.args[0]) if isinstance(part, sp.log) else None
        return sp.log(1 + square[0] / square[1]) if square and sign(square[1], self.given) == 1 else part

    def _has_t(self, expr: sp.Basic) -> bool:
        return depends_on(expr, self.t)

    def _completed(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
        """A quadratic in t, as a multiple of a square and a constant."""
        parts, t = terms(expr, self._has_t), self.t
        if t**2 not in parts or not parts.keys() <= {t**2, t, sp.S.One}:
            return None
        centre = shortest(factor(-parts.get(t, sp.S.Zero) / parts[t**2] / 2))
        return shortest(factor(parts[t**2])) * (t - centre) ** 2, shortest(factor(expr.xreplace({t: centre})))

    def normalised(self) -> tuple[sp.Expr, Boolean] | None:
        """The density of t, and the condition for its mass to be finite."""
        if self.log_kernel is None:
            return None
        try:
            mass, condition = log_mass(self.log_kernel, self.t, Bounds(), self.given)
        except Unable:
            return None
        if condition is sp.false:
            raise Improper("its mass in ", self.t, " is infinite")
        return product_of(self.log_kernel) * exponentiate(-mass, self.given), tidy(condition, self.given)


def expand_about(model: Model, g: sp.Expr, values: Values) -> Expansion:
    """Parameters that `values` fixes count as known. An element such as u[2] becomes the symbol u2."""
    likelihood = HLikelihood(model)
    if strangers := sorted(free_names(g) - model.symbols.keys()):
        raise InputError(f"the function uses {strangers[0]}, which the model does not declare")
    pairs = zip(likelihood.declared, likelihood.axes, strict=True)
    axes = [axis for declared, axis in pairs if name_of(declared.symbol) not in values]
    if any(name in values for x in likelihood.inverse if (name := name_of(x))):
        raise InputError("a name that has a scale cannot be fixed; leave out its scale")
    names = [axis.symbol for axis in axes]
    g = likelihood.in_coordinates(g)
    if not depends_on(g, *names):
        raise InputError("the function must depend on an unobservable or on an unknown parameter")
    if any(x.is_integer for x in names):
        raise NotApplicable("it differentiates in every unknown, and one of them is a count")
    if any(depends_on(c.condition, *names) for c in likelihood.constraints):
        raise NotApplicable("the range of one unknown moves with another, or with the data")
    elements = {
        x.xreplace(point): likelihood.bounds[x] for x, loops in axes for point in _index_values(loops, values, {})
    }
    if len(elements) > _MOST_COORDINATES:
        raise Unable(f"there are {len(elements)} unknowns, and the limit is {_MOST_COORDINATES}")
    plain = {x: _fresh(model, f"{name_of(x)}{'_'.join(map(str, x.indices))}", x) for x in elements if x.is_Indexed}
    # The formulas hold only for the sizes at which the unknowns were counted, so those sizes enter as numbers.
    counted = free_names(sp.Tuple(*(end for _, loops in axes for loop in loops for end in loop[1:])))
    sizes = {model.symbols[name]: values.scalars[name] for name in counted if name in values.scalars}
    log, g = (
        likelihood.glossary.name(_unrolled(each, list(plain), values).xreplace(sizes), fully=True).xreplace(plain)
        for each in (likelihood.value, g)
    )
    bounds = {plain.get(x, x): each for x, each in elements.items()}
    if plain and depends_on(g, *plain):
        raise InputError("the function uses an element that the model does not have")
    if any(depends_on(part, *bounds) for part in sp.Tuple(log, g).atoms(*KINKS)):
        raise NotApplicable("the density or the function has a kink, so there is no second-order expansion")
    facts = (c.xreplace(sizes) for c in (*likelihood.given, *likelihood.glossary.facts) if not depends_on(c, *names))
    given = tuple(c for c in facts if c is not sp.true)
    return Expansion(bounds, log, g, _fresh(model, "t", sp.Symbol("t", real=True)), given, likelihood.glossary)


def _fresh(model: Model, name: str, like: sp.Expr) -> sp.Symbol:
    while name in model.symbols:
        name += "_"
    return sp.Symbol(name, real=True, **({"positive": True} if like.is_positive else {}))


def _index_values(
    loops: Sequence[Loop], values: Values, outer: dict[sp.Symbol, sp.Expr]
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    if not loops:
        yield outer
        return
    ends = [substitute(end, outer) for end in loops[0][1:]]
    if missing := sorted(unfixed(ends, values)):
        raise InputError(f"the unknowns must be counted: give a value for {missing[0]}")
    low, high = map(round, evaluate(ends, values))
    for k in range(low, high + 1):
        yield from _index_values(loops[1:], values, {**outer, loops[0].symbol: sp.Integer(k)})


def _unrolled(expr: sp.Expr, elements: Sequence[sp.Expr], values: Values) -> sp.Expr:
    """With each sum over these elements written out."""
    if not elements or not depends_on(expr, *elements) or expr.is_Atom or expr.is_Indexed:
        return expr
    if not isinstance(expr, sp.Sum):
        return expr.func(*(_unrolled(part, elements, values) for part in expr.args))
    points = _index_values(loops_of(expr), values, {})
    return sp.Add(*(_unrolled(substitute(expr.function, point), elements, values) for point in points))
