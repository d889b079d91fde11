"""Whether rounding decides a value or an inequality, judged by perturbing the data in their last digits.

At a perfect fit Sxx*Syy - Sxy^2 > 0 holds only through rounding, and uncentred sums of data far from the origin cancel.
Either shows as a large response to the perturbation, which is relative and so does not depend on the data's units.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.model.model import Model
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.sums import free_names
from hsym.theory.results import Definition

_RELATIVE_PERTURBATION = 2.0**-50
_PERTURBATION_COUNT = 2
_MAX_RELATIVE_CHANGE = 0.1


def perturb_columns(model: Model, values: Values) -> Iterator[Values]:
    """Yield `values` with the real columns perturbed, except those that an `if` of the model tests."""
    tests = (pair.cond for law in model.laws for switch in law.log_density.atoms(sp.Piecewise) for pair in switch.args)
    chosen = set(model.symbols).intersection(values.columns).difference(*map(free_names, tests))
    columns = {name: values.columns[name] for name in sorted(chosen) if not model.symbols[name].is_integer}
    if not columns:
        return
    import numpy as np

    generator = np.random.default_rng(0)
    for _ in range(_PERTURBATION_COUNT):
        perturbed = {
            name: replace(c, values=c.values * (1 + _RELATIVE_PERTURBATION * generator.uniform(-1, 1, c.values.shape)))
            for name, c in columns.items()
        }
        yield values | Values(columns=perturbed)


def is_tie(condition: Boolean, model: Model, values: Values, where: Sequence[Definition]) -> bool:
    """Return whether `condition`, which `values` fix, is a strict inequality whose sides agree up to rounding."""
    if not values.columns or not isinstance(condition, sp.Gt | sp.Lt | sp.Ne):
        return False
    difference = condition.lhs - condition.rhs
    margin = evaluate(difference, values, where)
    changes = (evaluate(difference, near, where) - margin for near in perturb_columns(model, values))
    return any(abs(change) > _MAX_RELATIVE_CHANGE * abs(margin) for change in changes)
