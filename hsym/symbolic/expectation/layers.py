"""Expectations by the tower rule: average over each layer given the ones above it, from the data upwards.

Given its parents, the elements of a layer are independent. So the joint cumulant of several sums over a layer is the
sum of the elements' joint cumulants, and the mean of a product of sums follows from the partitions of its factors
(McCullagh, Tensor Methods in Statistics, 2.3). No size is ever given a value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.utilities.iterables import multiset_partitions

from hsym.errors import Unable
from hsym.model.model import Bounds, Law, Loop, Model, indices_of, name_of, references
from hsym.symbolic.algebra import factor, is_zero, shortest, size
from hsym.symbolic.conditions import tidy
from hsym.symbolic.expectation.chains import chain_mean
from hsym.symbolic.expectation.elements import Average, Divergent, element_of, is_open, variables_of
from hsym.symbolic.expectation.names import resolve_names
from hsym.symbolic.expectation.samples import statistic_mean
from hsym.symbolic.kernels import Closed
from hsym.symbolic.kernels.products import lower_polygammas
from hsym.symbolic.monomials import is_small_power, powers, terms
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, fresh_index, gather, loops_of, substitute, total

_MOST_FACTORS = 6
_LONGEST_NOT_CANCELLED_FIRST = 60


def expectation(expr: sp.Expr, model: Model, over: tuple[Law, ...] | None = None) -> Closed:
    """The mean over the laws `over`, or over all, of an expression in the model's names. Others raise InputError."""
    value, condition = _expectation(resolve_names(expr, model), model, over)
    return Closed(_tidied(value, model), condition if condition in (sp.true, sp.false) else tidy(condition))


@lru_cache(maxsize=2048)
def _expectation(expr: sp.Expr, model: Model, over: tuple[Law, ...] | None = None) -> Closed:
    average = Average(model)
    layers = dict.fromkeys(model.laws_of(law.variables[0]) for law in (model.laws if over is None else over))
    done: list[sp.Expr] = []
    try:
        for laws in reversed(layers):
            if any(depends_on(parent, *done) for law in laws for parent in model.parents(law)):
                raise Unable("two chains feed each other")
            expr = _Layer(laws, average).mean(_merged(expr, model))
            done += variables_of(laws[0])
    except Divergent:
        return Closed(sp.nan, sp.false)
    return Closed(expr, sp.And(*average.conditions))


def covariance(first: sp.Expr, second: sp.Expr, model: Model) -> Closed:
    first, second = resolve_names(first, model), resolve_names(second, model)
    product, one, other = (_expectation(each, model) for each in (first * second, first, second))
    condition = product.condition & one.condition & other.condition
    if condition is sp.false:
        return Closed(sp.nan, condition)
    return Closed(_tidied(product.value - one.value * other.value, model), condition)


def variance(expr: sp.Expr, model: Model) -> Closed:
    return covariance(expr, expr, model)


def in_own_indices(expr: sp.Expr, model: Model) -> sp.Expr:
    """With each sum over the model's own index for its range, so that equal sums look alike."""
    own = {loop[1:]: loop.symbol for law in reversed(model.laws) for loop in law.loops}

    def renamed(part: sp.Sum) -> sp.Sum:
        for place in reversed(range(len(part.limits))):
            index, *ends = part.limits[place]
            wanted = own.get(tuple(ends), index)
            part = part if part.has(wanted) else part.xreplace({index: wanted})
        return part

    return expr.replace(lambda part: isinstance(part, sp.Sum), renamed)


def _tidied(expr: sp.Expr, model: Model) -> sp.Expr:
    if is_open(expr) or expr is sp.nan:
        return expr
    expr = lower_polygammas(in_own_indices(expr, model))
    if not any(part.as_base_exp()[0].is_Add for part in sp.Mul.make_args(expr)):
        return expr
    return shortest(expr if size(expr) <= _LONGEST_NOT_CANCELLED_FIRST else min(expr, factor(expr), key=size))


class _Factor(NamedTuple):
    """A factor of a product as the sum of `body` over a loop, or with no loop as one element at `index`."""

    body: sp.Expr
    index: sp.Expr
    loop: Loop | None


class _Layer:
    """The conditional mean over the elements of one name."""

    def __init__(self, laws: tuple[Law, ...], average: Average) -> None:
        self.laws, self.average, self.variables = laws, average, variables_of(laws[0])
        self._known: dict[sp.Expr, sp.Expr] = {}

    def mean(self, expr: sp.Expr) -> sp.Expr:
        if expr not in self._known:
            self._known[expr] = self._mean(expr) if self._varies(expr) else expr
        return self._known[expr]

    def _varies(self, expr: sp.Basic) -> bool:
        return depends_on(expr, *self.variables)

    def _elements(self, expr: sp.Expr) -> set[tuple[sp.Expr, ...]]:
        names = set(map(name_of, self.variables))
        return {indices_of(x) for x in references(expr) if name_of(x) in names}

    def _reductions(self, expr: sp.Expr) -> list[ExprWithLimits]:
        return [part for part in expr.atoms(ExprWithLimits) if self._varies(part)]

    def _mean(self, expr: sp.Expr) -> sp.Expr:
        if not self._reductions(expr) and len(elements := self._elements(expr)) == 1:
            return self._element_mean(expr, elements)
        parts = terms(expr, self._varies)
        return sp.Add(*(c * (m if m == 1 else self._product_mean(m)) for m, c in parts.items()))

    def _element_mean(self, expr: sp.Expr, elements: set[tuple[sp.Expr, ...]]) -> sp.Expr:
        if len(self.laws) > 1 or any(map(self._varies, self.average.model.parents(self.laws[0]))):
            return chain_mean(expr, self.laws, elements, self.average)
        for indices in sp.ordered(elements):
            if any(not _differ(indices, other) for other in elements - {indices}):
                raise Unable("two elements may or may not be the same one")
            expr = self.average.element(expr, element_of(self.laws[0], indices))
        return expr

    def _product_mean(self, product: sp.Expr) -> sp.Expr:
        if not self._reductions(product):
            return self._element_mean(product, self._elements(product))
        if isinstance(product, sp.Sum) and not is_open(product) and not any(map(self._varies, product.limits)):
            return total(_tidied(self.mean(product.function), self.average.model), loops_of(product))
        match [part for part in sp.Mul.make_args(product) if is_open(part)]:
            case [sp.Sum() | sp.Integral() as part] if not any(map(self._varies, part.limits)):
                return self._compute_open_mean(product / part, part)
        if len(self.laws) > 1:
            raise Unable("a function of sums along a chain has no closed mean here")
        if not is_open(product) and (normal := gather(product)) != product:
            return self.mean(normal)
        sums, rest = [], []
        for base, power in powers(product).items():
            if isinstance(base, sp.Sum) and is_small_power(power) and not is_open(base):
                sums += [base] * power
            elif self._reductions(base**power):
                return statistic_mean(product, self.laws[0], self.average)
            else:
                rest.append(base**power)
        return self._moment(rest + sums)

    def _compute_open_mean(self, cofactor: sp.Expr, part: sp.Sum | sp.Integral) -> sp.Expr:
        """Return the mean of `cofactor` times an integral or a series, taken under the integral sign."""
        conditions, start = self.average.conditions, len(self.average.conditions)
        # A cached mean would not record its conditions again.
        value = _Layer(self.laws, self.average).mean(cofactor * part.function)
        ranges = [Bounds(low, high).condition(z, isinstance(part, sp.Sum)) for z, low, high in part.limits]
        needs = sp.And.make_args(sp.And(*conditions[start:]))
        bound, conditions[start:] = sp.sift(needs, lambda need: depends_on(need, *part.variables), binary=True)
        if bound and not implies((*self.average.model.domain, *ranges), sp.And(*bound)):
            raise Unable("the mean under an integral or a series was not shown finite throughout its range")
        return part.func(value, *part.limits)

    def _moment(self, parts: list[sp.Expr]) -> sp.Expr:
        """The mean of a product of sums, through the first index that any of them runs over."""
        if len(parts) > _MOST_FACTORS:
            raise Unable("the product has too many sums")
        for position, own in enumerate(indices_of(self.variables[0])):
            factors = [self._factor(part, position) for part in parts]
            summed, fixed = [f for f in factors if f.loop], dict.fromkeys(f.index for f in factors if not f.loop)
            if not all(_differ((a,), (b,)) for a, b in combinations(fixed, 2)):
                raise Unable("two elements may or may not be the same one")
            groups = {at: [f.body for f in factors if f.index == at and not f.loop] for at in fixed}
            if len(groups) > 1 and not summed:
                return sp.Mul(*(self.mean(sp.Mul(*group)) for group in groups.values()))
            if summed:
                merged = [_Factor(sp.Mul(*group), at, None) for at, group in groups.items()]
                is_taken = any(depends_on(part, own) for part in parts)
                index = fresh_index(own, *parts, *self.average.model.symbols.values()) if is_taken else own
                blocks = ([self._block(block, index) for block in each] for each in _partitions(merged + summed))
                return sp.Add(*(sp.Mul(*each) for each in blocks))
        raise Unable("a sum does not run over the elements of its layer")

    def _factor(self, part: sp.Expr, position: int) -> _Factor:
        elements = self._elements(part)
        index, *others = {indices[position] for indices in elements}
        if not others and all(depends_on(part, symbol) for symbol in index.free_symbols):
            return _Factor(part, index, None)
        limits = list(part.limits) if isinstance(part, sp.Sum) else []
        own, rest = [Loop(*each) for each in limits if each[0] == index], [each for each in limits if each[0] != index]
        whole = element_of(self.laws[0], min(elements, key=sp.default_sort_key)).loops
        if others or not own or own[0] not in whole or any(depends_on(part.func(1, own[0]), x[0]) for x in rest):
            raise Unable("a sum runs over a part of a layer only")
        return _Factor(sp.Sum(part.function, *rest) if rest else part.function, index, own[0])

    def _block(self, block: list[_Factor], index: sp.Expr) -> sp.Expr:
        """The joint cumulant of some factors."""
        if sum(not f.loop for f in block) > 1:
            return sp.S.Zero
        loop = block[0].loop
        index = index if loop else block[0].index
        bodies = [substitute(f.body, {f.index: index}) if f.loop else f.body for f in block]
        cumulant = sp.S.Zero
        for groups in _partitions(bodies):
            weight = (-1) ** (len(groups) - 1) * sp.factorial(len(groups) - 1)
            cumulant += weight * sp.Mul(*(self.mean(sp.Mul(*group)) for group in groups))
        return total(factor(cumulant), [loop._replace(symbol=index)]) if loop else cumulant


def _merged(expr: sp.Expr, model: Model) -> sp.Expr:
    """Sums over the same loops as one sum, so that their terms can cancel before they are averaged."""
    groups: dict[tuple, list[sp.Expr]] = defaultdict(list)
    random = [x for law in model.laws for x in variables_of(law)]
    for part, coefficient in terms(expr, lambda each: each.has(sp.Sum)).items():
        joins = isinstance(part, sp.Sum) and not is_open(part) and not depends_on(coefficient, *part.variables, *random)
        groups[part.limits if joins else ()].append(coefficient * (part.function if joins else part))
    bodies = ((limits, sp.Add(*each)) for limits, each in groups.items())
    return sp.Add(*(sp.Sum(body, *limits) if limits else body for limits, body in bodies if not is_zero(body)))


def _partitions(items: list) -> Iterator[list[list]]:
    """Each keeps the order of the items, and equal items count as different."""
    return ([[items[k] for k in block] for block in blocks] for blocks in multiset_partitions(len(items)))


def _differ(first: tuple[sp.Expr, ...], second: tuple[sp.Expr, ...]) -> bool:
    return any((a - b).is_nonzero for a, b in zip(first, second, strict=True))
