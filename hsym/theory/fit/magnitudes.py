"""The order of magnitude of each unknown, by dimensional analysis of the log densities on the data.

The terms of a sum have one magnitude, and the argument of a transcendental function has magnitude 1. Each such rule is
a linear equation in the logarithms of the magnitudes, and the system is solved by least squares. So the magnitudes
follow the units of the data. Beside an intercept a column counts with its spread, so they ignore its origin too.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds, Law, Model, name_of
from hsym.model.values import Values
from hsym.numeric.sparse import Floats
from hsym.symbolic.sums import free_names
from hsym.theory.fit.rows import columns

_PRIOR_WEIGHT = 1e-4
_HOMOGENEOUS = (sp.Abs, sp.Max, sp.Min)
_SCALE_FREE = (sp.log, sp.loggamma, sp.gamma, sp.binomial, sp.sign, sp.besseli, sp.besselk)


class Magnitudes:
    """A log magnitude is held as an affine form: a coefficient for each unknown, then a constant.

    Each unknown has two columns: the logarithm of its unit, and its offset, which is its value where it is the
    intercept of an exponent.
    """

    def __init__(self, model: Model, values: Values, parameters: Sequence[sp.Symbol]) -> None:
        self._values = values
        latents = [x for law in model.latent for x in law.variables]
        names = dict.fromkeys(map(name_of, (*parameters, *latents)))
        self._indices = {name: index for index, name in enumerate(names)}
        self._parameters = set(parameters)
        self._width = 2 * len(names) + 1
        self._equations = [self._get_unit_form(x) for x in self._find_unitless(model)]
        for law in model.laws:
            self._law: Law = law
            terms = [term for term in sp.Add.make_args(law.log_density) if self._is_unknown(term)]
            self._equate(self._measure(term) for term in terms)
            for x, bounds in zip(law.variables, law.bounds, strict=True):
                for end in (end for end in bounds if self._is_unknown(end)):
                    self._measure_sum([x, *sp.Add.make_args(end)], is_centred=False)
        count = self._width - 1
        system = np.vstack([*self._equations, _PRIOR_WEIGHT * np.eye(count, self._width)])
        solution = np.linalg.lstsq(system[:, :-1], -system[:, -1])[0].round(6)
        self.units = dict(zip(names, np.exp(solution[: len(names)].clip(-300, 300)).tolist(), strict=True))
        self.offsets = dict(zip(names, solution[len(names) :].tolist(), strict=True))

    def _find_unitless(self, model: Model) -> list[sp.Expr]:
        """Return the unknowns with numeric limits on both sides, such as probabilities, correlations and labels."""
        ranges = [(item.symbol, item.bounds) for item in model.fixed]
        ranges += [pair for law in model.latent for pair in zip(law.variables, law.bounds, strict=True)]
        return [
            x
            for x, ends in ranges
            if name_of(x) in self._indices and all(end.is_number and end.is_finite and abs(end) <= 1 for end in ends)
        ]

    def _is_unknown(self, expr: sp.Basic) -> bool:
        return not free_names(expr).isdisjoint(self._indices)

    def _get_unit_form(self, x: sp.Expr) -> Floats:
        return np.eye(self._width)[self._indices[name_of(x)]]

    def _equate(self, forms: Iterable[Floats | None]) -> Floats | None:
        """Record that the forms are equal, and return their mean."""
        known = [form for form in forms if form is not None]
        if not known:
            return None
        mean = np.mean(known, axis=0)
        self._equations += [form - mean for form in known]
        return np.asarray(mean)

    def _measure(self, expr: sp.Basic, is_centred: bool = False) -> Floats | None:
        """Return the log magnitude of `expr`, or None if it has none, and record the equations inside it."""
        unity = np.zeros(self._width)
        if not self._is_unknown(expr):
            return self._measure_data(expr, is_centred) if isinstance(expr, sp.Expr) else None
        if isinstance(expr, sp.Symbol | sp.Indexed):
            return self._get_unit_form(expr)
        if isinstance(expr, sp.Add):
            return self._measure_sum(expr.args, is_centred)
        if isinstance(expr, sp.Mul):
            data = sp.Mul(*(factor for factor in expr.args if not self._is_unknown(factor)))
            forms = [self._measure(factor) for factor in expr.args if self._is_unknown(factor)]
            forms.append(self._measure_data(data, is_centred))
            return None if any(form is None for form in forms) else np.sum(np.array(forms), axis=0)
        if isinstance(expr, sp.Pow):
            base = self._measure(expr.base)
            if expr.exp.is_number:
                return None if base is None else float(expr.exp) * base
            if not self._is_unknown(expr.exp):
                return unity
            self._equate([self._measure(expr.exp), unity])
            return None if base is None else (-base if expr.exp.could_extract_minus_sign() else base)
        if isinstance(expr, sp.exp):
            return self._measure_exponential(expr.args[0])
        if isinstance(expr, sp.Piecewise):
            for _, condition in expr.args:
                self._measure(condition)
            return self._equate(self._measure(branch, is_centred) for branch, _ in expr.args)
        if isinstance(expr, sp.Rel):
            return self._measure(expr.lhs - expr.rhs)
        if isinstance(expr, sp.Sum | sp.Integral):
            return None
        forms = [self._measure(argument) for argument in expr.args]
        if isinstance(expr, _HOMOGENEOUS):
            return self._equate(forms)
        if isinstance(expr, sp.Expr) and not isinstance(expr, _SCALE_FREE):
            self._equations += [form for form in forms if form is not None]
        return unity

    def _measure_sum(self, terms: Sequence[sp.Expr], is_centred: bool) -> Floats | None:
        # A sum of like signs, such as K + x, is no difference, so the origin of x matters to it.
        data = sp.Add(*(term for term in terms if not self._is_unknown(term)))
        unknown = [term for term in terms if self._is_unknown(term)]
        intercepts = [term for term in unknown if isinstance(term.as_coeff_Mul()[1], sp.Symbol | sp.Indexed)]
        is_centred |= any(not (term.is_positive and data.is_nonnegative) for term in intercepts)
        # A residual of a variable on the whole line has an intercept, if only through a label or an `if`.
        is_centred |= self._law.bounds[0] == Bounds() and data.has(*self._law.variables)
        return self._equate(self._measure(term, is_centred) for term in (data, *unknown))

    def _measure_exponential(self, exponent: sp.Expr) -> Floats:
        terms = sp.Add.make_args(exponent)
        if (form := self._measure_sum([term for term in terms if self._is_unknown(term)], True)) is not None:
            self._equations.append(form)
        result = np.zeros(self._width)
        for coefficient, x in (term.as_coeff_Mul() for term in terms):
            if x in self._parameters:
                result[len(self._indices) + self._indices[x.name]] = float(coefficient)
                break
        return result

    def _measure_data(self, expr: sp.Expr, is_centred: bool) -> Floats | None:
        column = np.zeros(0)
        with suppress(Unable):
            column = columns([expr], self._values, () if expr.is_number else self._law.loops)[0]
        column = column[np.isfinite(column)]
        if not column.any():
            return None
        spread = abs(column - np.median(column)).mean() if is_centred else 0.0
        return np.eye(self._width)[-1] * np.log(spread if spread > 1e-14 * abs(column[0]) else abs(column).mean())
