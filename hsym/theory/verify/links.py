"""Checks of single formulas, for reports: an equality, a limit, a moment or a law.

Formulas may hold a model's names on any of its scales, free indices, `where` definitions, and other symbols, which
take values of their own sign that meet `condition`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, say
from hsym.model.model import Model, name_of, references
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, unfixed, vectorised
from hsym.numeric.moments import Simulated, covariance_of, mean_of
from hsym.numeric.points import is_met, loops_over, sample_points
from hsym.numeric.program import Definitions
from hsym.numeric.scales import exact, with_scales
from hsym.numeric.simulation import one_draw, simulate
from hsym.theory.results import NumericCheck
from hsym.theory.verify.outcomes import Outcome, against_simulation, checked, close, compared

_REPLICATIONS = 2**15
_TRIES = 60


@dataclass(frozen=True)
class Links:
    model: Model
    where: Definitions = ()
    condition: Boolean = sp.true
    values: Values = field(default_factory=Values)

    def equal(self, left: Any, right: Any) -> NumericCheck:
        """Expressions or matrices."""

        def test(point: Values) -> Outcome:
            return close(self._at(right, point), self._at(left, point), 1e-7, floor=1e-6)

        return self._checked(say(left, " = ", right), "evaluation at random points", [left, right], test, passes=3)

    def positive(self, expr: sp.Expr) -> NumericCheck:
        def test(point: Values) -> Outcome:
            least = self._at(expr, point).min()
            return Outcome(None if np.isnan(least) else bool(least > 0), f"found {least:.7g}")

        return self._checked(say(expr, " > 0"), "evaluation at random points", [expr], test, passes=3)

    def equal_up_to_constant(self, left: sp.Expr, right: sp.Expr, *variables: sp.Expr) -> NumericCheck:
        """The difference is free of the variables."""
        return self._free_of(say(left, " = ", right, " + constant"), left - right, variables)

    def proportional(self, left: sp.Expr, right: sp.Expr, *variables: sp.Expr) -> NumericCheck:
        """The ratio is positive and free of the variables."""
        return self._free_of(say(left, " ∝ ", right), sp.log(left / right), variables)

    def limit(self, expr: sp.Expr, x: sp.Symbol, claimed: sp.Expr, towards: sp.Expr = sp.oo) -> NumericCheck:
        """A finite point is approached from above. The error must vanish like a power, and no data may depend on x."""

        def test(point: Values) -> Outcome:
            places = [
                sp.sign(towards) * 10**k if towards.is_infinite else towards + sp.Rational(1, 10**k) for k in (20, 40)
            ]
            near, far = (self._at(expr, point | Values({x.name: sp.S.One * place})) for place in places)
            if claimed.is_infinite:
                return Outcome(bool(np.all(sp.sign(claimed) * (far - near) > 1)), f"found {far.ravel()[0]:.3g}")
            return compared(self._at(claimed, point), far, 2 * np.abs(far - near) + 1e-9 * (1 + np.abs(far)))

        claim = say(expr, " → ", claimed, " as ", x, " → ", towards)
        return self._checked(claim, "evaluation close to the limit", [expr, claimed], test, passes=2)

    def approximates(self, left: sp.Expr, right: sp.Expr, size: sp.Symbol) -> NumericCheck:
        """The ratio tends to 1 as the size grows."""
        return replace(self.limit(left / right, size, sp.S.One), claim=say(left, " ≈ ", right))

    def mean(self, expr: sp.Expr, claimed: sp.Expr) -> NumericCheck:
        def test(point: Values) -> Outcome:
            (sample,) = self._sample([expr], point)
            return against_simulation(self._evaluate_first(claimed, point), mean_of(sample), sample.std())

        return self._simulated(say("the mean of ", expr, " is ", claimed), [expr, claimed], test)

    def covariance(self, first: sp.Expr, second: sp.Expr, claimed: sp.Expr) -> NumericCheck:
        def test(point: Values) -> Outcome:
            a, b = self._sample([first, second], point)
            return against_simulation(self._evaluate_first(claimed, point), covariance_of(a, b), a.std() * b.std())

        subject = (
            say("the variance of ", first) if first == second else say("the covariance of ", first, " and ", second)
        )
        return self._simulated(say(subject, " is ", claimed), [first, second, claimed], test)

    def law(self, statistic: sp.Expr, density: sp.Expr, x: sp.Symbol, low: sp.Expr = -sp.oo) -> NumericCheck:
        """The statistic has this density in x, which is integrated from `low` up to five of its quantiles."""
        levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])

        def test(point: Values) -> Outcome:
            quantiles = np.quantile(self._sample([statistic], point)[0], levels)
            below = [sp.Integral(density, (x, low, exact(q))) for q in quantiles]
            claimed = [self._evaluate_first(each, point) for each in below]
            margins = 5 * np.sqrt(levels * (1 - levels) / _REPLICATIONS) + 1e-3
            return against_simulation(claimed, Simulated(levels, margins), 1.0)

        claim = say(statistic, " has the density ", density)
        return self._simulated(claim, [statistic, sp.Integral(density, (x, low, sp.oo))], test)

    def _free_of(self, claim: Prose, expr: sp.Expr, variables: Sequence[sp.Expr]) -> NumericCheck:
        names = set(map(name_of, variables))
        for scale in self.model.scales:
            if names & (linked := set(map(name_of, (*scale.new, *scale.old)))):
                names |= linked
        defined = replace(self, where=[pair for pair in self.where if name_of(pair[0]) not in names])

        def test(point: Values) -> Outcome:
            fixed = [item for item in self.model.fixed if item.role != "parameter" and item.name not in names]
            sizes = point.only(item.name for item in fixed)
            other = next(replace(defined, values=sizes)._points([expr], seed=1), point)
            return close(defined._at(expr, point | other.only(names)), defined._at(expr, point), 1e-7)

        return defined._checked(claim, "constant difference or ratio at random points", [expr], test, passes=2)

    def _checked(self, claim: Prose, method: str, parts: list[Any], test: Any, passes: int) -> NumericCheck:
        points = islice(self._points(parts), 2 * passes + 1)
        return checked(claim, method, self.model, ((point, partial(test, point)) for point in points), passes)

    def _simulated(self, claim: Prose, parts: list[Any], test: Any) -> NumericCheck:
        tests = ((point, partial(test, point)) for point in islice(self._fixed_points(parts, 0), 3))
        return checked(claim, f"simulation, {_REPLICATIONS:,} draws", self.model, tests)

    def _fixed_points(self, parts: list[Any], seed: int) -> Iterator[Values]:
        parts = [*parts, self.condition]
        letters = {loop.symbol.name for law in self.model.laws for loop in law.loops}
        free = unfixed(parts, self.values, self.where) - set(self.model.symbols) - letters
        everything = sp.Tuple(*sp.flatten(parts), *(body for _, body in self.where))
        extra = {name_of(x): x for x in sorted(references(everything), key=str) if name_of(x) in free}
        conditions = sp.And.make_args(self.condition)
        for point in sample_points(self.model, self.values, conditions, seed, list(extra.values()), self.where):
            yield with_scales(self.model, point)

    def _points(self, parts: list[Any], seed: int = 0) -> Iterator[Values]:
        for attempt, point in enumerate(islice(self._fixed_points(parts, seed), _TRIES)):
            if unfixed([*parts, self.condition], point, self.where):
                try:
                    point = with_scales(self.model, one_draw(self.model, point, 1000 * seed + attempt))
                except Unable:
                    continue
            if is_met(self.model, self.condition, point, self.where):
                yield point

    def _at(self, expr: Any, point: Values) -> np.ndarray:
        letters = unfixed(expr, point, self.where)
        return np.array(evaluate(expr, point, self.where, loops_over(self.model, letters) if letters else ()))

    def _evaluate_first(self, expr: sp.Expr, point: Values) -> np.ndarray:
        """Return the value at the first value of each free index, which is the element that `_sample` draws."""
        return self._at(expr, point).ravel()[0]

    def _sample(self, exprs: list[sp.Expr], point: Values) -> list[np.ndarray]:
        """Where an index is free, its first value stands for all."""
        draws = with_scales(self.model, simulate(self.model, point, _REPLICATIONS))
        loops = loops_over(self.model, letters) if (letters := unfixed(exprs, draws, self.where)) else ()
        samples = vectorised(exprs, (), draws, self.where, loops)()
        return [np.broadcast_to(sample[..., 0] if loops else sample, _REPLICATIONS) for sample in samples]
