"""One expression in paper form: as text in the model language, or as LaTeX."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE, precedence

from hsym.language.printer import TextPrinter
from hsym.model.model import Model
from hsym.model.notation import InOrder
from hsym.report.layout import Layout, Term
from hsym.symbolic.blocks import Blocks


class _PlainPrinter(TextPrinter):
    def __init__(self, model: Model | None) -> None:
        super().__init__()
        self.layout = Layout(model)

    def outermost(self, expr: Any) -> str:
        if isinstance(expr, sp.MatrixBase | list):
            entries = expr if isinstance(expr, list) else expr.tolist()
            return f"[{', '.join(map(self.outermost, entries))}]"
        if isinstance(expr, sp.Add | InOrder):
            return self._sum(self.layout.terms(expr, outermost=True))
        return str(self._print(expr))

    def _print(self, expr: Any, **options: Any) -> str:
        if isinstance(expr, sp.Add | sp.Mul | sp.Pow | InOrder):
            return self._sum(self.layout.terms(expr))
        return str(super()._print(expr, **options))

    def _sum(self, terms: list[Term]) -> str:
        text = "".join(f" {'-' if term.negative else '+'} {self._quotient(term)}" for term in terms)
        return "-" * terms[0].negative + text[3:]

    def _quotient(self, term: Term) -> str:
        above, below = ("*".join(map(self._factor, factors)) for factors in (term.above, term.below))
        below = f"({below})" if len(term.below) > 1 else below
        return f"{above or 1}/{below}" if below else above or "1"

    def _factor(self, factor: sp.Expr) -> str:
        if not factor.is_Pow:
            return f"({self._print(factor)})" if isinstance(factor, sp.Add | InOrder) else self._print(factor)
        if factor.exp is sp.S.Half:
            return f"sqrt({self._print(factor.base)})"
        base, exponent = self._print(factor.base), self._sum(self.layout.exponent(factor.exp))
        return f"{_operand(factor.base, base)}^{_operand(factor.exp, exponent)}"


def _operand(expr: sp.Expr, text: str) -> str:
    return f"({text})" if precedence(expr) <= PRECEDENCE["Pow"] else text


def to_plain(expr: Any, model: Model | None = None) -> str:
    """Text that reads back to the same value. The model says which names are parameters, sizes and unobservables."""
    return _PlainPrinter(model).outermost(expr.typical() if isinstance(expr, Blocks) else expr)


def to_latex(expr: Any, model: Model | None = None) -> str:
    from hsym.report.formats.latex_math import latex_math  # not needed in a terminal, where start-up time counts
    from hsym.report.typeset.formulas import Typesetter
    from hsym.report.typeset.matrices import block_cells

    return latex_math(Typesetter(model).display(block_cells(expr) if isinstance(expr, Blocks) else expr))
