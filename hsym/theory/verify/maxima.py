"""Numeric estimates of the parameters, set against their criterion as the raw densities give it.

`fit` and `derive` share these checks. An estimate on a boundary is represented by a nearby interior point at which the
criterion has reached its limit, and is tested from one side.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from hsym.errors import Unable
from hsym.model.model import name_of, names_in
from hsym.numeric import differences
from hsym.numeric.grids import Array, Bijector
from hsym.numeric.likelihood import Likelihood
from hsym.numeric.rivals import find_rivals
from hsym.theory.verify.outcomes import Outcome

STATIONARITY_TOLERANCE = 2e-3
"""In standard errors."""
_TARGET_CURVATURE = 1e-2
_ROW_BUDGET = 80_000
"""The number of terms, summed over the evaluations of the criterion, that a search may use."""
_MAX_DECADES = 40


def flatten(nested: Any) -> list[float]:
    return [number for item in nested for number in flatten(item)] if isinstance(nested, list) else [nested]


def place_numbers(likelihood: Likelihood, z: Array, numbers: Mapping[str, Any], on_scales: bool = False) -> Array:
    """Return a copy of z with the `numbers` of the declared names, or of the names of their scales, put in."""
    z = z.copy()
    for symbol, span, _, _ in likelihood.layout.variables.values():
        name = name_of(likelihood.coordinates[span.start] if on_scales and span.stop > span.start else symbol)
        if name in numbers:
            z[span] = flatten(numbers[name])
    return z


class Criterion:
    """What a method maximises, as a function of z whose unobservables are only a start for the mode."""

    def __init__(self, likelihood: Likelihood, method: str, eliminated: Sequence[int] = ()) -> None:
        """`eliminated` holds the parameters that the adjusted profile of Lee and Nelder eliminates."""
        self.likelihood, self.method = likelihood, method
        self.eliminated = [*eliminated, *likelihood.unobservables]

    def __call__(self, z: Array, scan: bool = True) -> Array:
        likelihood = self.likelihood
        if self.method == "ml":
            return likelihood.marginal(z, scan)
        if self.method == "mhle" or not self.eliminated:
            return likelihood.compute_profile(z, scan)
        if self.method == "laplace":
            return likelihood.compute_adjusted_profile(z, scan)
        modes = likelihood.find_mode(z, scan).reshape(-1, z.shape[-1])
        return np.reshape([self._approximate(mode) for mode in modes], z.shape[:-1])

    def _approximate(self, mode: Array) -> float:
        if not np.isfinite(self.likelihood.h_inside(mode)):
            return -np.inf
        with suppress(Unable):
            if self.method == "lee-nelder":
                mode = self.likelihood.maximise_jointly(mode, self.eliminated)
            return float(self.likelihood.laplace(mode, self.eliminated, 1 + (self.method == "laplace2")))
        return np.nan


class EstimateVerifier:
    def __init__(self, criterion: Criterion, z: Array, estimated: Sequence[int], pinned: Sequence[int] = ()) -> None:
        """`z` holds the claimed point. Of the `estimated` parameters, the `pinned` ones are on a boundary."""
        self.criterion, self.likelihood, self.claimed, self.estimated = criterion, criterion.likelihood, z, estimated
        self.low, self.high = self.likelihood.get_bounds(z)
        self.at_bound = [k for k in estimated if z[k] <= self.low[k] or z[k] >= self.high[k]]
        is_held = np.isnan(z) | self.likelihood.is_count
        self.free = [k for k in estimated if k not in (*pinned, *self.at_bound) and not is_held[k]]

    def move_inside(self, z: Array, distance: float) -> Array:
        """Return z with each parameter that is at a bound moved `distance` inside, or to 1/distance from infinity."""
        z = z.copy()
        for k in self.at_bound:
            end, direction = self.claimed[k], 1 if self.claimed[k] <= self.low[k] else -1
            span = min(1, self.high[k] - self.low[k])
            z[k] = end + direction * distance * span if np.isfinite(end) else -direction / distance
        return z

    @cached_property
    def limit(self) -> tuple[Array, float, float]:
        """The interior point that stands for the estimate, its distance, and the criterion's error there."""
        z, parameters = self.claimed.copy(), self.likelihood.parameters
        ordinary = Bijector(self.low, self.high).to_range(np.zeros(len(z)))[0]
        z[parameters] = np.where(np.isnan(z), ordinary, z)[parameters]
        if not self.at_bound:
            return z, 0.0, 0.0
        values: dict[int, float] = {}

        def measure_change(decade: int) -> float:
            for each in {decade, decade - 1} - values.keys():
                values[each] = float(self.criterion(self.move_inside(z, 10.0**each)))
            return float(np.nan_to_num(abs(values[decade] - values[decade - 1]), nan=np.inf, posinf=np.inf))

        decade = -1
        while decade < _MAX_DECADES and measure_change(decade + 1) < 1e-6:
            decade += 1
        # Closer to the bound rounding takes over, and the changes grow again.
        while measure_change(decade) > 1e-6 and not measure_change(decade) < min(1e-3, measure_change(decade - 1)):
            decade -= 1
            if decade < -_MAX_DECADES:
                raise Unable("the criterion did not approach a limit at the boundary")
        return self.move_inside(z, 10.0 ** (decade - 1)), 10.0 ** (decade - 1), measure_change(decade)

    @property
    def uncertainty(self) -> float:
        return 2 * self.limit[2]

    @cached_property
    def mode(self) -> Array:
        return self.likelihood.find_mode(self.limit[0])

    @cached_property
    def value(self) -> float:
        return float(self.criterion(self.mode))

    @cached_property
    def _needs_scan(self) -> bool:
        """Near an MHLE the counts and the mode stay as they are. An integral needs all its modes."""
        return self.criterion.method == "ml" and self.likelihood.is_multimodal(self.mode)

    def restrict(self, function: Callable[[Array], Array], indices: Sequence[int]) -> differences.Function:
        return self.likelihood.surface(self.mode, indices, function).height

    def _evaluate_nearby(self, z: Array) -> Array:
        return self.criterion(z, self._needs_scan)

    @cached_property
    def steps(self) -> Array:
        """About a tenth of a conditional standard error, for each free parameter."""
        function, room = self.restrict(self._evaluate_nearby, self.free), 10 * self.likelihood.room(self.mode)
        return differences.steps_for(function, self.mode[self.free], room[self.free], _TARGET_CURVATURE)

    @cached_property
    def derivatives(self) -> differences.Derivatives | None:
        """In units of `steps`. None at a corner, on a flat top, and where the point is no maximum."""
        function, origin = self.restrict(self._evaluate_nearby, self.free), np.zeros(len(self.free))
        long, short = (
            differences.derivatives(lambda x: function(self.mode[self.free] + x * self.steps), origin, origin + length)
            for length in (1, 0.5)
        )
        gradient, hessian = ((4 * b - a) / 3 for a, b in zip(long, short, strict=True))
        scale = np.sqrt(np.outer(hessian.diagonal(), hessian.diagonal()))
        if not (np.abs(long.hessian - short.hessian) < 0.05 * scale).all() or np.linalg.eigvalsh(hessian)[-1] > -1e-14:
            return None
        return differences.Derivatives(gradient, hessian)

    @cached_property
    def covariance(self) -> Array:
        if self.derivatives is None:
            raise Unable("the criterion has no regular curvature at the estimates")
        return np.linalg.inv(-self.derivatives.hessian) * np.outer(self.steps, self.steps)

    def check_local_maximum(self) -> Outcome:
        if not np.isfinite(self.value):
            if self.value == -np.inf and not self.at_bound:
                return Outcome(False, "the estimates are outside the domain, or the data are impossible there")
            raise Unable("the numeric side found no value at the estimates")
        gain, detail = 0.0, []
        if self.free and self.derivatives is not None:
            gradient, hessian = self.derivatives
            newton = np.linalg.solve(-hessian, gradient)
            detail.append(f"Newton's step is {np.sqrt(gradient @ newton):.2g} standard errors")
            if gradient @ newton > STATIONARITY_TOLERANCE**2:
                gain = self._probe(self.free, (newton * self.steps)[None])
        elif self.free:
            directions = np.vstack([np.eye(len(self.free)), np.random.default_rng(0).normal(size=(8, len(self.free)))])
            gain = self._probe(self.free, directions * 7 * self.likelihood.find_steps(self.mode, self.free))
        for k in (k for k in self.estimated if k not in self.free and not np.isnan(self.claimed[k])):
            if k in self.at_bound:
                moves = [self.move_inside(self.mode, self.limit[1] * factor)[k] - self.mode[k] for factor in (10, 100)]
            else:
                moves = [1.0] if self.likelihood.is_count[k] else list(7 * self.likelihood.find_steps(self.mode, [k]))
            gain = max(gain, self._probe([k], np.array(moves)[:, None], (1,) if k in self.at_bound else (-1, 1)))
        if gain > STATIONARITY_TOLERANCE**2 / 2 + self.uncertainty + 1e-12 * abs(self.value):
            return Outcome(False, f"a nearby point is higher by {gain:.3g}")
        return Outcome(True, "; ".join([*detail, "no nearby point is higher"]))

    def _probe(
        self, indices: list[int], moves: Array, lengths: Sequence[float] = (-1, -0.1, -0.01, 0.01, 0.1, 1)
    ) -> float:
        values = self.restrict(self._evaluate_nearby, indices)(self.mode[indices] + np.multiply.outer(lengths, moves))
        if np.isnan(values).all():
            raise Unable("the numeric side found no value near the estimates")
        return float(np.nanmax(values) - self._evaluate_nearby(self.mode))

    def check_highest_maximum(self, is_global: bool) -> Outcome:
        """A point that is higher refutes a global maximum. Against a local one it must be a maximum itself."""
        likelihood, indices = self.likelihood, [k for k in self.estimated if not self.likelihood.is_count[k]]
        if not np.isfinite(self.value):
            raise Unable("the numeric side found no value at the estimates")
        indices = [k for k in indices if self.low[k] < self.mode[k] < self.high[k]]
        widths = np.abs(self.mode) + (self.mode == 0)
        if self.free:
            widths[self.free] = (
                10 * self.steps if self.derivatives else 70 * likelihood.find_steps(self.mode, self.free)
            )
        observed = (name_of(x) for law in likelihood.model.observed for x in law.variables)
        data = [likelihood.values.columns[name].values for name in observed if name in likelihood.values.columns]
        hints = np.quantile(np.concatenate(data), np.linspace(0, 1, 7), method="nearest") if data else np.zeros(0)
        surrogate, cost = self._choose_surrogate()
        rivals = find_rivals(
            self.restrict(surrogate, indices),
            self.mode[indices],
            widths[indices],
            Bijector(self.low[indices], self.high[indices]),
            hints,
            (1 * (self.claimed <= self.low) - (self.claimed >= self.high))[indices],
            _ROW_BUDGET / (cost * likelihood.row_count),
        )
        for point in rivals.points[rivals.is_maximum | is_global]:
            gain = np.nan
            with suppress(Unable):
                gain = float(self.restrict(self.criterion, indices)(point)) - self.value
            if gain > 1e-4 + self.uncertainty + 1e-9 * abs(self.value):
                at = ", ".join(f"{likelihood.elements[k]} = {x:.5g}" for k, x in zip(indices, point, strict=True))
                return Outcome(False, f"the criterion is higher by {gain:.3g} at {at}")
        return Outcome(True, f"none was found in {rivals.evaluation_count} evaluations")

    def _choose_surrogate(self) -> tuple[Callable[[Array], Array], float]:
        """Return a cheap stand-in for the criterion that has its peaks in about the same places, and its cost."""
        likelihood, has_counts = self.likelihood, bool(self.likelihood.is_count.any())
        if self.criterion.method == "mhle" or not likelihood.unobservables:
            return lambda z: likelihood.compute_profile(z, scan=has_counts), 1 + 3 * has_counts
        if not has_counts and np.isfinite(likelihood.compute_adjusted_profile(self.mode, scan=False)):
            return lambda z: likelihood.compute_adjusted_profile(z, scan=False), 1 + len(self.free) / 2
        return lambda z: likelihood.marginal(z, scan=has_counts, retry=False), 4 if has_counts else 40


def check_unbounded(criterion: Criterion, z: Array, estimated: Sequence[int]) -> Outcome:
    """Look for a parameter, or a set of them, along which the criterion rises at a steady rate."""
    likelihood = criterion.likelihood
    bijector = Bijector(*likelihood.get_bounds(z)[:, estimated])
    origin = np.nan_to_num(bijector.to_line(z[estimated]), posinf=0, neginf=0)
    in_latent_laws = {name for law in likelihood.model.latent for name in names_in(law.log_density)}
    together = bijector.is_bounded & [name_of(likelihood.elements[k]) in in_latent_laws for k in estimated]
    directions = np.vstack([np.eye(len(estimated))[bijector.is_bounded], together, bijector.is_bounded])
    directions = np.unique(np.vstack([directions, -directions]), axis=0)
    function = likelihood.surface(z, estimated, criterion).height
    for distances in ([10, 12, 14], [24, 26, 28]):
        points = bijector.to_range(origin + np.multiply.outer(distances, directions))[0]
        first, second = np.diff(function(points), axis=0)
        for direction in directions[(second > 0.1) & (second > 0.9 * first) & (first > 0) & np.isfinite(second)]:
            names = ", ".join(str(likelihood.elements[k]) for k in np.array(estimated)[direction != 0])
            return Outcome(True, f"it rises steadily towards an end of the range of {names}")
    return Outcome(None, "no direction was found in which it rises steadily")


def check_mode(likelihood: Likelihood, z: Array, margin: Any = 0.0) -> Outcome:
    """Test that the unobservables of z maximise h. A claim within `margin` of the numeric mode passes too."""
    restart = np.where(np.arange(len(z)) < len(likelihood.parameters), z, np.nan)
    modes = likelihood.find_mode(np.stack([z, restart]))
    values = likelihood.h_inside(modes)
    mode, gain = modes[values.argmax()], values.max() - likelihood.h_inside(z)
    if not np.isfinite(values.max()):
        raise Unable("the numeric side found no point at which h is finite")
    # On an edge h may have only a limit.
    is_on_edge = likelihood.room(z) <= 0
    is_near = np.abs(z - mode) <= margin + 1e-6 * np.abs(z) + 1e-8 * is_on_edge
    if gain <= 1e-5 + 1e-11 * abs(values.max()) or is_near.all():
        return Outcome(True, f"no other mode is higher than {values.max():.7g}")
    if is_on_edge[likelihood.unobservables].any() and not np.isfinite(gain):
        raise Unable("h has no finite value at the claimed end of the range")
    k = int(np.nan_to_num(np.abs(z - mode)).argmax())
    return Outcome(False, f"h is higher by {gain:.3g} with {likelihood.elements[k]} = {mode[k]:.7g}")
