"""Starting points for a search over the parameters, taken from the data.

Each parameter starts at the magnitude that `magnitudes` gives it. The sums in the log densities then fix the origins:
a residual such as y - a - b*x is brought to zero in the parameters that enter it linearly, and a predictor such as
a + b*x is centred by its intercept. The first start uses all rows. The others perturb the magnitudes and use a few
random rows, as the elemental starts of robust regression do, so that each cluster of the data gets starts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Law, indices_of, name_of, references
from hsym.numeric.evaluate import vectorised
from hsym.numeric.sparse import Flags, Floats
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import depends_on
from hsym.theory.fit.magnitudes import Magnitudes
from hsym.theory.fit.surface import Surface

_MAX_DRAWS = 160
_MAX_ROWS = 2000
_MAX_FREQUENCIES = 400


@dataclass(frozen=True)
class _LinearSum:
    """A sum in a log density, with the parameters that are solved for in it."""

    evaluate: Callable[..., list[Floats]]
    """Maps the parameters and the labels to the sum's column, followed by its derivative in each of `indices`."""
    indices: list[int]
    is_residual: bool
    is_threshold: bool
    """Whether it is a covariate minus one parameter, as at a change point or at the centre of a peak."""


class StartGenerator:
    def __init__(self, surface: Surface) -> None:
        self._surface, self._model, self._parameters = surface, surface.h.model, list(surface.parameters)
        magnitudes = Magnitudes(self._model, surface.values, self._parameters)
        self._latent_units = magnitudes.units
        self.units = np.array([magnitudes.units[x.name] for x in self._parameters])
        self._offsets = np.array([magnitudes.offsets[x.name] for x in self._parameters])
        self._labels = {
            name_of(x): (int(low), int(high))
            for law in self._model.latent
            for x, (low, high) in zip(law.variables, law.bounds, strict=True)
            if law.discrete and low.is_Integer and high.is_Integer
        }

    @property
    def is_linear(self) -> Flags:
        """For each parameter, whether it is solved for in a residual or a predictor."""
        indices = [index for linear_sum in self._linear_sums for index in linear_sum.indices]
        return np.isin(np.arange(len(self._parameters)), indices)

    def draw_starts(self) -> Iterator[Floats]:
        """Yield points in the free coordinates of the parameters, the most plausible first."""
        size, generator = len(self._parameters), np.random.default_rng(0)
        # With all coefficients at 0 the components of a mixture coincide, which is a saddle point.
        for multiple in (1.0, 3.0, -3.0) if self._labels else (0.0, 1.0):
            yield self._build_start(np.full(size, multiple), np.zeros(size), None)
        is_dispersion = (self._surface.space.chart(self.units).sides == 1) & ~self.is_linear
        for axis in np.eye(size)[is_dispersion] if is_dispersion.sum() > 1 else ():
            yield self._build_start(np.full(size, float(bool(self._labels))), -4 * axis, None)
        yield np.zeros(size)
        for draw in range(_MAX_DRAWS if size else 0):
            spread = 1 + draw // 40
            multiples = generator.normal(size=size) * np.exp(spread * generator.normal(size=size) / 2)
            yield self._build_start(multiples, 1.5 * spread * generator.normal(size=size), generator)

    def build_grids(self) -> dict[int, Floats]:
        """Return values to scan, in free coordinates, for each threshold or peak position and for each frequency."""
        theta = self._surface.space.place(next(self.draw_starts()))[0]
        chart, grids = self._surface.space.chart(theta), {}
        for linear_sum in self._linear_sums:
            if linear_sum.is_threshold:
                (index,) = linear_sum.indices
                residuals, slopes = linear_sum.evaluate(*theta, *(low for low, _ in self._labels.values()))
                roots = np.unique(theta[index] - residuals / slopes)
                grids[index] = (roots[1:] + roots[:-1]) / 2
        for index, x in enumerate(self._parameters):
            if (power := self._find_frequency_power(x)) is not None:
                row_count = max(term.count for term in self._surface.terms)
                grids[index] = self.units[index] * np.sort(
                    (0.3 * np.arange(1, min(5 * row_count, _MAX_FREQUENCIES))) ** power
                )
        coordinates = {index: chart.coordinate(grid[:, None] + 0 * theta)[:, index] for index, grid in grids.items()}
        return {index: grid[np.isfinite(grid)] for index, grid in coordinates.items()}

    def _find_frequency_power(self, x: sp.Symbol) -> int | None:
        """Return 1 if `x` multiplies data inside a periodic function, -1 if it divides them, and otherwise None."""
        for law in self._model.observed:
            for wave in law.log_density.atoms(sp.sin, sp.cos):
                slope = derivative(wave.args[0], x)
                if slope.has(sp.Indexed) and not depends_on(wave, *law.variables):
                    return -1 if slope.has(x) else 1
        return None

    def complete_start(self, given: Mapping[str, sp.Expr]) -> Floats:
        """Return the free coordinates of the first start, with the values in `given` in place of its own."""
        theta = self._surface.space.place(next(self.draw_starts()))[0]
        return self.convert_to_coordinates(
            np.array([float(given.get(x.name, default)) for x, default in zip(self._parameters, theta, strict=True)])
        )

    def convert_to_coordinates(self, theta: Floats, log_factors: Floats | None = None) -> Floats:
        """Return the free coordinates of `theta`. A NaN or out-of-range entry is put one unit from its limit."""
        theta, coordinates = theta.copy(), np.zeros(len(theta))
        for index, shift in enumerate(np.zeros(len(theta)) if log_factors is None else log_factors):
            chart = self._surface.space.chart(theta)
            coordinate = chart.coordinate(theta)[index]
            if not np.isfinite(coordinate):
                side = 1 if np.isfinite(chart.low[index]) else -1
                coordinate = shift + side * np.log(self.units[index]) if chart.sides[index] == 1 else shift
            coordinates[index] = coordinate
            theta[index] = chart.value(coordinates)[index]
        return coordinates

    def _build_start(self, multiples: Floats, log_factors: Floats, generator: np.random.Generator | None) -> Floats:
        """Unbounded parameters start at `multiples` of their units, and bounded ones are moved by `log_factors`."""
        space = self._surface.space
        is_bounded = space.chart(self.units).sides > 0
        theta = np.where(is_bounded, np.nan, self._offsets + multiples * self.units)
        theta = space.place(self.convert_to_coordinates(theta, log_factors))[0]
        # Only a random start moves the centre of a predictor away from the data.
        targets = np.where(is_bounded | (generator is not None), theta, self._offsets)
        for linear_sum in self._linear_sums:
            theta[linear_sum.indices] += self._solve_origins(linear_sum, theta, targets, generator)
        return self.convert_to_coordinates(theta, log_factors)

    def _solve_origins(
        self, linear_sum: _LinearSum, theta: Floats, targets: Floats, generator: np.random.Generator | None
    ) -> Floats:
        """Return the change in the sum's linear parameters that zeroes a residual, or centres a predictor."""
        indices = linear_sum.indices
        rows: list[Floats] = []
        lows, highs = np.array(list(self._labels.values())).reshape(-1, 2).T
        for labels in (lows, highs, *([(lows + highs) // 2] * bool((highs - lows > 1).any())))[: 1 + 2 * len(lows)]:
            table = np.array(np.broadcast_arrays(*linear_sum.evaluate(*theta, *labels))).reshape(len(indices) + 1, -1).T
            table = table[:: len(table) // _MAX_ROWS + 1]
            table = table[np.isfinite(table).all(axis=1)]
            if generator is not None and linear_sum.is_residual and generator.random() < 0.8:
                table = generator.permutation(table)[: max(1, int(table[:, 1:].any(axis=0).sum()) - len(rows))]
            elif len(lows) and len(table) > 1:
                # With all rows, the low label takes the lower half of them and the high label the upper half.
                table = np.array_split(table[np.argsort(table[:, 0])], 2)[len(rows) % 2]
            rows.append(table)
        table = np.vstack(rows)
        if not len(table):
            return np.zeros(len(indices))
        if not linear_sum.is_residual:
            return np.array([targets[indices[0]] - (table[:, 0] / table[:, 1]).mean()])
        slopes = table[:, 1:] * self.units[indices]
        return np.asarray(-self.units[indices] * np.linalg.lstsq(slopes, table[:, 0], rcond=1e-13)[0])

    @cached_property
    def _linear_sums(self) -> list[_LinearSum]:
        """Innermost first. Each parameter is solved for in one sum only."""
        result, remaining = [], list(self._parameters)
        labels = [sp.Symbol(f"{name}#", real=True) for name in self._labels]
        for law in self._model.observed:
            for part in sp.postorder_traversal(sp.Tuple(*sp.Add.make_args(law.log_density))):
                node = part.lhs - part.rhs if isinstance(part, sp.Rel) else part
                if not isinstance(node, sp.Add):
                    continue
                with suppress(Unable):
                    expr = self._replace_latents(node, dict(zip(self._labels, labels, strict=True)))
                    chosen, is_residual = self._choose_linear_parameters(expr, law, remaining)
                    if chosen:
                        exprs = [expr, *(derivative(expr, x) for x in chosen)]
                        arguments = [*self._parameters, *labels]
                        program = vectorised(exprs, arguments, self._surface.values, loops=law.loops)
                        is_threshold = is_residual and not depends_on(node, *law.variables)
                        indices = list(map(self._parameters.index, chosen))
                        result.append(_LinearSum(program, indices, is_residual, is_threshold))
                        remaining = [x for x in remaining if x not in chosen]
        return result

    def _choose_linear_parameters(
        self, expr: sp.Expr, law: Law, remaining: list[sp.Symbol]
    ) -> tuple[list[sp.Symbol], bool]:
        """Return the parameters to solve for in the sum `expr`, and whether it is a residual."""
        data = expr.as_independent(*self._parameters, as_Add=True)[0]
        present = [x for x in remaining if expr.has(x)]
        if depends_on(data, *law.variables) and not law.discrete:
            chosen: list[sp.Symbol] = []
            for x in present:
                if not derivative(expr, x).has(x, *chosen):
                    chosen.append(x)
            return chosen, True
        intercepts = [x for x in present if derivative(expr, x).is_number and derivative(expr, x) != 0][:1]
        is_difference = intercepts and (data * derivative(expr, intercepts[0])).could_extract_minus_sign()
        if is_difference and not data.is_number and not depends_on(data, *law.variables):
            return intercepts, True  # A threshold on a covariate, as in x - c.
        return [x for x in intercepts if not x.is_positive and not depends_on(data, *law.variables)], False

    def _replace_latents(self, expr: sp.Expr, labels: dict[str, sp.Symbol]) -> sp.Expr:
        """Put a symbol for each label, and a typical value for every other unobservable."""
        for law in reversed(self._model.latent):
            for x in law.variables:
                first_law = self._model.laws_of(x)[0]
                if law is first_law and depends_on(expr, x):
                    typical = labels.get(name_of(x)) or self._find_typical_value(law, x)
                    elements = [each for each in references(expr) if name_of(each) == name_of(x)]
                    pairs = {each: zip(indices_of(x), indices_of(each), strict=True) for each in elements}
                    renamings = {each: {a: b for a, b in pairs[each] if a.is_Symbol} for each in elements}
                    expr = expr.xreplace({each: typical.xreplace(renamings[each]) for each in elements})
        return expr

    def _find_typical_value(self, law: Law, x: sp.Expr) -> sp.Expr:
        """Return m where the law holds the residual x - m; otherwise 0 or, for a bounded variable, its unit."""
        low, high = law.bounds[law.variables.index(x)]
        if low.is_finite is not False or high.is_finite is not False:
            unit = sp.Float(self._latent_units[name_of(x)])
            return high - unit if low.is_infinite else low + unit if high.is_infinite else (low + high) / 2
        for node in sp.postorder_traversal(sp.Tuple(*sp.Add.make_args(law.log_density))):
            if isinstance(node, sp.Add) and (x in node.args or -x in node.args):
                location = x - node if x in node.args else x + node
                if not depends_on(location, *law.variables):
                    return location
        return sp.S.Zero
