"""An expression as a list of steps over numbered registers. No text is generated, so no name can become code.

Equal parts share a register, and parts free of the inputs run once. The term of a sum or integral is a Program of its
own, whose inputs are its bound variable and whatever it captures from outside. Under a logarithm a product is kept as
mantissa * exp(exponent), so that a typed-out density neither overflows nor underflows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import sympy as sp

from hsym.errors import InternalError, Unable
from hsym.model.functions import Extremum, Phi, expit
from hsym.model.model import indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.arithmetic import Arithmetic
from hsym.numeric.log_mass import Kernel, LogMass
from hsym.numeric.special import Composite, log_abs
from hsym.numeric.switches import is_kinked, switches

Definitions = Sequence[tuple[sp.Expr, sp.Expr]]
_ASSOCIATIVE = (sp.Add, sp.Mul, sp.Max, sp.Min, sp.And, sp.Or, sp.Xor)
_LARGE_NUMBER = 10**100
_REDUCTIONS = (sp.Sum, sp.Product, Extremum)


class Setting(NamedTuple):
    values: Values
    definitions: Mapping[str, tuple[sp.Expr, sp.Expr]]


class MassRequest:
    """The derivatives of the log mass of one kernel that a program needs, so that they share their nodes."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.orders: set[tuple[int, ...]] = set()


class Scope:
    """What names mean at one place in an expression: a register for each, made on first use."""

    def __init__(self, bound: dict[Any, int], outer: Callable[[Any], int | None] = lambda key: None) -> None:
        self.bound, self.outer = bound, outer
        self.seen: dict[sp.Basic, int] = {}

    def find(self, key: Any) -> int | None:
        return self.bound[key] if key in self.bound else self.outer(key)


def key_of(variable: sp.Basic) -> Any:
    """Symbols go by name, as in Values, whatever their assumptions."""
    if isinstance(variable, sp.Dummy | sp.Indexed):
        return variable
    return f"{variable.name}[]" if isinstance(variable, sp.IndexedBase) else variable.name


class Program:
    def __init__(self, arithmetic: Arithmetic, setting: Setting) -> None:
        self.arithmetic, self.setting = arithmetic, setting
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self._registers: dict[tuple, int] = {}
        self._varying: set[int] = set()
        self._once: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        self._steps: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        self._prepared: dict[int, list[Any]] = {}
        self._requests: dict[tuple, MassRequest] = {}

    def __call__(self, *arguments: Any) -> list[Any]:
        precision = self.arithmetic.precision()
        if precision not in self._prepared:
            self._prepared[precision] = _run(self._once, [None] * len(self._registers))
        registers = self._prepared[precision].copy()
        for register, argument in zip(self.inputs, arguments, strict=True):
            registers[register] = argument
        _run(self._steps, registers)
        return [registers[output] for output in self.outputs]

    def new_input(self) -> int:
        register = self._registers["input", len(self.inputs)] = len(self._registers)
        self.inputs.append(register)
        self._varying.add(register)
        return register

    def step(self, name: str, *operands: int, given: Any = None) -> int:
        """The register of a function's value. `given` is a first argument that is known now."""
        key = (name, operands, given)
        if key not in self._registers:
            if name not in self.arithmetic.functions:
                raise _make_missing_rule_error(name, self.arithmetic)
            function, register = self.arithmetic.functions[name], len(self._registers)
            self._registers[key] = register
            if varies := not self._varying.isdisjoint(operands):
                self._varying.add(register)
            step = (register, function if given is None else partial(function, given), operands)
            (self._steps if varies else self._once).append(step)
        return self._registers[key]

    def value(self, expr: sp.Basic, scope: Scope) -> int:
        if expr not in scope.seen:
            scope.seen[expr] = self._compile(expr, scope)
        return scope.seen[expr]

    def _compile(self, expr: sp.Basic, scope: Scope) -> int:
        if isinstance(expr, sp.Symbol | sp.Indexed):
            return self._name(expr, scope)
        if expr.is_Number:
            return self.step("number", given=sp.Rational(expr) if expr.is_Float else expr)
        if isinstance(expr, Composite):
            return self.value(expr.expand_definition(), scope)
        if isinstance(expr, LogMass):
            operands = [self.value(argument, scope) for argument in expr.args]
            request = self._requests.setdefault((expr.kernel, *operands), MassRequest(expr.kernel))
            request.orders.add(expr.order)
            return self.step("part", self.step("log mass", *operands, given=request), given=expr.order)
        if isinstance(expr, sp.log):
            return self._log(expr.args[0], scope)
        if isinstance(expr, _REDUCTIONS):
            return self.over(type(expr).__name__, expr.function, expr.limits, scope)
        if isinstance(expr, sp.Integral):
            mantissa, exponent = self._integral(expr, scope)
            return self.step("Mul", mantissa, self.step("exp", exponent))
        if isinstance(expr, sp.Piecewise):
            result = self.value(sp.nan, scope)
            for branch, condition in reversed(expr.args):
                result = self.step("if", self.value(condition, scope), self.value(branch, scope), result)
            return result
        if isinstance(expr, sp.Mul) and (logs := logarithms(expr)):
            weight = self._fold("Mul", [self.value(factor, scope) for factor in expr.args if factor not in logs])
            return self.step("times log", weight, self._fold("Mul", [self.value(factor, scope) for factor in logs]))
        if isinstance(expr, sp.Add) and (exact := self._without_cancellation(expr, scope)) is not None:
            return exact
        operands = [self.value(argument, scope) for argument in expr.args]
        name = type(expr).__name__
        return self._fold(name, operands) if isinstance(expr, _ASSOCIATIVE) else self.step(name, *operands)

    def _fold(self, name: str, operands: Sequence[int]) -> int:
        return reduce(partial(self.step, name), sorted(operands, key=self._varying.__contains__))

    def _without_cancellation(self, expr: sp.Add, scope: Scope) -> int | None:
        """c*(1 - F(x)) for the functions F that come close to 1."""
        constant, rest = expr.as_coeff_Add()
        coefficient, call = rest.as_coeff_Mul()
        if coefficient != -constant or not isinstance(call, sp.exp | expit | Phi):
            return None
        argument = self.value(call.args[0], scope)
        if isinstance(call, sp.exp):
            return self.step("Mul", self.value(coefficient, scope), self.step("expm1", argument))
        mirrored = self.step(type(call).__name__, self.step("Mul", self.value(sp.S.NegativeOne, scope), argument))
        return self.step("Mul", self.value(constant, scope), mirrored)

    def _name(self, variable: sp.Expr, scope: Scope) -> int:
        name, (values, definitions) = name_of(variable), self.setting
        if (register := scope.find(key_of(variable))) is not None:
            return register
        indices = [self.value(index, scope) for index in indices_of(variable)]
        if indices and (column := scope.find(key_of(variable.base))) is not None:
            return self.step("element", column, *indices)
        if name in definitions:
            head, body = definitions[name]
            letters = zip(indices_of(head), indices_of(variable), indices, strict=True)
            renamed = {key_of(letter): register for letter, index, register in letters if letter != index}
            return self.value(body, Scope(renamed, scope.find) if renamed else scope)
        if name in values.columns:
            return self.step("element", *indices, given=values.columns[name])
        if name in values.scalars and not isinstance(variable, sp.Dummy):
            return self.value(sp.S.One * values.scalars[name], scope)
        raise Unable(f"{name} has no value")

    def _log(self, expr: sp.Expr, scope: Scope) -> int:
        mantissa, exponent = self.scaled(expr, scope)
        logs = [] if mantissa is None else [self.step("log", mantissa)]
        return self._fold("Add", logs if exponent is None else [*logs, exponent])

    def scaled(self, expr: sp.Expr, scope: Scope) -> tuple[int | None, int | None]:
        """Registers m and e such that the expression is m*exp(e). None stands for m = 1 and for e = 0."""
        name = f"log {type(expr).__name__}"
        if name in self.arithmetic.functions:
            return None, self.step(name, *(self.value(argument, scope) for argument in expr.args))
        if isinstance(expr, sp.Rational) and max(abs(expr.p), expr.q) > _LARGE_NUMBER:
            return self.value(sp.sign(expr), scope), self.step("log of number", given=abs(expr))
        if isinstance(expr, sp.Integral):
            return self._integral(expr, scope)
        if isinstance(expr, sp.Pow) and (expr.exp != -1 or _is_large(expr.base)):
            return self._scaled_power(expr, scope)
        if isinstance(expr, sp.Mul):
            sides = zip(*(self.scaled(factor, scope) for factor in expr.args), strict=True)
            mantissas, exponents = ([register for register in side if register is not None] for side in sides)
            return self._fold("Mul", mantissas) if mantissas else None, self._fold(
                "Add", exponents
            ) if exponents else None
        if isinstance(expr, sp.Add) and _is_large(expr) and self._without_cancellation(expr, scope) is None:
            terms = [register for term in expr.args for register in self.both(term, scope)]
            top = self.step("largest", *terms[1::2])
            return self.step("rescaled sum", top, *terms), top
        return self.value(expr, scope), None

    def _scaled_power(self, expr: sp.Pow, scope: Scope) -> tuple[int | None, int | None]:
        power, (mantissa, exponent) = self.value(expr.exp, scope), self.scaled(expr.base, scope)
        logs = [] if exponent is None else [exponent]
        sign = None
        if mantissa is not None:
            logs.append(self.step("log", self.step("Abs", mantissa) if expr.exp.is_integer else mantissa))
            if expr.exp.is_integer and not expr.exp.is_even:
                sign = self.step("Pow", self.step("sign", mantissa), power)
        return sign, self.step("times log", power, self._fold("Add", logs))

    def both(self, expr: sp.Expr, scope: Scope) -> list[int]:
        pairs = zip(self.scaled(expr, scope), (sp.S.One, sp.S.Zero), strict=True)
        return [self.value(neutral, scope) if register is None else register for register, neutral in pairs]

    def _inner(self, x: sp.Expr, scope: Scope, arithmetic: Arithmetic) -> tuple[Program, Scope, list[int]]:
        """A Program of x, its scope, and the list that will hold our registers that it captures."""
        program, captured = Program(arithmetic, self.setting), list[int]()
        inner = Scope({key_of(x): program.new_input()})

        def capture(key: Any) -> int | None:
            register = None if isinstance(key, sp.Indexed) and x in key.free_symbols else scope.find(key)
            if register is not None:
                captured.append(register)
                inner.bound[key] = program.new_input()
            return inner.bound.get(key)

        inner.outer = capture
        return program, inner, captured

    def over(self, kind: str, term: sp.Basic, limits: Sequence[Any], scope: Scope, outer: Any = None) -> int:
        """A reduction over whole numbers, or "each" for none; the limits are innermost first, as in a Sum."""
        *deeper, (index, low, high) = limits
        is_finite = not sp.Tuple(low, high).has(sp.oo, -sp.oo)
        arithmetic = (is_finite and self.arithmetic.in_sums) or self.arithmetic
        body, inner, captured = self._inner(index, scope, arithmetic)
        if kind == "Sum" and not is_finite:
            kind = "series of integrals" if term.has(sp.Integral) else "series"
            body.outputs = body.both(sp.Sum(term, *deeper) if deeper else term, inner)
        else:
            body.outputs = [body.over(kind, term, deeper, inner, index) if deeper else body.value(term, inner)]
        if kind == "each":
            kind = "each of each" if deeper else kind
            inner.find(key_of(index if outer is None else outer))  # Even a term that is free of it has its rows.
        operands = (self.value(low, scope), self.value(high, scope), *captured)
        if kind == "Sum" and body.outputs[0] not in body.reached_from(body.inputs[0]):
            kind = "repeated"
        if arithmetic is self.arithmetic:
            return self.step(kind, *operands, given=body)
        return self.step("handed over", *operands, given=partial(arithmetic.functions[kind], body))

    def reached_from(self, register: int) -> set[int]:
        reached = {register}
        for target, _, operands in self._steps:
            if not reached.isdisjoint(operands):
                reached.add(target)
        return reached

    def _integral(self, expr: sp.Integral, scope: Scope) -> tuple[int, int]:
        """The body gives the integrand's mantissa and exponent, and then the expressions whose zeros cut the range."""
        *deeper, (x, *ends) = expr.limits
        if len(ends) != 2:
            raise Unable("an integral without limits has no value")
        integrand = sp.Integral(expr.function, *deeper) if deeper else expr.function
        body, inner, captured = self._inner(x, scope, self.arithmetic)
        body.outputs = body.both(integrand, inner) + [body.value(each, inner) for each in switches(integrand, x)]
        name = "kinked integral" if is_kinked(integrand, x) else "Integral"
        pair = self.step(name, *(self.value(end, scope) for end in ends), *captured, given=body)
        return self.step("part", pair, given=0), self.step("part", pair, given=1)


def logarithms(product: sp.Mul) -> list[sp.Expr]:
    """The factors that a weight of 0 cancels even at -oo: a logarithm, or failing that a sum that holds some."""
    logs = [factor for factor in product.args if _is_logarithm(factor)]
    logs = logs or [factor for factor in product.args if _holds_logarithm(factor)]
    return logs if len(logs) < len(product.args) else logs[:1]


def _is_logarithm(expr: sp.Expr) -> bool:
    """Whether `expr` is a logarithm or a positive integer power of one."""
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return _is_logarithm(expr.base)
    return isinstance(expr, log_abs) or type(expr).__name__ in ("log", "log1p")


def _holds_logarithm(expr: sp.Expr) -> bool:
    if isinstance(expr, sp.Piecewise):
        return any(value is -sp.oo or _holds_logarithm(value) for value, _ in expr.args)
    return any(map(_holds_logarithm, expr.args)) if expr.is_Add or expr.is_Mul else _is_logarithm(expr)


def _make_missing_rule_error(name: str, arithmetic: Arithmetic) -> Exception:
    """Return Unable for an operation that `arithmetic` omits on purpose, and else InternalError."""
    if name in arithmetic.unsupported:
        return Unable(arithmetic.unsupported[name])
    return InternalError(f"there is no numeric rule for {name}")


def _is_large(expr: sp.Basic) -> bool:
    """Whether a factor of some term is of the kind that leaves the range of floats."""
    if isinstance(expr, sp.Add | sp.Mul):
        return any(map(_is_large, expr.args))
    return isinstance(expr, sp.exp | sp.gamma | sp.beta | sp.besseli | sp.besselk | sp.Integral)


def _run(steps: list[tuple[int, Callable[..., Any], tuple[int, ...]]], registers: list[Any]) -> list[Any]:
    for target, function, operands in steps:
        if len(operands) == 2:
            registers[target] = function(registers[operands[0]], registers[operands[1]])
        else:
            registers[target] = function(*[registers[operand] for operand in operands])
    return registers
