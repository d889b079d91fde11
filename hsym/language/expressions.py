"""A syntax tree to a SymPy expression. Users' text is never evaluated, and every size is bounded first."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import sympy as sp
from lark import Token, Tree
from sympy.logic.boolalg import Boolean

from hsym.errors import ModelError, did_you_mean
from hsym.language import limits
from hsym.language.shortcuts import exponential, power, product
from hsym.language.syntax import Source, spelling
from hsym.model import functions
from hsym.model.model import Loop, all_of

Scope = Mapping[str, sp.Expr]
"""The indices that are bound here, each with its value."""

CONSTANTS = {"pi": sp.pi, "π": sp.pi, "oo": sp.oo, "∞": sp.oo, "euler_gamma": sp.EulerGamma}
TRUTHS = {"true": sp.true, "false": sp.false}
_AS_IN_SYMPY = "exp log sqrt sign sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf erfc gamma digamma"
_MANY = range(2, limits.EXPRESSION_SIZE)
FUNCTIONS: Mapping[str, tuple[Callable[..., sp.Expr], range | tuple[int, ...]]] = {
    **{name: (getattr(sp, name), (1,)) for name in _AS_IN_SYMPY.split()},
    **{name: (getattr(sp, name), (2,)) for name in ("beta", "besseli", "besselk", "polygamma", "binomial")},
    **{name: (getattr(functions, name), (1,)) for name in ("Phi", "probit", "logit", "expit", "softplus", "loggamma")},
    "ln": (sp.log, (1,)),
    "abs": (sp.Abs, (1,)),
    "min": (sp.Min, _MANY),
    "max": (sp.Max, _MANY),
    "lambertw": (sp.LambertW, (1, 2)),
}
_FACTORIAL_LIKE = (sp.gamma, sp.digamma, sp.beta, sp.polygamma, sp.binomial, sp.besseli, sp.besselk)
_GROWING = (sp.exp, sp.sinh, sp.cosh, sp.erfc, functions.Phi, functions.expit, functions.softplus)
_DOMAINS: Mapping[Any, tuple[Any, Any]] = {
    **dict.fromkeys((sp.log, functions.loggamma), (0, sp.oo)),
    **dict.fromkeys((functions.logit, functions.probit), (0, 1)),
    **dict.fromkeys((sp.asin, sp.acos, sp.atanh), (-1, 1)),
    sp.acosh: (1, sp.oo),
}
_UNREAL = (*map(type, (sp.nan, sp.zoo, sp.I)), sp.AccumBounds)
_GREEK_FUNCTIONS = {"Γ": "gamma", "Φ": "Phi", "ψ": "digamma"}
_REDUCTIONS = {"sum": sp.Sum, "max": functions.MaxOver, "min": functions.MinOver, "integral": sp.Integral}
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, "≤": sp.Le, ">": sp.Gt, ">=": sp.Ge, "≥": sp.Ge}
_RELATIONS |= {"==": sp.Eq, "!=": sp.Ne, "≠": sp.Ne}


def index_symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, integer=True)


def _digits(number: sp.Expr) -> float:
    return math.log10(max(abs(number.p), number.q)) if number.is_Rational else 0.0


def _is_outside(value: sp.Expr, low: Any, high: Any) -> bool:
    """Only what is plain: SymPy is slow to find the sign of a sum."""
    if value.is_number:
        return not low <= value <= high
    return bool(low >= 0 and value.is_Mul and value.could_extract_minus_sign() and value.is_negative)


class Expressions:
    """Builds expressions. A subclass says what the names mean."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.depth = self.size = 0

    def lookup(self, token: Token, indices: tuple[sp.Expr, ...], scope: Scope) -> sp.Expr:
        raise NotImplementedError

    def value(self, node: Any, scope: Scope) -> sp.Expr:
        built = self.build(node, scope)
        if not isinstance(built, sp.Expr):
            raise self.source.error(node, "a value is needed here, not a condition", "Use if(condition, a, b).")
        return built

    def condition(self, node: Any, scope: Scope) -> Boolean:
        built = self.build(node, scope)
        if isinstance(built, sp.Expr):
            raise self.source.error(node, "a condition is needed here", "For example: u > 0.")
        return built

    def build(self, node: Tree, scope: Scope) -> sp.Basic:
        self.size = self.size + 1 if self.depth else 1
        if self.depth > 2 * limits.NESTING:
            raise self.source.error(node, f"the expression is nested deeper than the limit of {limits.NESTING}")
        if self.size > limits.EXPRESSION_SIZE:
            raise self.source.error(node, f"the expression has more than {limits.EXPRESSION_SIZE:,} parts")
        self.depth += 1
        try:
            built = getattr(self, f"_{node.data}")(node, scope)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise self.source.error(node, f"this has no real value ({error})") from None
        finally:
            self.depth -= 1
        self._require_real(node, built)
        return built

    def _require_real(self, node: Tree, built: sp.Basic) -> None:
        parts = [factor for term in sp.Add.make_args(built) for factor in sp.Mul.make_args(term)]
        if any(isinstance(part, _UNREAL) for part in parts) or (
            not built.is_Atom and built.is_number and built.is_extended_real is False
        ):
            raise self.source.error(node, "this has no real value")
        if any(_digits(part) > limits.DIGITS for part in parts):
            raise self._too_large(node)

    def _too_large(self, node: Tree) -> ModelError:
        fix = f"Numbers have at most {limits.DIGITS:,} digits, and powers are at most {limits.EXPONENT:,}."
        return self.source.error(node, "this number is too large", fix)

    def loop(self, node: Any, scope: Scope) -> Loop:
        token, span = node.children
        low, high = self.whole_range(span, scope)
        # A let name may bring in an outer index of the same name, which this one must not capture.
        name = spelling(token)
        taken = {str(s) for letter, value in scope.items() if letter != name for s in value.free_symbols}
        while name in taken:
            name += "_"
        return Loop(index_symbol(name), low, high)

    def whole_range(self, node: Any, scope: Scope) -> tuple[sp.Expr, sp.Expr]:
        if node.data != "range":
            raise self.source.error(node, "a range is needed here", "For example: 1..n.")
        low, high = (self.value(end, scope) for end in node.children)
        if not all(end.is_integer or end.is_infinite for end in (low, high)):
            raise self.source.error(node, "a range runs between whole numbers")
        if low is sp.oo or high is -sp.oo or (high - low).is_negative:
            raise self.source.error(node, "this range is empty")
        return low, high

    def interval(self, node: Any, scope: Scope) -> tuple[sp.Expr, sp.Expr]:
        if node.data != "tuple" or len(items(node)) != 2:
            raise self.source.error(node, "an interval is needed here", "For example: (0, oo).")
        low, high = (self.value(end, scope) for end in items(node))
        if low == high or low is sp.oo or high is -sp.oo or (high - low).is_extended_nonpositive:
            raise self.source.error(node, "this interval is empty", "Put the lower end first.")
        return low, high

    def _number(self, node: Any, scope: Scope) -> sp.Expr:
        mantissa, _, exponent = node.children[0].lower().partition("e")
        if len(exponent) > 6 or len(mantissa) + abs(int(exponent or 0)) > limits.DIGITS:
            raise self._too_large(node)
        return sp.Rational(*Decimal(node.children[0]).as_integer_ratio())

    def _name(self, node: Any, scope: Scope) -> sp.Basic:
        name = spelling(node.children[0])
        for known in (scope, CONSTANTS, TRUTHS):
            if name in known:
                return known[name]
        return self.lookup(node.children[0], (), scope)

    def _element(self, node: Any, scope: Scope) -> sp.Expr:
        token, *indices = node.children
        return self.lookup(token, tuple(self.value(index, scope) for index in indices), scope)

    def _sum(self, node: Any, scope: Scope) -> sp.Expr:
        terms = [self.value(term, scope) for term in node.children[::2]]
        signs = ["+", *node.children[1::2]]
        return sp.Add(*(-term if sign == "-" else term for sign, term in zip(signs, terms, strict=True)))

    def _product(self, node: Any, scope: Scope) -> sp.Expr:
        factors = [self.value(factor, scope) for factor in node.children[::2]]
        if sum(_digits(factor.as_coeff_Mul()[0]) for factor in factors) > 2 * limits.DIGITS:
            raise self._too_large(node)
        operators = ["*", *node.children[1::2]]
        return product(
            [power(f, sp.S.NegativeOne) if sign == "/" else f for sign, f in zip(operators, factors, strict=True)]
        )

    def _unary(self, node: Any, scope: Scope) -> sp.Expr:
        operand = self.value(node.children[1], scope)
        return -operand if node.children[0] == "-" else operand

    def _root(self, node: Any, scope: Scope) -> sp.Expr:
        return self._raised(node, self.value(node.children[0], scope), sp.S.Half)

    def _power(self, node: Any, scope: Scope) -> sp.Expr:
        base, exponent = node.children
        if isinstance(exponent, Token):
            digits = unicodedata.normalize("NFKC", exponent).replace("−", "-")
            return self._raised(node, self.value(base, scope), sp.Integer(int(digits)))
        return self._raised(node, self.value(base, scope), self.value(exponent, scope))

    def _raised(self, node: Tree, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if exponent.is_infinite or (exponent.is_Rational and not exponent.is_Integer and _is_outside(base, 0, sp.oo)):
            raise self.source.error(node, "this has no real value")
        size = abs(exponent if exponent.is_number else exponent.as_coeff_Add()[0])
        digits = sum(_digits(number) for number in base.atoms(sp.Rational)) if base.is_Mul or base.is_number else 0
        if base.is_number and not base.is_Rational and base.is_finite and exponent.is_number:
            digits += abs(float(sp.log(abs(base.evalf(3)) or 1))) / math.log(10)
        # SymPy factorises a number to take its root.
        slow_root = exponent.is_Rational and not exponent.is_Integer and digits > limits.DIGITS / 20
        if size > limits.EXPONENT or float(size) * digits > limits.DIGITS or slow_root:
            raise self._too_large(node)
        return power(base, exponent)

    def _comparison(self, node: Any, scope: Scope) -> Boolean:
        sides = [self.value(side, scope) for side in node.children[::2]]
        relations = (_RELATIONS[token] for token in node.children[1::2])
        pairs = zip(relations, sides, sides[1:], strict=False)
        return all_of(relation(a, b, evaluate=a.is_number and b.is_number) for relation, a, b in pairs)

    def _expr(self, node: Any, scope: Scope) -> Boolean:
        return sp.Or(*(self.condition(part, scope) for part in node.children))

    def _conjunction(self, node: Any, scope: Scope) -> Boolean:
        return sp.And(*(self.condition(part, scope) for part in node.children))

    def _inversion(self, node: Any, scope: Scope) -> Boolean:
        return sp.Not(self.condition(node.children[0], scope))

    def _tuple(self, node: Tree, scope: Scope) -> sp.Expr:
        raise self.source.error(node, "a list cannot stand here", 'Decimals are written with ".", as in 0.5.')

    def _keyword(self, node: Tree, scope: Scope) -> sp.Expr:
        raise self.source.error(node, "only a family takes keywords", 'Write "==" to compare.')

    def _call(self, node: Any, scope: Scope) -> sp.Expr:
        token, *arguments = node.children
        name = _GREEK_FUNCTIONS.get(spelling(token), spelling(token))
        if name.lower() == "if":
            if len(arguments) != 3:
                raise self.source.error(node, "if takes a condition and two values", "Write if(condition, a, b).")
            first, second = (self.value(branch, scope) for branch in arguments[1:])
            return sp.Piecewise((first, self.condition(arguments[0], scope)), (second, True))
        # phi is not read as Phi: one is the normal density and the other its integral.
        entry = FUNCTIONS.get(name) or FUNCTIONS.get(name.lower())
        if entry is None:
            product = f"For a product write {name}*(…)."
            nearest = did_you_mean(name, FUNCTIONS) if len(name) > 2 else None
            raise self.source.error(token, f"there is no function {name}", f"{nearest or ''} {product}".strip())
        function, counts = entry
        if len(arguments) not in counts:
            raise self.source.error(node, f"{name} takes {counts[0]} argument{'s' * (counts[0] > 1)}")
        values = [self.value(argument, scope) for argument in arguments]
        if function is sp.sqrt:
            return self._raised(node, values[0], sp.S.Half)
        if function in _FACTORIAL_LIKE and any(v.is_number and abs(v) > limits.FACTORIAL for v in values):
            raise self.source.error(node, f"{name} takes numbers up to {limits.FACTORIAL:,}", "Use loggamma.")
        if function in _GROWING and values[0].is_number and limits.EXPONENT < abs(values[0]) < sp.oo:
            raise self._too_large(node)
        domain = _DOMAINS.get(function)
        if domain and _is_outside(values[0], *domain):
            raise self.source.error(node, "this has no real value", f"{name} takes values in {domain}.")
        if function is sp.exp:
            self._bound_hidden_powers(node, values[0])
            return exponential(values[0])
        return function(*values)

    def _bound_hidden_powers(self, node: Tree, exponent: sp.Expr) -> None:
        """SymPy turns exp(c*log(x)) into x^c."""
        for term in sp.Add.make_args(exponent):
            coefficient, rest = term.as_coeff_Mul()
            if isinstance(rest, sp.log):
                self._raised(node, rest.args[0], coefficient)

    def _reduction(self, node: Any, scope: Scope) -> sp.Expr:
        token, term, *ranges = node.children
        reduction = _REDUCTIONS.get(token.lower())
        if reduction is None:
            raise self.source.error(token, f'{token} cannot take "for"', f"Use one of: {', '.join(_REDUCTIONS)}.")
        inner, bound = dict(scope), list[tuple[sp.Expr, ...]]()
        for part in ranges:
            name = spelling(part.children[0])
            if reduction is sp.Integral:
                bound.append((sp.Symbol(name, real=True), *self.interval(part.children[1], inner)))
            else:
                bound.append(tuple(self.loop(part, inner)))
            inner[name] = bound[-1][0]
        return reduction(self.value(term, inner), *reversed(bound))


def items(node: Any) -> list[Any]:
    """The members of a bracketed list, or the node alone."""
    return [child for child in node.children if isinstance(child, Tree)] if node.data == "tuple" else [node]
