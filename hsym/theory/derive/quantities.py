"""How each quantity is had from the others. One method for each; none is worked out twice, or before it is needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Model, name_of
from hsym.model.values import Values
from hsym.symbolic.blocks import Axis, Blocks
from hsym.symbolic.gradients import least_sizes
from hsym.symbolic.maxima import Maximum
from hsym.symbolic.peaks import has_kink
from hsym.symbolic.sums import depends_on, substitute
from hsym.theory import laplace
from hsym.theory.bias import estimator_bias
from hsym.theory.canonical import canonical_verdict
from hsym.theory.derive.numbers import Numbers
from hsym.theory.derive.presentation import map_formulas
from hsym.theory.estimators import closed_point, estimate_of, estimator
from hsym.theory.gaussian import Chain, precision
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.information import information, inverse_information, observed_information
from hsym.theory.joint.provisos import provisos
from hsym.theory.labels import Labels, holds_for_all_labels
from hsym.theory.marginal import marginal
from hsym.theory.predictors import with_predictors, without_predictors
from hsym.theory.profile import Profile, maxima, profile
from hsym.theory.remainder import remainder
from hsym.theory.results import Definition, Estimator, Result, Status, Step
from hsym.theory.unbounded import find_unbounded_end, unbounded_path
from hsym.theory.variance import error_variance

_SETTLED = (Status.PROVED, Status.CONFIRMED)
_AT_THE_MODE = say("The mode has no closed form, so it stands with a hat.")
_AT_LOCAL_MAXIMUM = say("The estimator is the local maximum in closed form, which was not shown to be global.")
_EXACT = say("h is quadratic in the unobservables, so Laplace's approximation is exact.")


class Missing(Exception):
    """A quantity has no value, for a reason that is itself an answer."""

    def __init__(self, status: Status, reason: Prose, condition: Boolean = sp.true) -> None:
        self.result = Result(status=status, condition=condition, reason=reason)


class Quantities:
    def __init__(self, model: Model, values: Values) -> None:
        self.model, self.likelihood, self.values = model, HLikelihood(with_predictors(model)), values
        self._raw: dict[str, Result] = {}

    def raw(self, name: str) -> Result:
        """The quantity before its statistics are named and its number is found."""
        if name not in self._raw:
            try:
                self._raw[name] = getattr(self, name)()
            except Missing as error:
                self._raw[name] = error.result
            except Unable as error:
                self._raw[name] = Result(status=Status.UNDECIDED, reason=sentence(error))
        return self._raw[name]

    @property
    def coordinates(self) -> tuple[sp.Expr, ...]:
        return () if self.raw("h").value is None else tuple(x for x, _ in self.likelihood.smooth_axes)

    def h(self) -> Result:
        h = self.likelihood
        # That a label lies in its own range goes without saying, and so does what follows from it.
        needed = (c.closed for c in h.constraints if not holds_for_all_labels(h, c.closed))
        return Result(h.value, condition=sp.And(*needed, self._provisos))

    def score(self) -> Result:
        return self._derivatives(self.likelihood.score)

    def hessian(self) -> Result:
        return self._derivatives(self.likelihood.hessian)

    def information(self) -> Result:
        return information(self.likelihood)

    def inverse_information(self) -> Result:
        expected = self.raw("information")
        with suppress(Unable):
            plain = replace(
                map_formulas(expected, without_predictors), condition=without_predictors(expected.condition)
            )
            expected = replace(expected, number=self.numbers.of(plain) if self.values.scalars else None)
        return inverse_information(self.likelihood, expected)

    def mode(self) -> Result:
        h = self._with_unobservables()
        solved = self._labels or self._chain
        if solved:
            return solved.mode()
        return replace(estimator(h, h.unobservables, h.value, self._modes, "h"), unbounded=self._unbounded_end)

    def bare_mhle(self) -> Estimator:
        h = self.likelihood
        return self.mention_held(estimator(h, self._free(h.axes), h.value, self._joint_maxima, "h"))

    def mhle(self) -> Result:
        h, over, found = self.likelihood, self._free(self.likelihood.axes), self.raw("bare_mhle")
        if not isinstance(found, Estimator) or found.maximum in ("global", "boundary", "none"):
            return found
        return replace(found, unbounded=unbounded_path(h, over))

    def observed_information(self) -> Result:
        h, mhle, maximum = self.likelihood, self.raw("bare_mhle"), self._require_closed_mhle()
        if maximum.kind == "local":
            # Such a point is long, so its coordinates stand under their own names.
            hats = {x: estimate_of(h, x) for x in maximum.point}
            where = tuple(Definition(hats[x], mhle.value[x]) for x in maximum.stages if x in hats)
            found = replace(observed_information(h, hats), where=where)
        else:
            found = observed_information(h, maximum.point)
            found = replace(found, value=found.value.map(lambda value: h.glossary.name(value, fully=True)))
        return replace(found, condition=mhle.condition & least_sizes(found.value))

    def marginal(self) -> Result:
        result = marginal(self.likelihood)
        return replace(result, condition=result.condition & self._provisos)

    def mle(self) -> Result:
        h, over, marginal = self.likelihood, self._free(self.likelihood.parameters), self.raw("marginal")
        if not over:
            return Result(status=Status.NOT_APPLICABLE, reason=say("It needs data, and a parameter to estimate."))
        if marginal.status is not Status.NO_CLOSED_FORM and marginal.value is None:
            raise Missing(marginal.status, marginal.reason)
        if marginal.status is Status.NO_CLOSED_FORM or not _is_explicit(marginal):
            hats, reason = {x: estimate_of(h, x) for x, _ in over}, say("It maximises the marginal log-likelihood.")
            return self.mention_held(Estimator(hats, Status.NO_CLOSED_FORM, reason=reason))
        objective = marginal.value
        cases = self._maxima(over, objective, marginal.condition)
        return self.mention_held(estimator(h, over, objective, cases, "The likelihood"))

    def profile(self) -> Result:
        h = self._with_unobservables()
        if self._labels:
            return self._labels.profile()
        if self._is_gaussian and h.unobservables[0].loops and (found := self._marginal_plus_gap()):
            return found
        if self._unbounded_end:
            raise Missing(Status.DOES_NOT_EXIST, self._unbounded_end)
        if self._profile is None:
            return Result(substitute(h.value, self._hats), Status.NO_CLOSED_FORM, reason=_AT_THE_MODE)
        if self._profile.maximum.kind == "none":
            raise Missing(Status.DOES_NOT_EXIST, self.raw("mode").reason, self._profile.condition)
        return Result(self._profile.value, condition=self._profile.condition)

    def _marginal_plus_gap(self) -> Result | None:
        """The marginal has its squares completed already. A chain's two formulas share their abbreviations."""
        marginal, gap = self.raw("marginal"), self.raw("bare_gap") if self._profile or self._chain else None
        if not gap or not (marginal.status is gap.status is Status.PROVED and marginal.where == gap.where):
            return None
        return Result(marginal.value + gap.value, condition=marginal.condition & gap.condition, where=gap.where)

    def bare_gap(self) -> Result:
        self._with_unobservables()
        if self._is_gaussian and self._profile:
            return Result(-self._profile.adjustment, condition=self._profile.condition)
        return self._chain.gap() if self._chain else self._beyond_marginal("profile")

    def gap(self) -> Result:
        gap = self.raw("bare_gap")
        if gap.status not in (*_SETTLED, Status.NO_CLOSED_FORM) or not self.likelihood.parameters:
            return gap
        return replace(gap, steps=(Step(canonical_verdict(self.likelihood, gap)),))

    def aphl(self) -> Result:
        self._with_stationary_mode()
        if self._is_gaussian and ((marginal := self.raw("marginal")).value is not None or not self._profile):
            return replace(marginal, steps=(), reason=joined(filter(None, (_EXACT, marginal.reason)), " "))
        if self._profile:
            return Result(self._profile.adjusted, condition=self._profile.condition)
        return self._at_the_mode(order=1)

    def aphl2(self) -> Result:
        h, first = self._with_stationary_mode(), self.raw("aphl")
        if self._is_gaussian or first.value is None:
            return first
        if not self._profile:
            return self._at_the_mode(order=2)
        try:
            return replace(first, value=first.value + laplace.second_order(h, self._profile.point))
        except Unable as error:
            return Result(status=Status.NO_CLOSED_FORM, reason=sentence(error, "There is no closed form: "))

    def laplace_error(self) -> Result:
        self._with_stationary_mode()
        return Result(sp.S.Zero, reason=_EXACT) if self._is_gaussian else self._beyond_marginal("aphl")

    def reml(self) -> Result:
        h = self.likelihood
        effects = laplace.fixed_effects(h)
        if not effects or len(effects) == len(h.parameters) or h.counts:
            reason = say("It needs parameters of the mean, others besides, and no discrete unobservable.")
            return Result(status=Status.NOT_APPLICABLE, reason=reason)
        reason = say(
            "This is the adjusted profile that eliminates ", joined(x for x, _ in effects + h.unobservables), "."
        )
        try:
            found = self._restricted(effects)
            return Result(found.adjusted, condition=found.condition, reason=reason)
        except Unable as error:
            return Result(status=Status.NO_CLOSED_FORM, reason=say(reason, " ", sentence(error)))

    def _restricted(self, effects: tuple[Axis, ...]) -> Profile:
        """Where h is quadratic in all that goes, the unobservables may go first, which leaves the marginal."""
        h, marginal = self.likelihood, self.raw("marginal")
        if self._precision and _is_explicit(marginal) and not h.constraints:
            curvature = sp.Tuple(*(entry.value for entry in self._precision.entries))
            if depends_on(curvature, *(x for x, _ in effects)):
                raise Unable("they enter h as a product, so its maximum has no closed form")
            return profile(h, effects, marginal.value)
        return profile(h, effects + h.unobservables)

    def remainder(self) -> Result:
        inverse = self.raw("inverse_information")
        return self._from_estimates(lambda mhle, mode: remainder(self.likelihood, mhle, inverse, mode))

    def error_variance(self) -> Result:
        return self._from_estimates(partial(error_variance, self.likelihood))

    def bias(self) -> Result:
        self._require_closed_mhle()
        if self.held or closed_point(self.likelihood, self._joint_maxima) is None:
            raise Missing(Status.NO_CLOSED_FORM, say("The MHLE has no one formula for all data and all parameters."))
        return self._from_estimates(lambda mhle, _: estimator_bias(self.likelihood, mhle))

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.model, self.likelihood, self.values)

    @cached_property
    def held(self) -> tuple[sp.Expr, ...]:
        """Values for all the parameters are a point to evaluate at. Values for some of them hold those fixed,
        and with no data there is nothing to estimate any of them from."""
        symbols = [x for x, _ in self.likelihood.parameters]
        if not self.likelihood.model.observed:
            return tuple(symbols)
        return () if self.numbers.has_parameters else tuple(x for x in symbols if name_of(x) in self.numbers.values)

    def _free(self, axes: Sequence[Axis]) -> tuple[Axis, ...]:
        return tuple(axis for axis in axes if axis.symbol not in self.held)

    def mention_held(self, found: Estimator) -> Estimator:
        held = say("This holds ", joined(self.held), " fixed.") if self.held else None
        return replace(found, reason=joined(filter(None, (held, found.reason)), " "))

    @cached_property
    def _modes(self) -> Cases[Maximum]:
        return maxima(self.likelihood, self.likelihood.unobservables)

    @cached_property
    def _joint_maxima(self) -> Cases[Maximum]:
        return self._maxima(self._free(self.likelihood.axes), None)

    def _maxima(self, over: Sequence[Axis], objective: sp.Expr | None, condition: Boolean = sp.true) -> Cases[Maximum]:
        """Where the given values remove a term that stands in the way of a closed form, they are put in."""
        h = self.likelihood
        cases = maxima(h, over, objective, condition)
        whole, symbols = h.value if objective is None else objective, [x for x, _ in over]
        known = {x: self.values.scalars[k] for k, x in h.model.symbols.items() if k in self.values.scalars}
        known = {x: value for x, value in known.items() if x.is_Symbol and x not in h.model.parameters}
        for term in sp.Add.make_args(whole) if any(maximum.left for _, maximum in cases) else ():
            factor = term.as_independent(*symbols, as_Add=False)[0]
            if factor.is_Add and substitute(factor, known) == 0:
                return Cases(
                    tuple((when & sp.Eq(factor, 0), m) for when, m in maxima(h, over, whole - term, condition))
                )
        return cases

    def _from_estimates(self, function: Callable[[Any, Any], Result]) -> Result:
        """A function of the MHLE and the mode, each None unless it has one closed form for all data."""
        h = self.likelihood
        mhle = None if self.held else closed_point(h, self._joint_maxima)
        mode = closed_point(h, self._modes) if h.unobservables else None
        found = function(mhle and mhle.point, mode and mode.point)
        used = mhle or mode
        if used is None:
            return found
        caveat = _AT_LOCAL_MAXIMUM if used.is_local else None
        reason = joined(filter(None, (found.reason, caveat)), " ")
        return replace(found, condition=found.condition & used.condition, reason=reason)

    def _require_closed_mhle(self) -> Maximum:
        status = self.raw("bare_mhle").status
        if status is Status.DOES_NOT_EXIST:
            raise Missing(status, say("There is no MHLE."), self.raw("bare_mhle").condition)
        if status is not Status.PROVED:
            raise Missing(Status.NO_CLOSED_FORM, say("It needs the MHLE, which has no closed form."))
        maximum = next(iter(self._joint_maxima))[1]
        if maximum.flat:
            raise Missing(Status.NOT_APPLICABLE, say("The MHLE is not one point."))
        return maximum

    @cached_property
    def _profile(self) -> Profile | None:
        condition, maximum = next(iter(self._modes), (sp.true, None))
        if maximum is None or maximum.left or maximum.kind == "local":
            return None
        return Profile(self.likelihood, self.likelihood.unobservables, maximum, condition & maximum.feasible_when)

    @property
    def is_gaussian_chain(self) -> bool:
        return self._chain is not None

    @property
    def is_mhle_local(self) -> bool:
        """Whether the closed form of the MHLE was not shown to be a global maximum."""
        mhle = self.raw("bare_mhle")
        return isinstance(mhle, Estimator) and mhle.maximum == "local"

    @cached_property
    def _provisos(self) -> Boolean:
        """What the model needs in order to be a model, such as a kernel of finite mass."""
        conditions = (proviso.condition for proviso in provisos(self.model) if proviso.is_necessary)
        return self.likelihood.in_coordinates(sp.And(*conditions, self.likelihood.size_condition))

    @cached_property
    def _unbounded_end(self) -> Prose:
        """The end of a range at which h is unbounded, where the cases of the mode do not settle that."""
        if self._is_gaussian or (self._profile and self._profile.condition is sp.true):
            return say()
        return find_unbounded_end(self.likelihood, self.values)

    @cached_property
    def _precision(self) -> Blocks | None:
        return precision(self.likelihood)

    @property
    def _is_gaussian(self) -> bool:
        return self._precision is not None

    @cached_property
    def _chain(self) -> Chain | None:
        with suppress(Unable):
            return None if self._profile else Chain(self.likelihood, self._precision)
        return None

    @cached_property
    def _labels(self) -> Labels | None:
        with suppress(Unable):
            return Labels(self.likelihood) if self.likelihood.counts else None
        return None

    @property
    def _hats(self) -> dict[sp.Expr, sp.Expr]:
        return {x: estimate_of(self.likelihood, x) for x, _ in self.likelihood.unobservables}

    def _with_unobservables(self) -> HLikelihood:
        if not self.likelihood.unobservables:
            raise Missing(Status.NOT_APPLICABLE, say("The model has no unobservable."))
        return self.likelihood

    def _with_stationary_mode(self) -> HLikelihood:
        h = self._with_unobservables()
        if h.counts:
            raise Missing(Status.NOT_APPLICABLE, say("Laplace's method is not for a discrete unobservable."))
        if self._profile and not self._profile.is_interior:
            reason = say("h has no isolated interior maximum in the unobservables to expand about.")
            raise Missing(Status.DOES_NOT_EXIST, reason, self._profile.condition)
        if has_kink(h.value, *self._hats):
            raise Missing(Status.NOT_APPLICABLE, say("Laplace's method needs h to be smooth in the unobservables."))
        return h

    def _at_the_mode(self, order: int) -> Result:
        try:
            value, where = laplace.about_named_mode(self.likelihood, self._hats, order)
            return Result(value, Status.NO_CLOSED_FORM, reason=_AT_THE_MODE, where=where)
        except Unable as error:
            return Result(status=Status.NO_CLOSED_FORM, reason=sentence(error, "There is no closed form: "))

    def _beyond_marginal(self, name: str) -> Result:
        """How far a quantity lies above the marginal log-likelihood."""
        first, marginal = self.raw(name), self.raw("marginal")
        for part in (first, marginal):
            if part.value is None:
                raise Missing(part.status, part.reason, part.condition)
        condition = marginal.condition & (self._profile.condition if self._profile else first.condition)
        if first.status is Status.PROVED and _is_explicit(marginal):
            value = laplace.difference(self.likelihood, first.value, marginal.value)
            return Result(value, condition=condition)
        reason = first.reason or say("The marginal log-likelihood has no closed form.")
        where = tuple(dict.fromkeys((*first.where, *marginal.where)))
        return Result(first.value - marginal.value, Status.NO_CLOSED_FORM, condition, reason, where)

    def _derivatives(self, blocks: Blocks) -> Result:
        if not blocks.axes:
            raise Missing(Status.NOT_APPLICABLE, say("h has no continuous coordinate."))
        counts = say("A discrete unobservable has no derivative.") if self.likelihood.counts else say()
        return Result(blocks, condition=least_sizes(blocks), reason=counts)


def _is_explicit(marginal: Result) -> bool:
    """Whether it has a formula that stands by itself, as a chain's does not."""
    return marginal.status in _SETTLED and not marginal.where


def sentence(error: Exception, opening: str = "") -> Prose:
    text = opening + str(error)
    return say(text[:1].upper() + text[1:] + ".")
