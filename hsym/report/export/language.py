"""What the three printers share: formulas, and the walk over a routine's statements."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from hsym.model.model import Loop
from hsym.numeric.log_mass import Kernel, LogMass
from hsym.report.export.carried import carried_name
from hsym.report.export.code import Add, Assign, Comment, Field, Loops, Routine, Statement, Zeros

_ELEMENTARY = "exp expm1 log log1p sqrt floor sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
ELEMENTARY = _ELEMENTARY.split()
_OURS = """
parameters latents data total in_parameters in_latents parameter_block cross_block latent_blocks h score hessian
latent_count group_count latent_start latent_mode adjusted_profile add nest rows pick flat outside boundary group_h
heights is_concave_in_latents maximise_locally map_to_range locate_peak build_integral_rule build_sum_rule
compute_distribution evaluate_mapped add_node add_integral add_sum
"""
_SYNONYMS = {"choice": "if", "greater_of": "Max"}


class Language(StrPrinter):
    """A subclass gives these tables, and one method for each kind of statement."""

    forms: ClassVar[Mapping[str, str]]
    """The code for each function and constant that the language has, with {} for the arguments."""
    reserved: ClassVar[frozenset[str]]
    comment: ClassVar[str]
    indent: ClassVar[str] = "    "
    gap: ClassVar[str] = "\n\n"
    usage: ClassVar[str]
    """How to call the code."""
    newton: ClassVar[str]
    """`latent_mode`, where it has no closed form."""
    adjusted: ClassVar[str]
    """`adjusted_profile`."""
    log_mass: ClassVar[str]
    """`log_mass_of`, for a normalising sum or integral."""

    def __init__(self) -> None:
        super().__init__()
        self.lacking: list[str] = []
        """The functions that have been used, and that the code must carry."""
        self.kernels: dict[str, tuple[Kernel, tuple[int, ...]]] = {}
        """The log kernels and their derivatives that have been used, by their names in the code."""

    def is_reserved(self, name: str) -> bool:
        return name in self.reserved or name in _OURS.split() or name in ELEMENTARY or name.endswith("_of")

    def preamble(self, fields: Sequence[Field], parameter_count: int) -> str:
        raise NotImplementedError

    def routine(self, routine: Routine) -> Iterator[str]:
        raise NotImplementedError

    def field(self, statement: Field) -> str:
        raise NotImplementedError

    def zeros(self, statement: Zeros) -> str:
        raise NotImplementedError

    def assign(self, statement: Assign) -> str:
        raise NotImplementedError

    def add(self, statement: Add, rows: sp.Symbol | None) -> str:
        """`rows` is the innermost of the indices that run at once."""
        raise NotImplementedError

    def one_by_one(self, loop: Loop, body: list[str]) -> list[str]:
        raise NotImplementedError

    def at_once(self, loops: Sequence[Loop]) -> list[str] | None:
        """Lines that make a vector of each index, if the language has vectors."""
        return None

    def lines(self, statements: Sequence[Statement], rows: sp.Symbol | None = None) -> Iterator[str]:
        for statement in statements:
            match statement:
                case Comment(text):
                    yield f"{self.comment} {text}"
                case Field():
                    yield self.field(statement)
                case Zeros():
                    yield self.zeros(statement)
                case Assign():
                    yield self.assign(statement)
                case Add():
                    yield self.add(statement, rows)
                case Loops(loops, body, at_once) if at_once and (opening := self.at_once(loops)):
                    yield from (*opening, *self.lines(body, loops[-1].symbol))
                case Loops(loops, body):
                    inner = list(self.lines(body))
                    for loop in reversed(loops):
                        inner = self.one_by_one(loop, self.indented(inner))
                    yield from inner

    def indented(self, lines: Iterator[str] | Sequence[str]) -> list[str]:
        return [self.indent + line for line in lines]

    def commented(self, text: str) -> str:
        return textwrap.indent(text, f"{self.comment} ", lambda line: True).replace(" \n", "\n")

    def form(self, name: str, *arguments: sp.Basic) -> str:
        shown = list(map(self._print, arguments))
        if name in self.forms:
            return self.forms[name].format(*shown)
        self.lacking.append(name)
        return f"{carried_name(name)}({', '.join(shown)})"

    def _print_Function(self, expr: sp.Function) -> str:
        if isinstance(expr, LogMass):
            return self._format_log_mass(expr)
        name = type(expr).__name__
        return self.form(_SYNONYMS.get(name, name), *expr.args)

    def _format_log_mass(self, expr: LogMass) -> str:
        orders: list[tuple[int, ...]] = [(), expr.order] if expr.order else [()]
        if len(expr.order) == 2:
            orders += [(index,) for index in expr.order]
        names = []
        for key in ((expr.kernel, order) for order in orders):
            name = next((name for name, each in self.kernels.items() if each == key), f"kernel{len(self.kernels)}_of")
            self.kernels[name] = key
            names.append(name)
        low, high, *arguments = map(self._print, expr.args)
        is_discrete = self._print(sp.true if expr.kernel.is_discrete else sp.false)
        return self.forms["LogMass"].format(", ".join(names), is_discrete, low, high, ", ".join(arguments) or "0")

    def _print_bracket(self, expr: sp.Expr) -> str:
        return f"({self._print(expr.args[0])})"

    def _print_ITE(self, expr: sp.ITE) -> str:
        return self.form("if", *expr.args)

    def _print_Xor(self, expr: sp.Xor) -> str:
        return str(self._print(expr.to_nnf()))

    def _print_ComplexInfinity(self, _: sp.Expr) -> str:
        return self.form("NaN")

    _print_ImaginaryUnit = _print_ComplexInfinity

    def _folded(self, expr: sp.Basic) -> str:
        text, *others = map(self._print, sorted(expr.args, key=sp.default_sort_key))
        for other in others:
            text = self.forms[type(expr).__name__].format(text, other)
        return str(text)

    _print_Max = _print_Min = _print_And = _print_Or = _print_LatticeOp = _folded
    _print_Not = _print_Pi = _print_Infinity = _print_NaN = _print_BooleanTrue = _print_BooleanFalse = _print_Function

    def _print_NegativeInfinity(self, _: sp.Expr) -> str:
        return f"-{self._print(sp.oo)}"

    def _print_NumberSymbol(self, expr: sp.Expr) -> str:
        return repr(float(expr))

    _print_Exp1 = _print_EulerGamma = _print_NumberSymbol

    def _print_Rational(self, expr: sp.Rational) -> str:
        number = float(expr)
        return repr(number) if max(abs(expr.p), expr.q) > 2**30 or expr.q in (2, 4, 10) else f"({expr.p}.0/{expr.q})"

    def _print_Integer(self, expr: sp.Integer) -> str:
        return str(expr.p) if abs(expr.p) <= 2**30 else repr(float(expr))

    def _print_polygamma(self, expr: sp.polygamma) -> str:
        order, x = expr.args
        return self._print_Function(expr) if "polygamma" in self.forms else self.form(f"polygamma{order}", x)

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        base, power = expr.args
        if power.is_Number and power < 0:
            return f"1/{self.parenthesize(base**-power, PRECEDENCE['Mul'])}"
        if power is sp.S.Half:
            return self.form("sqrt", base)
        sides = [self.parenthesize(side, PRECEDENCE["Pow"]) for side in expr.args]
        return self.forms["Pow"].format(repr(float(base)) if base.is_Integer and base > 0 else sides[0], sides[1])

    def _print_Relational(self, expr: sp.Rel) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        (value, condition), *rest = expr.args
        return self.form("if", condition, value, sp.Piecewise(*rest) if rest else sp.nan)
