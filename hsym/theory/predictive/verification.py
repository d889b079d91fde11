"""A prediction's claims, each set against a numeric computation that takes another route.

A law is compared with its definition, worked out on the densities as written. A region's mass and C(y) come from
quadrature, a level and a guarantee from a fresh simulation of the data, and those given the ancillary from importance
sampling of the parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, islice

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import say
from hsym.model.model import Bounds, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.points import is_met, sample_points
from hsym.numeric.quadrature import integral
from hsym.numeric.simulation import one_draw
from hsym.theory.coverage.figures import Coverage
from hsym.theory.coverage.orbits import REACHED
from hsym.theory.predictive.answer import IntervalFormula, Method, Prediction, Region
from hsym.theory.predictive.laws import PredictiveLaw, Predictor, product_of
from hsym.theory.predictive.numbers import Numbers
from hsym.theory.predictive.prediction import Work, reopened
from hsym.theory.predictive.references import Reference, build_raw_log_density
from hsym.theory.results import NumericCheck
from hsym.theory.verify.outcomes import Outcome, checked, close, compared

_DEFINED_BY_A_SUFFICIENT_STATISTIC = ("conditional", "invariant")
_DRAW_COUNTS, _FEWEST_DRAWS, _SIZE = {0: 1024, 1: 128}, 32, 8
"""By how many parameters are removed numerically."""
_PROBE_PROBABILITIES = np.array([0.5, 0.03, 0.2, 0.8, 0.97])


def verify_prediction(answer: Prediction) -> Iterator[NumericCheck]:
    if not answer.distinct:
        return
    verifier = _PredictionVerifier(answer)
    for names, method in answer.distinct.items():
        yield from verifier.check_law(names, method)
        yield from verifier.check_numbers(names, method)


class _PredictionVerifier:
    def __init__(self, answer: Prediction) -> None:
        self.answer, self.work = answer, reopened(answer, answer.values, answer.truth)
        self._data_sets: Callable[[], list[Values]] = cache(lambda: list(_data_sets(answer)))
        self._get_work: Callable[[Values], Work] = cache(
            lambda values: self.work if values is answer.values else self.work.at(values, {})
        )
        self._get_reference: Callable[[Values], Reference] = cache(lambda values: Reference(self._get_numbers(values)))

    def _get_numbers(self, values: Values) -> Numbers:
        if (numbers := self._get_work(values).numbers) is None:
            raise Unable("the level is no number")
        return numbers

    def _get_predictor(self, name: str, values: Values) -> Predictor:
        """Return the predictor of the method `name`, derived again."""
        if (law := self._get_work(values).law(name).law) is None:
            raise Unable("the law is degenerate for these data")
        return law.predictor

    def check_law(self, names: tuple[str, ...], method: Method) -> Iterator[NumericCheck]:
        answer, model, law = self.answer, self.answer.model, method.law
        assert law is not None

        def at_data(test: Callable[[Values], Outcome]) -> Iterator:
            proper = (values for values in self._data_sets() if is_met(model, law.condition, values, answer.where))
            return ((values, partial(test, values)) for values in proper)

        for name in names:
            if name not in _DEFINED_BY_A_SUFFICIENT_STATISTIC or law.predictor.free:
                tests = at_data(partial(self._compare_with_definition, name, law))
                yield checked(say(f"The law of {name}"), "its definition, on the densities as written", model, tests)
        if law.density is not None:
            tests = at_data(partial(_has_mass_one, answer, law))
            yield checked(say(f"The density of {', '.join(names)} has mass 1"), "quadrature", model, tests)
        if method.formula and answer.level.is_number:
            tests = at_data(partial(self._compare_formula, names[0], method.formula))
            yield checked(say(f"The interval formula of {', '.join(names)}"), "numeric quantiles", model, tests)

    def check_numbers(self, names: tuple[str, ...], method: Method) -> Iterator[NumericCheck]:
        answer, label, name, law = self.answer, ", ".join(names), names[0], method.law
        assert law is not None

        def check(claim: str, how: str, test: Callable[..., Outcome], *arguments: object) -> NumericCheck:
            return checked(say(claim), how, answer.model, iter([(answer.values, partial(test, *arguments))]))

        if region := method.region:
            yield check(
                f"The region of {label} has its nominal level", "quadrature", self._compare_mass, name, law, region
            )
        if method.covers is not None:
            yield check(f"C(y) of {label}", "quadrature", self._compare_covers, method)
        if coverage := method.coverage:
            yield check(
                f"The level and guarantee of {label}", "simulation", self._compare_coverage, name, coverage, None
            )
            if answer.ancillary is not None and coverage.partial_level is not None:
                claim = f"The level and guarantee of {label} given the ancillary"
                yield check(claim, "importance sampling", self._compare_partial_coverage, method)
        if method.guaranteed:
            region, coverage = method.guaranteed
            if region.intervals:
                claim = f"The guaranteed region of {label} has its nominal level"
                yield check(claim, "quadrature", self._compare_mass, name, law, region)
            claim = f"The level and guarantee of the guaranteed region of {label}"
            yield check(claim, "simulation", self._compare_coverage, name, coverage, region.level)

    @np.errstate(all="ignore")
    def _compare_with_definition(self, name: str, law: PredictiveLaw, values: Values) -> Outcome:
        """Compare the density relative to that at the median, at likely values and at the ends of a range of counts."""
        numbers = self._get_numbers(values)
        predictor = self._get_predictor(name, values)
        table = numbers.base.law(predictor)
        z = table.quantile(np.zeros(len(_PROBE_PROBABILITIES), int), _PROBE_PROBABILITIES).astype(float)
        if law.variable.is_integer:
            ends = np.concatenate([numbers.base.value(end) for end in predictor.bounds])
            z = np.append(z, ends[np.isfinite(ends) & (abs(ends - z[0]) < 3 * np.ptp(z) + 3)])
        if law.predictor.free:
            claimed = np.log(table.density(np.zeros(len(z), int), z))
        else:
            claimed = vectorised(law.predictor.log, [law.variable], values, self.answer.where)(z) + 0 * z
        reference = self._get_reference(values).compute_log_kernel(name, z)
        ratios = np.exp(reference - reference[0])
        tolerance = 1e-2 if name in ("posterior", "pivotal") else 2e-3
        return compared(np.exp(claimed - claimed[0]), ratios, tolerance * np.maximum(ratios, 1e-3))

    def _compare_formula(self, name: str, formula: IntervalFormula, values: Values) -> Outcome:
        if not is_met(self.answer.model, formula.condition, values, self.answer.where):
            return Outcome(True, "its condition does not hold here, so it claims nothing")
        region = self._get_numbers(values).region(self._get_predictor(name, values))
        ends = np.ravel(region.intervals)
        return compared(evaluate(list(formula.ends), values, self.answer.where), ends, 1e-5 * np.ptp(ends))

    @np.errstate(all="ignore")
    def _compare_mass(self, name: str, law: PredictiveLaw, region: Region) -> Outcome:
        """Compare the region's mass, and the mass below an equal-tailed one. A region of counts may hold more."""
        answer, is_discrete = self.answer, bool(law.variable.is_integer)
        if law.predictor.free:
            tolerance, (inside, below) = 2e-3, self._integrate_definition(name, region)
        else:
            mass = partial(_mass, answer, law, product_of(law.predictor.log), values=answer.values)
            tolerance, whole = 1e-5, mass(law.predictor.bounds)
            inside = sum(np.exp(mass(bounds) - whole) for bounds in _get_exact_pieces(region))
            below = None
            if answer.interval == "equal-tailed":
                upper = Bounds(_get_exact_pieces(region)[0].low, law.predictor.bounds.high)
                below = 1 - np.exp(mass(upper) - whole)
        tail = (1 - region.level) / 2
        below = below if below is not None and answer.interval == "equal-tailed" else tail
        computed = [min(inside, region.level), max(below, tail)] if is_discrete else [inside, below]
        return close([region.level, tail], computed, tolerance)

    def _integrate_definition(self, name: str, region: Region) -> tuple[float, float]:
        """Return the mass in and below `region` by the definition, with the claimed law as the importance density."""
        values = self.answer.values
        table = self._get_numbers(values).base.law(self._get_predictor(name, values))
        ends = np.array(region.intervals, float) - ([1, 0] if self.work.methods.problem.future.discrete else 0)
        edges = np.concatenate([[0], table.cdf(np.zeros(ends.size, int), ends.ravel()), [1]])
        nodes, weights = np.polynomial.legendre.leggauss(5)
        shares = np.diff(edges)
        (pieces,) = np.nonzero(shares > 1e-9)
        p = (edges[pieces, None] + shares[pieces, None] * (nodes + 1) / 2).ravel()
        z = table.quantile(np.zeros(p.size, int), p).astype(float)
        logs = self._get_reference(values).compute_log_kernel(name, z) - np.log(table.density(np.zeros(p.size, int), z))
        shares[pieces] *= np.exp(logs - logs.max()).reshape(len(pieces), -1) @ weights
        return float(shares[1::2].sum() / shares.sum()), float(shares[0] / shares.sum())

    def _compare_covers(self, method: Method) -> Outcome:
        answer, problem = self.answer, self.work.methods.problem
        assert method.region is not None and method.law is not None
        values = answer.values | Values({name: sp.Rational(value) for name, value in answer.truth.items()})
        if not problem.is_independent and any(problem.has_future(unit.log_density) for unit in problem.data):
            log = build_raw_log_density(answer.model.laws)
        else:
            log = build_raw_log_density(answer.model.latent)
        low, high = evaluate(list(problem.future.bounds), values)
        clipped = ((max(a, low), min(b, high)) for a, b in method.region.intervals)
        pieces = _get_exact_pieces(method.region._replace(intervals=tuple((a, b) for a, b in clipped if a <= b)))
        mass = partial(_mass, answer, method.law, sp.exp(log, evaluate=False), values=values)
        whole = mass(problem.future.bounds) if log != build_raw_log_density(answer.model.latent) else 0
        return close(method.covers, sum(np.exp(mass(bounds) - whole) for bounds in pieces), 1e-5)

    def _compare_coverage(self, name: str, coverage: Coverage, level: float | None) -> Outcome:
        numbers, predictor = self._get_numbers(self.answer.values), self._get_predictor(name, self.answer.values)
        count = _DRAW_COUNTS.get(len(predictor.free), _FEWEST_DRAWS)
        covers = numbers.assessor.covers(numbers.assessor.draws(count, seed=1), predictor, numbers.rule(level))
        samples, claimed = np.array([covers, covers > numbers.level - REACHED]), (coverage.level, coverage.guarantee)
        binomial = np.sqrt(max(coverage.guarantee.value * (1 - coverage.guarantee.value), 0))
        margins = (4 * np.maximum(samples.std(axis=1), [0, binomial]) + 0.15) / np.sqrt(count)
        margins += 4 * np.array([each.standard_error or 0 for each in claimed])
        return compared([each.value for each in claimed], samples.mean(axis=1), margins)

    @np.errstate(all="ignore")
    def _compare_partial_coverage(self, method: Method) -> Outcome:
        numbers, reference = self._get_numbers(self.answer.values), self._get_reference(self.answer.values)
        assert method.region is not None and method.coverage is not None
        theta, weights = reference.sample_pivotal_posterior()
        positions = np.searchsorted(np.cumsum(weights), (np.arange(2048) + 0.5) / 2048)
        cases = numbers.base.take(np.zeros(len(positions), int))
        law = cases.extended(dict(zip(reference.names, theta[positions].T, strict=True))).law(numbers.methods.truth)
        covers = sum(law.between(law.rows, *np.array(pair)[:, None] + 0 * law.rows) for pair in method.region.intervals)
        claimed = [method.coverage.partial_level, method.coverage.partial_guarantee]
        return compared(claimed, [np.mean(covers), np.mean(covers > numbers.level - 1e-7)], [0.015, 0.035])


def _get_exact_pieces(region: Region) -> list[Bounds]:
    return [Bounds(*(sp.Rational(end) if np.isfinite(end) else sp.S(end) for end in pair)) for pair in region.intervals]


def _data_sets(answer: Prediction) -> Iterator[Values]:
    """The data, or simulated sets in their place. The parameters and the future value stay unknown."""
    model, values = answer.model, answer.values
    if all(name_of(law.variable) in values for law in model.observed) and not answer.missing:
        yield values
        return
    hidden = {name_of(x) for x in (*model.parameters, model.latent[0].variable)}
    # Small samples give heavy tails or no law at all. Other sizes are tried if the model forbids this one.
    sizes = (item.name for item in model.fixed if item.role == "size" and item.symbol.is_Symbol)
    ample = Values(dict.fromkeys(sizes, sp.Integer(_SIZE)))
    points = chain(*(islice(sample_points(model, given), 5) for given in (ample | values, values)))
    for seed, point in enumerate(points):
        drawn = one_draw(model, point, seed)
        yield drawn.only({*drawn.scalars, *drawn.columns} - hidden) | values


def _mass(answer: Prediction, law: PredictiveLaw, kernel: sp.Expr, bounds: Bounds, values: Values) -> float:
    """Its log."""
    z = law.variable
    return float(integral(kernel, z, bounds, values, answer.where, discrete=bool(z.is_integer), tolerance=1e-7).log())


def _has_mass_one(answer: Prediction, law: PredictiveLaw, values: Values) -> Outcome:
    return close(1, np.exp(_mass(answer, law, law.density, law.predictor.bounds, values)), 1e-5)
