"""h, its derivatives, its mode and the marginal log-likelihood, straight from a model's raw log densities.

A point z holds the parameters and then the unobservables, as declared. Scales enter only through their Jacobians and
through the chain rule. Time and memory are linear in the data, except where a dense matrix is the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy import sparse

from hsym.errors import Unable
from hsym.model.model import Law, Model, all_of, indices_of, name_of, names_in
from hsym.model.values import Values
from hsym.numeric import differences
from hsym.numeric.colouring import Colouring, Factorisation, SparseMatrices
from hsym.numeric.coordinates import CoordinateLayout, RowBlock
from hsym.numeric.densities import log_size, normalised
from hsym.numeric.elimination import integrate_density
from hsym.numeric.grids import Array
from hsym.numeric.modes import LatentDensity, compute_laplace, find_mode
from hsym.numeric.nested import NestedIntegrals, close_condition
from hsym.numeric.switches import is_kinked

_MOST_IN_SECOND_ORDER = 20
_MAX_DENSE_ORDER = 2500
_MAX_ITERATIONS = 30
_FRACTIONS = 0.5 ** np.arange(0, 24, 2)


class Surface(NamedTuple):
    """h as a function of some coordinates, with the others held."""

    height: differences.Function
    scale: differences.Function
    room: differences.Function

    def derivatives(self, z: Array) -> differences.Derivatives:
        return differences.extrapolated(self.height, z, self.steps(z), self.scale)

    def steps(self, z: Array) -> Array:
        return differences.steps_for(self.height, z, self.room(z))


class Information(NamedTuple):
    """Minus the Hessian H of h on the stated scales, carried to units of `steps` by the scales' Jacobian J."""

    factors: Factorisation
    """Of -J' H J."""
    steps: Array
    gradient: Array
    transposed_jacobian: SparseMatrices
    log_jacobian: float


class Likelihood:
    def __init__(self, model: Model, values: Values, template: Likelihood | None = None) -> None:
        """`values` fix the sizes, the known quantities and the data, perhaps for many replications."""
        self.model, self.values = model, values
        self.layout: CoordinateLayout = template.layout if template else CoordinateLayout(model, values)
        self._colourings: dict[tuple, Colouring] = template._colourings if template else {}
        self.parameters = list(range(len(model.parameters)))
        self.unobservables = list(range(len(model.parameters), self.layout.size))
        self.is_count = np.zeros(self.layout.size, dtype=bool)
        for variable in self.layout.variables.values():
            self.is_count[variable.span] = bool(variable.symbol.is_integer)
        self.smooth = np.flatnonzero(~self.is_count).tolist()
        self.terms: list[sp.Expr] = template.terms if template else [normalised(law) for law in model.laws]

    def with_data(self, values: Values) -> Likelihood:
        """For other data of the same sizes and known quantities."""
        return Likelihood(self.model, values, self)

    @property
    def elements(self) -> list[sp.Expr]:
        return self.layout.elements

    @cached_property
    def coordinates(self) -> list[sp.Expr]:
        return [_new_name(self.model, x) for x in self.elements]

    def point(self, values: Values) -> Array:
        """One for each replication, with NaN for what has no value."""
        return self.layout.read_point(values)

    def has_kinks(self, indices: Sequence[int]) -> bool:
        """Return whether a term may have a corner or a jump in one of these coordinates."""
        terms = sp.Tuple(*self.terms)
        names = {name for name, each in self.layout.variables.items() if each.span.start in indices}
        return is_kinked(terms, *(x for x in terms.atoms(sp.Symbol, sp.Indexed) if name_of(x) in names))

    @cached_property
    def _law_blocks(self) -> list[RowBlock]:
        supports = (all_of(map(close_condition, (law.support, *law.requires))) for law in self.model.laws)
        return [RowBlock(exprs, law.loops) for *exprs, law in zip(self.terms, supports, self.model.laws, strict=True)]

    def _list_scales(self) -> Iterator[tuple[sp.Matrix, Sequence[sp.Expr], Law]]:
        for scale in self.model.scales:
            for law in self.model.laws_of(scale.old[0]):
                own = scale.at(indices_of(law.variables[0]))
                yield sp.Matrix(own.forward), own.old, law

    @cached_property
    def _jacobian_blocks(self) -> list[RowBlock]:
        return [
            RowBlock((-log_size(forward.jacobian(old).det(method="berkowitz")), sp.true), law.loops)
            for forward, old, law in self._list_scales()
        ]

    @cached_property
    def evaluate_terms(self) -> Callable[[Array], Array]:
        """A function of z that returns the terms of h, and whether each is inside its support, stacked."""
        return self.layout.compile_rows(self._law_blocks + self._jacobian_blocks, self.values)

    @cached_property
    def _dependencies(self) -> tuple[Array, Array, int]:
        scales = [RowBlock(list(forward), law.loops) for forward, _, law in self._list_scales()]
        return self.layout.find_dependencies(self._law_blocks + scales)

    @property
    def row_count(self) -> int:
        return self._dependencies[2]

    @cached_property
    def _law_row_count(self) -> int:
        return sum(self.layout.count_rows(law.loops) for law in self.model.laws)

    def _evaluate_inside(self, z: Array) -> Array:
        terms, is_inside = self.evaluate_terms(z)
        return np.where((is_inside > 0) & ~np.isnan(terms), terms, -np.inf)

    def h(self, z: Array) -> Array:
        """The formula, also beyond the edges of a support."""
        return self.evaluate_terms(z)[0].sum(axis=-1)

    def h_inside(self, z: Array) -> Array:
        """-oo outside the closure of the domain and the supports."""
        values = self._evaluate_inside(z).sum(axis=-1)
        return np.where(self.in_domain(z) & ~np.isnan(values), values, -np.inf)

    @cached_property
    def _declarations(self) -> list[tuple[sp.Expr, sp.Tuple, tuple]]:
        """Each parameter and each latent variable of a law, with its bounds and its loops."""
        fixed = [(item.symbol, sp.Tuple(*item.bounds), ()) for item in self.model.fixed if item.role == "parameter"]
        pairs = ((pair, law.loops) for law in self.model.latent for pair in zip(law.variables, law.bounds, strict=True))
        return fixed + [(x, sp.Tuple(*bounds), loops) for (x, bounds), loops in pairs]

    @cached_property
    def _declaration_indices(self) -> Array:
        return np.concatenate([self.layout.find_indices(x, loops) for x, _, loops in self._declarations])

    def _compile_per_coordinate(self, exprs: Sequence[Sequence[sp.Expr]]) -> differences.Function:
        if not exprs:
            return lambda z: np.stack([z, z])
        blocks = [RowBlock(own, loops) for own, (_, _, loops) in zip(exprs, self._declarations, strict=True)]
        function, order = self.layout.compile_rows(blocks, self.values), np.argsort(self._declaration_indices)
        return lambda z: function(z)[..., order]

    @cached_property
    def _forward_maps(self) -> list[sp.Expr]:
        scales = ((x, self.model.scale_of(x)) for x, _, _ in self._declarations)
        return [scale.forward[scale.old.index(x)] if scale else x for x, scale in scales]

    @cached_property
    def on_scales(self) -> differences.Function:
        function = self._compile_per_coordinate([[each] for each in self._forward_maps])
        return lambda z: function(z)[0]

    @cached_property
    def get_bounds(self) -> differences.Function:
        """A function of z that returns the lower and the upper bounds, stacked."""
        return self._compile_per_coordinate([bounds for _, bounds, _ in self._declarations])

    def room(self, z: Array) -> Array:
        low, high = self.get_bounds(z)
        return np.minimum(z - low, high - z)

    def in_domain(self, z: Array) -> Array:
        return np.asarray(self._domain(z).all(axis=(0, -1)))

    @cached_property
    def _domain(self) -> differences.Function:
        domain = [each for each in self.model.domain if each.has(*self.model.parameters) and not each.has(sp.Indexed)]
        return self.layout.compile_rows([RowBlock([sp.true, *map(close_condition, domain)])], self.values)

    def surface(self, z: Array, free: Sequence[int], height: differences.Function | None = None) -> Surface:
        def filled(part: Array) -> Array:
            whole = np.array(np.broadcast_to(z, (*part.shape[:-1], z.shape[-1])))
            whole[..., free] = part
            return whole

        return Surface(
            lambda part: (height or self.h)(filled(part)),
            lambda part: self.on_scales(filled(part))[..., free],
            lambda part: self.room(filled(part))[..., free],
        )

    def get_colouring(self, free: Sequence[int]) -> Colouring:
        """Return the colouring of the `free` coordinates. The rows are the terms, and then their scales."""
        key = tuple(free)
        if key not in self._colourings:
            rows, indices, row_count = self._dependencies
            incidence = sparse.csr_array((np.ones(len(rows)), (indices, rows)), shape=(self.layout.size, row_count))
            pairs = zip(self._forward_maps, self._declarations, strict=True)
            blocks = [RowBlock([forward, x], loops) for forward, (x, _, loops) in pairs]
            rows, indices, _ = self.layout.find_dependencies(blocks)
            pattern = (indices, self._declaration_indices[rows])
            of_scales = sparse.csr_array((np.ones(len(rows)), pattern), shape=(self.layout.size,) * 2)
            whole = sparse.hstack([incidence, of_scales[:, list(free)]], format="csr")[len(self.parameters) :]
            whole = sparse.vstack([sparse.csr_array(np.ones((len(self.parameters), whole.shape[1]))), whole], "csr")
            self._colourings[key] = Colouring((whole[list(free)] > 0).astype(float), self.is_count[list(free)])
        return self._colourings[key]

    def _build_row_function(self, z: Array, free: Sequence[int], with_scales: bool) -> differences.Function:
        def evaluate_rows(whole: Array) -> Array:
            scales = self.on_scales(whole)[..., free] if with_scales else np.zeros((*whole.shape[:-1], len(free)))
            return np.concatenate([self.evaluate_terms(whole)[0], scales], axis=-1)

        return self.surface(z, free, evaluate_rows).height

    def find_steps(self, z: Array, free: Sequence[int]) -> Array:
        function = self._build_row_function(z, free, with_scales=False)
        return self.get_colouring(free).find_steps(function, z[..., free], self.room(z)[..., free])

    def _split_rows(self, rows: differences.Derivatives, colouring: Colouring) -> tuple[Array, SparseMatrices]:
        """Return the gradient of h and the transposed Jacobian of the scales, in units of the steps."""
        is_term = np.arange(len(colouring.slots)) < self.row_count
        gradient = colouring.assemble_gradient(np.where(is_term[:, None], rows.gradient, 0.0))
        scale, colour = np.nonzero(colouring.slots[~is_term] >= 0)
        entries = rows.gradient[..., self.row_count + scale, colour]
        return gradient, SparseMatrices(colouring.slots[self.row_count + scale, colour], scale, entries, colouring.size)

    def _apply_chain_rule(self, rows: Array, gradient: Array, colouring: Colouring) -> SparseMatrices:
        """Return J' H J, where H is the Hessian and `gradient` is the gradient on the stated scales."""
        weights = np.concatenate([np.ones((*gradient.shape[:-1], self.row_count)), -gradient], axis=-1)
        return colouring.assemble_hessian(rows * weights[..., None, None])

    def differentiate(self, z: Array, steps: Array) -> differences.Derivatives:
        """Return the derivatives of h on the stated scales, to second order in the steps of the smooth coordinates."""
        if len(self.smooth) > _MAX_DENSE_ORDER:
            raise Unable(f"h has {len(self.smooth)} coordinates, and dense derivatives take {_MAX_DENSE_ORDER}")
        colouring = self.get_colouring(self.smooth)
        rows = colouring.differentiate_rows(self._build_row_function(z, self.smooth, True), z[..., self.smooth], steps)
        gradient, sparse_jacobian = self._split_rows(rows, colouring)
        jacobian = sparse_jacobian.to_dense()
        is_regular = np.abs(np.linalg.slogdet(np.nan_to_num(jacobian))[1])[..., None, None] < np.inf
        inverse = np.where(is_regular, np.linalg.inv(np.where(is_regular, jacobian, np.eye(colouring.size))), np.nan)
        gradient = (inverse @ gradient[..., None])[..., 0]
        hessian = self._apply_chain_rule(rows.hessian, gradient, colouring).to_dense()
        return differences.Derivatives(gradient, inverse @ hessian @ inverse.swapaxes(-1, -2))

    def derivatives(self, z: Array) -> differences.Derivatives:
        """Of h, on the stated scales."""
        steps = self.find_steps(z, self.smooth)
        return differences.extrapolate(self.differentiate(z, steps), self.differentiate(z, steps / 2))

    def factorise_information(self, z: Array, free: Sequence[int]) -> Information:
        colouring, steps = self.get_colouring(free), self.find_steps(z, free)
        rows = colouring.extrapolate_rows(self._build_row_function(z, free, True), z[free], steps)
        if not np.isfinite(rows.hessian).all():
            raise Unable("the second differences of h are not finite at the mode")
        gradient, jacobian = self._split_rows(rows, colouring)
        scales = Factorisation(jacobian, pivoting=True)
        information = Factorisation(self._apply_chain_rule(-rows.hessian, scales.solve(gradient), colouring))
        return Information(information, steps, gradient, jacobian, np.log(np.abs(scales.pivots)).sum())

    def maximise_jointly(self, z: Array, free: Sequence[int]) -> Array:
        """Return the stationary maximum of h in the `free` coordinates that Newton's method reaches from z, or NaN."""
        for _ in range(_MAX_ITERATIONS):
            factors, steps, gradient, *_ = self.factorise_information(z, free)
            is_concave = (factors.pivots > 0).all()
            move = factors.solve(gradient) if is_concave else gradient / differences.BEND
            trials = np.tile(z, (len(_FRACTIONS), 1))
            trials[:, free] += _FRACTIONS[:, None] * move * steps
            if is_concave and gradient @ move < 1e-7:
                return trials[0]
            z = trials[self.h_inside(trials).argmax()]
        return np.full(len(z), np.nan)

    def compute_mode_variances(self, z: Array, indices: Array) -> Array:
        """Return the diagonal of the inverse of -h'' in the unobservables: as declared, and on the stated scales."""
        free = [k for k in self.smooth if k >= len(self.parameters)]
        factors, steps, _, jacobian, _ = self.factorise_information(z, free)
        variances = np.empty((2, len(indices)))
        for column, k in enumerate(np.searchsorted(free, indices)):
            own = jacobian.columns == k
            scaled = np.bincount(jacobian.rows[own], jacobian.entries[own], len(free))
            variances[:, column] = [
                each @ factors.solve(each) for each in (steps * (np.arange(len(free)) == k), scaled)
            ]
        return variances

    @cached_property
    def _has_latent_support(self) -> bool:
        """Whether a range or a support depends on an unobservable other than the law's own one."""
        latent = {name_of(x) for law in self.model.latent for x in law.variables}
        limits = (sp.Tuple(law.region, *sp.flatten(law.bounds)) for law in self.model.laws if not law.discrete)
        return any(names_in(each) & latent for each in limits)

    def _build_density(self, z: Array, for_integral: bool) -> tuple[LatentDensity, Array]:
        """Return the log density of the unobservables for each row of z, and the start that z gives."""
        split = len(self.parameters)
        # A bound that depends on an unobservable is NaN here, and is left to the test of the support.
        low, high = self.get_bounds(np.where(np.arange(self.layout.size) < split, z, np.nan))[..., split:]
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

        def evaluate_terms(points: Array) -> Array:
            terms = self._evaluate_inside(points)
            if for_integral:
                terms[..., self._law_row_count :] = 0
            return terms

        colouring, is_count = self.get_colouring(self.unobservables), self.is_count[split:]
        density = LatentDensity(evaluate_terms, colouring, is_count, z[:, :split], low, high, for_integral)
        start = np.nan_to_num(density.bijector.to_line(z[:, split:]), posinf=0, neginf=0)
        return density, np.where(is_count, np.clip(start, low, high), start)

    def _map_batch(self, function: Callable[[Array], Array], z: Array) -> Array:
        """Apply `function` to the points of z in chunks that bound the memory."""
        flat = z.reshape(int(np.prod(z.shape[:-1])), z.shape[-1])
        chunks = np.array_split(flat, min(len(flat), 1 + len(flat) * self.row_count // 40_000))
        result = np.concatenate([function(chunk) for chunk in chunks])
        return result.reshape((*z.shape[:-1], *result.shape[1:]))

    def find_mode(self, z: Array, scan: bool = True) -> Array:
        """Return z with the unobservables at the highest mode of h that is found. It may be at an edge or a corner."""

        def search(points: Array) -> Array:
            density, start = self._build_density(points, for_integral=False)
            mode = density.bijector.to_range(find_mode(density, start, scan)[0])[0]
            return np.concatenate([density.parameters, mode], axis=-1)

        return self._map_batch(search, z) if self.unobservables else z

    def is_multimodal(self, z: Array) -> bool:
        """Return whether an unobservable is a count, or has several peaks given the others at the mode."""
        if not self.unobservables or self.is_count.any():
            return bool(self.unobservables)
        return len(find_mode(*self._build_density(z[None], for_integral=True), scan=True)[1].positions) > 1

    def compute_profile(self, z: Array, scan: bool = True) -> Array:
        return self.h_inside(self.find_mode(z, scan))

    def compute_adjusted_profile(self, z: Array, scan: bool = True) -> Array:
        """Return the first-order adjusted profile at the parameters of z, or NaN where the mode is not regular."""

        def approximate(points: Array) -> Array:
            density, start = self._build_density(points, for_integral=False)
            s = find_mode(density, start, scan)[0]
            x, log_slopes = density.bijector.to_range(s)
            jacobians = self.evaluate_terms(np.concatenate([density.parameters, x], axis=-1))[0]
            return compute_laplace(density, s) + log_slopes.sum(-1) - jacobians[:, self._law_row_count :].sum(-1)

        if not self.unobservables:
            return self.h_inside(z)
        return np.where(self.in_domain(z), self._map_batch(approximate, z), -np.inf)

    def marginal(self, z: Array, scan: bool = True, retry: bool = True) -> Array:
        """NaN where the integrals do not settle, and -oo outside the domain. `retry` allows nested integrals."""
        if not self.unobservables:
            return self.h_inside(z)
        tolerance = 3e-6 if retry and self.has_kinks(self.parameters + self.unobservables) else 1e-4

        def integrate(points: Array) -> Array:
            result, is_valid = np.full(len(points), np.nan), self.in_domain(points)
            if not self._has_latent_support and is_valid.any():
                density, start = self._build_density(points[is_valid], for_integral=True)
                result[is_valid] = integrate_density(density, start, scan, tolerance)
            # On a boundary a law may be degenerate, and for coupled unobservables a batch would take minutes.
            pending = np.isnan(result) & is_valid & (self.room(points)[:, self.parameters] > 0).all(axis=-1)
            is_affordable = len(points) == 1 or len(self.get_colouring(self.unobservables).masks) == 1
            if pending.any() and ((retry and is_affordable) or self._has_latent_support):
                result[pending] = self._nested.integrate(points[pending, : len(self.parameters)])
            return np.where(is_valid, result, -np.inf)

        return self._map_batch(integrate, z)

    @cached_property
    def _nested(self) -> NestedIntegrals:
        return NestedIntegrals(self.model, self.values)

    def laplace(self, summit: Array, free: Sequence[int], order: int = 1) -> Array:
        """The adjusted profile that eliminates the free coordinates; second order as in Shun and McCullagh (1995)."""
        if np.isnan(summit[free]).any():
            raise Unable("the numeric side found no interior mode")
        information, steps, _, _, log_jacobian = self.factorise_information(summit, free)
        first = self.h(summit) + log_jacobian - np.log(information.pivots / (2 * np.pi)).sum() / 2
        if order == 1:
            return first
        colouring = self.get_colouring(free)
        steps = np.minimum(steps * np.sqrt(differences.BEND / information.pivots), 0.01 * self.room(summit)[free])
        if len(colouring.masks) == 1:
            return first + self._second_order_of_scalars(summit, free, 4 * steps)
        if colouring.size > 10 * _MOST_IN_SECOND_ORDER:
            raise Unable(f"{colouring.size} coupled unobservables are too many for differences of fourth order")
        groups = (colouring.groups == group for group in np.unique(colouring.groups))
        return first + sum(self._second_order(summit, np.array(free)[own].tolist(), 3 * steps[own]) for own in groups)

    def _second_order_of_scalars(self, mode: Array, free: Sequence[int], steps: Array) -> Array:
        """Return the correction for independent coordinates, from a polynomial through nine points on each scale."""
        nodes = mode[free] + np.arange(-4, 5)[:, None] * steps
        values = self.get_colouring(free).compute_conditionals(
            self._build_row_function(mode, free, with_scales=False), mode[free], nodes
        )
        v = self.surface(mode, free).scale(nodes)
        powers = ((v - v[4]) / (v[-1] - v[4])).T[..., None] ** np.arange(9)
        _, _, second, third, fourth, *_ = np.linalg.solve(powers, (values - values[4]).T[..., None])[..., 0].T
        return (3 * fourth / (2 * second) ** 2 - 7.5 * third**2 / (2 * second) ** 3).sum()

    def _second_order(self, summit: Array, free: Sequence[int], steps: Array) -> Array:
        if len(free) > _MOST_IN_SECOND_ORDER:
            raise Unable("too many unobservables are tied together for differences of fourth order")
        surface, mode = self.surface(summit, free), summit[free]

        def hessians(points: Array) -> Array:
            found = differences.extrapolated(surface.height, points, steps + 0 * points, surface.scale)
            return np.moveaxis(found.hessian, 0, -1)

        third, fourth = differences.extrapolated(hessians, mode, steps, surface.scale)
        s = np.linalg.inv(-hessians(mode[None])[..., 0])
        traces = np.einsum("ijk,ij->k", third, s)
        crossed = np.einsum("ijk,il,jm,kn,lmn", third, s, s, s, third, optimize=True)
        return np.einsum("ijkl,ij,kl", fourth, s, s) / 8 + traces @ s @ traces / 8 + crossed / 12


def _new_name(model: Model, x: sp.Expr) -> sp.Expr:
    scale = model.scale_of(x)
    return scale.new[scale.old.index(x)] if scale and not x.is_integer else x
