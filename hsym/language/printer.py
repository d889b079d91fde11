"""An expression as text in the model language."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from hsym.model.model import Scale

_FUNCTION_NAMES = {"Abs": "abs", "Min": "min", "Max": "max", "LambertW": "lambertw"}


def format_integer(value: int | sp.Integer) -> str:
    """Return the digits of `value`. `str` refuses an integer of more than 4,300 digits."""
    return str(Decimal(int(value)))


class TextPrinter(StrPrinter):
    def _print_Rational(self, expr: sp.Rational) -> str:
        return format_integer(expr.p) if expr.q == 1 else f"{format_integer(expr.p)}/{format_integer(expr.q)}"

    _print_Integer = _print_Rational

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        return str(super()._print_Pow(expr, rational)).replace("**", "^")

    def _print_Function(self, expr: sp.Function) -> str:
        name = type(expr).__name__
        return f"{_FUNCTION_NAMES.get(name, name)}({self.stringify(expr.args, ', ')})"

    _print_LatticeOp = _print_Function

    def _print_polygamma(self, expr: sp.polygamma) -> str:
        return f"digamma({self._print(expr.args[1])})" if expr.args[0] == 0 else self._print_Function(expr)

    def _print_factorial(self, expr: sp.factorial) -> str:
        return f"gamma({self._print(expr.args[0] + 1)})"

    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return str(expr.name)

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"

    def _print_EulerGamma(self, _: sp.Expr) -> str:
        return "euler_gamma"

    def _print_BooleanTrue(self, _: sp.Basic) -> str:
        return "true"

    def _print_BooleanFalse(self, _: sp.Basic) -> str:
        return "false"

    def _print_Relational(self, expr: sp.Rel) -> str:
        expr = expr.reversed if expr.lhs.is_number and not expr.rhs.is_number else expr
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _joined(self, expr: sp.Basic, word: str) -> str:
        parts = (f"({self._print(a)})" if isinstance(a, sp.And | sp.Or) else self._print(a) for a in expr.args)
        # Lower bounds before upper ones, and special values last.
        return word.join(sorted(parts, key=lambda part: ("==" in part, part.replace(">", "\0"))))

    def _print_And(self, expr: sp.And) -> str:
        return self._joined(expr, " and ")

    def _print_Or(self, expr: sp.Or) -> str:
        return self._joined(expr, " or ")

    def _print_Not(self, expr: sp.Not) -> str:
        return f"not ({self._print(expr.args[0])})"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        *earlier, last = expr.args
        text = self._print(last.expr)
        for value, condition in reversed(earlier):
            text = f"if({self._print(condition)}, {self._print(value)}, {text})"
        return str(text)

    def _over(self, name: str, expr: sp.Basic, span: str = "{}..{}") -> str:
        loops = [f"{self._print(x)} in {span.format(*map(self._print, ends))}" for x, *ends in reversed(expr.limits)]
        return f"{name}({self._print(expr.function)} for {', '.join(loops)})"

    def _print_Sum(self, expr: sp.Sum) -> str:
        return self._over("sum", expr)

    def _print_MaxOver(self, expr: sp.Basic) -> str:
        return self._over("max", expr)

    def _print_MinOver(self, expr: sp.Basic) -> str:
        return self._over("min", expr)

    def _print_Integral(self, expr: sp.Integral) -> str:
        return self._over("integral", expr, "({}, {})")

    def _print_MatrixBase(self, expr: sp.MatrixBase) -> str:
        return str(self._print(expr.tolist()))


def to_text(expr: Any) -> str:
    return str(TextPrinter().doprint(expr))


def scale_text(scale: Scale) -> str:
    """What follows the word `scale` in a model."""
    sides = (row[0] if len(row) == 1 else row for row in (scale.new, scale.forward))
    return " = ".join(map(to_text, sides))
