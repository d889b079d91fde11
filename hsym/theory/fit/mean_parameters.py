"""Which parameters are fixed effects, as opposed to dispersions. REML and the method of Lee and Nelder eliminate them.

The answer is the same for the centred and the non-centred form of a model: the location of a latent law is a fixed
effect, and a factor on an unobservable of mean zero is not.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Law, Model
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.expectation import expectation
from hsym.symbolic.sums import depends_on, substitute


def mean_parameters(model: Model) -> tuple[sp.Symbol, ...]:
    """Return the parameters in the mean of an observed law or the location of a latent law, as declared.

    Raises Unable if an observed variable has no mean in closed form.
    """
    means = [_compute_mean(model, law, x) for law in model.observed for x in law.variables]
    chosen = {x for x in model.parameters if any(not is_zero(derivative(mean, x)) for mean in means)}
    latents = [x for law in model.latent for x in law.variables]
    if any(depends_on(derivative(mean, x), *latents) for mean in means for x in chosen):
        zeros = dict.fromkeys((x for x in latents if _is_centred(model, x)), sp.S.Zero)
        chosen = {x for x in chosen if any(not is_zero(derivative(substitute(mean, zeros), x)) for mean in means)}
    for law in model.latent:
        chosen |= _find_location_parameters(model, law)
    return tuple(x for x in model.parameters if x in chosen)


def _compute_mean(model: Model, law: Law, variable: sp.Expr) -> sp.Expr:
    """Return the mean of `variable` given the parents of its `law`, before censoring."""
    mean = expectation(variable, replace(model, laws=(replace(law, censoring=None),), scales=()))
    if mean.condition is sp.false or mean.value.has(sp.Integral):
        raise Unable(f"{to_text(variable)} has no mean in closed form, to tell the mean parameters from the others")
    return mean.value


def _is_centred(model: Model, variable: sp.Expr) -> bool:
    """Whether every law of `variable` is on the whole line and unchanged when all unobservables change sign."""
    for law in model.laws_of(variable):
        mirrored = law.log_density.xreplace({x: -x for x in (*law.variables, *model.parents(law))})
        if any(end.is_finite is not False for ends in law.bounds for end in ends):
            return False
        if not is_zero(mirrored - law.log_density):
            return False
    return True


def _find_location_parameters(model: Model, law: Law) -> set[sp.Symbol]:
    """Return the parameters that set where a latent law lies, and not its spread or its dependence on its parents."""
    own = [x for x in model.parameters if depends_on(law.log_density, x)]
    unobservables = (*law.variables, *model.parents(law))
    if law.discrete or not own:
        return set()
    low, high = law.bounds[0]
    if len(law.variables) == 1 and low.is_infinite and high.is_infinite:
        return _find_shifts(law.log_density, own, derivative(law.log_density, law.variable), unobservables)
    with suppress(Unable):
        means = [_compute_mean(model, law, x) for x in law.variables]
        in_mean = {x for x in own if any(not is_zero(derivative(mean, x)) for mean in means)}
        if in_mean != set(own):
            return {x for x in in_mean if not any(depends_on(derivative(mean, x), *law.variables) for mean in means)}
    if len(law.variables) == 1 and len(own) > 1 and low == 0 and high.is_infinite:
        log_slope = law.variable * derivative(law.log_density, law.variable) + 1
        return _find_shifts(law.log_density, own, log_slope, unobservables)
    return set()


def _find_shifts(
    log_density: sp.Expr, parameters: list[sp.Symbol], slope: sp.Expr, unobservables: tuple[sp.Expr, ...]
) -> set[sp.Symbol]:
    """Return the `parameters` whose score is a multiple of `slope` by a factor that is free of `unobservables`."""
    ratios = {x: shortest(derivative(log_density, x) / slope) for x in parameters}
    return {x for x, ratio in ratios.items() if not depends_on(ratio, *unobservables)}
