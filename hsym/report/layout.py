"""Paper form: the order, grouping and signs in which a statistician writes a sum or a product.

Terms that share a logarithm, a function of the parameters or a function of the unobservables are gathered.
Terms in the parameters come first, then data, then unobservables (so a Jacobian is late), then constants.
In a product, sizes come before parameters, statistics and functions. Every printer reads the same arrangement.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from hsym.model.model import Model, name_of, names_in
from hsym.model.notation import InOrder, Shown

_LOGARITHMS = (sp.log, sp.loggamma, sp.polygamma)


class Role(IntEnum):
    """In the order of a product."""

    NUMBER = 0
    SIZE = 1
    PARAMETER = 2
    DATA = 3
    LATENT = 4


class Term(NamedTuple):
    """A sign, and the factors above and below the line."""

    negative: bool
    above: tuple[sp.Expr, ...]
    below: tuple[sp.Expr, ...]


class Layout:
    def __init__(self, model: Model | None = None) -> None:
        self.roles = dict(_roles(model)) if model else {}
        self.roles |= {f"{name}hat": role for name, role in self.roles.items() if f"{name}hat" not in self.roles}
        self._position = {name: position for position, name in enumerate(self.roles)}
        self._bounds = {item.symbol: item.bounds for item in model.fixed} if model else {}
        self._names: dict[sp.Basic, set[str]] = {}

    def terms(self, expr: sp.Expr, outermost: bool = False) -> list[Term]:
        if isinstance(expr, InOrder):
            return [term for k, part in enumerate(expr.args) for term in self.terms(part, outermost and not k)]
        if not expr.is_Add or _has_common_denominator(expr):
            return [self._term([expr])]
        products = sorted(self._gathered(expr), key=self._term_order)
        terms = [self._term(product) for product in products]
        # A log-likelihood or a score opens with its term in the parameters, whatever its sign.
        if outermost and self._opens_a_likelihood(products[0]):
            return terms
        if len(terms) == 2 and _constant_leads(*products):
            terms.reverse()
        leader = next((position for position, term in enumerate(terms) if not term.negative), 0)
        return [terms.pop(leader), *terms]

    def exponent(self, expr: sp.Expr) -> list[Term]:
        """-(n + 1), not -n - 1."""
        return [self._term([expr])] if _all_negative(expr) else self.terms(expr)

    def _term(self, product: list[sp.Expr]) -> Term:
        coefficient, above, below = sp.S.One, [], []
        for factor in self._with_squares(list(_factors(product))):
            base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
            if isinstance(factor, sp.Sum) and factor.function.is_Mul and self._term([factor.function]).negative:
                coefficient, base = -coefficient, sp.Sum(-factor.function, *factor.limits)
            if base.is_Add and power.is_Integer:
                content, base = _content(base)
                if self._is_reversed_deviation(base) or self._is_below_its_bound(base):
                    content, base = -content, -base
                coefficient *= content**power
            if factor.is_Number:
                coefficient *= factor
            elif power.is_Rational and power < 0:
                below.append(_power(base, -power))
            else:
                above.append(_power(base, power))
        negative = bool(coefficient.is_extended_negative)
        top, bottom = (-coefficient if negative else coefficient).as_numer_denom()
        for root in [factor for factor in above if _is_root(factor) and factor.base.is_Integer]:
            if bottom % root.base == 0:
                bottom /= root.base
                above.remove(root)
                below.append(root)
        return Term(negative, self._arranged(top, above), self._arranged(bottom, below))

    def _with_squares(self, factors: list[sp.Expr]) -> list[sp.Expr]:
        """(r + 1)(r - 1) is one factor, where r lies between -1 and 1."""
        for x, (low, high) in self._bounds.items():
            if high.is_Rational and low == -high:
                for power in {factor.as_base_exp()[1] for factor in factors}:
                    pair = [_power(x + high, power), _power(x - high, power)]
                    if power.is_Integer and all(each in factors for each in pair):
                        factors = [_power(x**2 - high**2, power), *(each for each in factors if each not in pair)]
                        break
        return factors

    def _is_below_its_bound(self, expr: sp.Expr) -> bool:
        """Whether a sum is like p - 1 for a probability, where a statistician writes 1 - p."""
        constant, rest = expr.as_coeff_Add()
        x, power = rest.as_base_exp()
        if x not in self._bounds or power not in (1, 2):
            return False
        low, high = self._bounds[x]
        return constant == -(high**power) != 0 and (power == 1 or low == -high)

    def _arranged(self, number: sp.Expr, factors: list[sp.Expr]) -> tuple[sp.Expr, ...]:
        roots = [factor for factor in factors if _is_root(factor) and factor.base.is_positive]
        if len(roots) > 1:
            joint = _power(sp.Mul(*(root.base for root in roots), evaluate=False), sp.S.Half)
            factors = [joint, *(factor for factor in factors if factor not in roots)]
        return (*([] if number is sp.S.One else [number]), *sorted(factors, key=self._factor_order))

    def _gathered(self, expr: sp.Add) -> list[list[sp.Expr]]:
        """The terms as lists of factors, with those that share a factor gathered."""
        shares: list[Callable[[sp.Expr], bool]] = [
            lambda factor: isinstance(factor, _LOGARITHMS),
            lambda factor: Role.PARAMETER in self._roles_in(factor),
            lambda factor: Role.LATENT in self._roles_in(factor),
        ]
        gathered, loose = [], [list(_factors([term])) for term in expr.args]
        for shared in shares:
            groups: dict[tuple[sp.Expr, ...], list[list[sp.Expr]]] = {}
            for product in loose:
                groups.setdefault(tuple(filter(shared, product)), []).append(product)
            loose = groups.pop((), [])
            for common, products in groups.items():
                if len(products) == 1:
                    loose += products
                else:
                    rest = sp.Add(*(sp.Mul(*(f for f in product if not shared(f))) for product in products))
                    gathered.append([rest, *common])
        return gathered + loose

    def _term_order(self, product: list[sp.Expr]) -> tuple[object, ...]:
        roles = set().union(*map(self._roles_in, product))
        leading = Role.PARAMETER if Role.PARAMETER in roles else max(roles, default=Role.NUMBER)
        core = [factor for factor in product if leading in self._roles_in(factor)] or product
        return (
            (Role.PARAMETER, Role.DATA, Role.LATENT, Role.SIZE, Role.NUMBER).index(leading),
            all(factor.is_Number for factor in product),
            not any(isinstance(factor, _LOGARITHMS) for factor in core),
            max(map(_kind, core)),
            -sum(factor.exp if factor.is_Pow and factor.exp.is_Rational else 1 for factor in core),
            self._places(*core),
            self._places(*product),
        )

    def _factor_order(self, factor: sp.Expr) -> tuple[object, ...]:
        role = max(self._roles_in(factor), default=Role.NUMBER)
        shape = _kind(factor), isinstance(factor, sp.log), _is_root(factor)
        return shape, role, factor.as_base_exp()[0].is_Add, self._places(factor), factor is sp.E

    def _is_reversed_deviation(self, expr: sp.Expr) -> bool:
        """Whether a sum is like mu - y, where a statistician writes y - mu."""
        taken, added = sp.sift(expr.args, _all_negative, binary=True)
        if len(taken) != 1 or not isinstance(-taken[0], sp.Symbol | sp.Indexed):
            return False
        if taken[0].is_integer and any(term.is_integer for term in added):
            return False  # a count of failures, as in b + m - y
        roles = [self._roles_in(term) for term in added]
        is_random = self._roles_in(taken[0]) & {Role.DATA, Role.LATENT}
        return bool(is_random) and all(roles) and any(Role.PARAMETER in each for each in roles)

    def _opens_a_likelihood(self, product: list[sp.Expr]) -> bool:
        core = [factor for factor in product if Role.PARAMETER in self._roles_in(factor)]
        return any(isinstance(f, sp.log) or (f.is_Pow and f.exp.is_negative) for f in core) and product != [-1, *core]

    def _names_in(self, expr: sp.Expr) -> set[str]:
        if expr not in self._names:
            self._names[expr] = names_in(expr)
        return self._names[expr]

    def _roles_in(self, expr: sp.Expr) -> set[Role]:
        return {self.roles.get(name, Role.DATA) for name in self._names_in(expr)}

    def _places(self, *factors: sp.Expr) -> list[tuple[int, str]]:
        """Names as the model declares them, and others by the alphabet."""
        names = set().union(*map(self._names_in, factors))
        return sorted((self._position.get(name, len(self._position)), name) for name in names)


def _roles(model: Model) -> Iterator[tuple[str, Role]]:
    for item in model.fixed:
        yield item.name, {"parameter": Role.PARAMETER, "size": Role.SIZE, "known": Role.DATA}[item.role]
    for law in model.laws:
        yield from ((name_of(x), Role.LATENT if law.role == "latent" else Role.DATA) for x in law.variables)
    for scale in model.scales:
        yield from ((name_of(x), Role.PARAMETER if scale.of_parameters else Role.LATENT) for x in scale.new)


def _factors(product: list[sp.Expr] | tuple[sp.Expr, ...]) -> Iterator[sp.Expr]:
    for factor in product:
        yield from _factors(factor.args) if factor.is_Mul else [factor]


def _kind(factor: sp.Expr) -> int:
    """Algebraic factors, symbolic powers and exponentials, other functions, logarithms, and then sums."""
    base = factor.base if factor.is_Pow else factor
    if isinstance(base, ExprWithLimits):
        return 6
    if isinstance(base, _LOGARITHMS) or (base.is_Add and base.has(*_LOGARITHMS)):
        return 5
    if isinstance(base, sp.exp):
        return 2
    if base.is_Function or (factor.is_Pow and isinstance(base, Shown)):
        return 4
    if factor.is_Pow and not factor.exp.is_Rational:
        return 3 if base.is_Add else 1
    return 0


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    return base if exponent is sp.S.One else sp.Pow(base, exponent, evaluate=False)


def _is_root(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp is sp.S.Half)


def _coefficients(expr: sp.Expr) -> list[sp.Expr]:
    return [term.as_coeff_Mul()[0] for term in sp.Add.make_args(expr)]


def _all_negative(expr: sp.Expr) -> bool:
    return all(coefficient.is_extended_negative for coefficient in _coefficients(expr))


def _denominators(expr: sp.Expr) -> set[int]:
    return {coefficient.q if coefficient.is_Rational else 0 for coefficient in _coefficients(expr)}


def _has_common_denominator(expr: sp.Add) -> bool:
    """Whether a sum reads best over one line, as (k + 1)/2 does."""
    denominators = _denominators(expr)
    simple = all(f.is_Atom or isinstance(f, sp.Indexed) for term in expr.args for f in sp.Mul.make_args(term))
    return simple and len(denominators) == 1 and min(denominators) > 1


def _content(expr: sp.Add) -> tuple[sp.Expr, sp.Expr]:
    """The number, with its sign, that can stand outside a sum, and what is left inside."""
    content, inside = expr.primitive() if len(_denominators(expr)) == 1 else (sp.S.One, expr)
    return (-content, -inside) if _all_negative(inside) else (content, inside)


def _constant_leads(other: list[sp.Expr], constant: list[sp.Expr]) -> bool:
    """1 + r/n and 1 + exp(v), but n + 1."""
    return constant == [1] and any(factor.is_Pow or isinstance(factor, sp.exp) for factor in other)
