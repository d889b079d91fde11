"""The routines of an export, from the terms of h and their derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.functions import Extremum
from hsym.model.model import Loop, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.program import logarithms
from hsym.numeric.special import choice, zero_product
from hsym.numeric.stable import guard_zero_products, rewrite_bottom_up, stabilised
from hsym.report.export.code import Add, Array, Assign, Comment, RestrictToSupport, Routine, Statement, needed
from hsym.report.export.names import Names
from hsym.report.export.statements import Scope, looped
from hsym.report.export.storage import Storage
from hsym.report.export.support import is_concave_in_latents, list_support_conditions
from hsym.symbolic.derivatives import derivative, partials
from hsym.symbolic.sums import depends_on, fresh_index, substitute
from hsym.theory.fit.terms import build_numeric_term
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.profile import profile

Loops = tuple[Loop, ...]
Part = tuple[str, Loops, Sequence[Add]]
"""A comment, and the additions to make for each value of some loops."""

_POINT, _SETTING = ("parameters", "latents", "data"), ("parameters", "data")
_TOTAL, _OUTSIDE, _BOUNDARY = (Array(symbol, ()) for symbol in sp.symbols("total outside boundary"))


class Lowering:
    def __init__(self, h: HLikelihood, values: Values, names: Names) -> None:
        self.h = h
        self.storage = storage = Storage(h, values, names)
        self.terms = [
            (", ".join(map(to_text, term.law.variables)), storage.fixed_loops(term.loops), self._ready(unit))
            for term, unit in ((term, build_numeric_term(h, term)) for term in h.terms)
        ]
        self._symbols = list({name_of(x): x for x, _ in storage.latents}.values())
        self.is_grouped = self._is_grouped()
        self.groups = storage.in_code(storage.latents[0].loops[0].size) if self.is_grouped else sp.S.One
        self.members = sp.Integer(len(storage.latents)) if self.is_grouped else storage.size

    def _ready(self, expr: sp.Basic) -> sp.Basic:
        return stabilised(substitute(expr, self.storage.held))

    def _is_grouped(self) -> bool:
        """Whether all the unobservables have one index over one range, and no term joins two of its values."""
        ranges = {tuple(loop[1:] for loop in loops) for _, loops in self.storage.latents}
        if len(ranges) != 1 or len(ranges.pop()) != 1:
            return False
        units = [unit for *_, unit in self.terms]
        used = (
            {x.indices for x in unit.atoms(sp.Indexed) if name_of(x) in map(name_of, self._symbols)} for unit in units
        )
        summed = any(depends_on(total, *self._symbols) for unit in units for total in unit.atoms(sp.Sum))
        return not summed and all(len(indices) <= 1 for indices in used)

    def routines(self) -> list[Routine]:
        found = [self._value(), self._score(), self._hessian()]
        found.append(
            self._finished(Routine("latent_count", "The length of latents.", ("data",), (), self.storage.size))
        )
        if self.storage.latents:
            about = "The number of blocks in the Hessian of the latents."
            found += [self._finished(Routine("group_count", about, ("data",), (), self.groups)), self._mode()]
        if self.storage.latents and not self.closed_mode:
            is_concave = sp.true if is_concave_in_latents(self.h, self._symbols) else sp.false
            about = "Whether h is shown to be concave in the latents, so that one search finds their mode."
            found += [self._build_group_value(), Routine("is_concave_in_latents", about, (), (), is_concave)]
        return found

    def _routine(self, head: Routine, parts: Sequence[Part]) -> Routine:
        parts = [
            (
                comment,
                loops,
                [each._replace(value=self._guard_products(_unshadowed(each.value, loops))) for each in additions],
            )
            for comment, loops, additions in parts
        ]
        # Indices get their names first, so that no local name can take one.
        for _, loops, additions in parts:
            totals = (limit for each in additions for total in each.value.atoms(sp.Sum) for limit in total.limits)
            for index in sorted((limit[0] for limit in (*loops, *totals)), key=str):
                self.storage.index(index)
        scope = Scope(self.storage.names.inner(), self.storage.in_code)
        body: list[Statement] = list(head.body)
        for comment, loops, additions in parts:
            if kept := [each for each in additions if each.value != 0]:
                body += [Comment(comment), *looped(loops, kept, scope)]
        return self._finished(replace(head, body=tuple(body)))

    def _finished(self, routine: Routine) -> Routine:
        return replace(routine, prelude=needed(self.storage.prelude, list(routine.formulas())))

    @cached_property
    def _support(self) -> list[tuple[sp.Basic, Loops]]:
        """The conditions of the support, with the held values in place."""
        held = {sp.Symbol(x.name): value for x, value in self.storage.held.items()} | self.storage.held
        conditions = list_support_conditions(self.h, self.storage)
        pairs = ((substitute(condition, held), self.storage.fixed_loops(loops)) for condition, loops in conditions)
        return [(condition, loops) for condition, loops in pairs if condition is not sp.true]

    def _value(self) -> Routine:
        """On the boundary of the support h is the value of its formula, or -inf if that has none."""
        parts: list[Part] = [(f"The law of {name}", loops, [Add(_TOTAL, (), unit)]) for name, loops, unit in self.terms]
        counts: dict[Loops, list[Add]] = {}
        for condition, loops in self._support:
            counts.setdefault(loops, []).append(Add(_OUTSIDE, (), choice(~_close(condition), 1, 0)))
            if isinstance(condition, sp.Lt | sp.Gt):
                counts[loops].append(Add(_BOUNDARY, (), choice(sp.Eq(condition.lhs, condition.rhs), 1, 0)))
        parts += [("The limits of the support", loops, additions) for loops, additions in counts.items()]
        total, outside, boundary = symbols = [array.symbol for array in (_TOTAL, _OUTSIDE, _BOUNDARY)]
        start = tuple(Assign(symbol, sp.S.Zero) for symbol in symbols)
        result = RestrictToSupport(total, outside, boundary)
        return self._routine(Routine("h", "The h-loglikelihood, with its constants.", _POINT, start, result), parts)

    def _build_group_value(self) -> Routine:
        """Return the routine for each group's share of h, by which the search for the mode compares points."""
        heights, parts = Array(sp.Symbol("heights"), (self.groups,)), list[Part]()
        barriers = [("", loops, choice(_close(condition), 0, -sp.oo)) for condition, loops in self._support]
        for name, loops, value in (*self.terms, *barriers):
            if depends_on(value, *self._symbols):
                elements = (x for x in value.atoms(sp.Indexed) if name_of(x) in map(name_of, self._symbols))
                group = self._get_group(min(elements, key=str)) if self.is_grouped else sp.S.Zero
                comment = f"The law of {name}" if name else "A limit of the support"
                parts.append((comment, loops, [Add(heights, (group,), value)]))
        about = "For each group, the terms of h that hold its latents."
        return self._routine(Routine("group_h", about, _POINT, (), outputs=(heights,)), parts)

    def _guard_products(self, expr: sp.Expr) -> sp.Expr:
        """Return `expr` with 0*log(0) = 0, and with a product 0 wherever a factor from the data is 0."""
        unknowns = (*self.storage.parameters, *self._symbols)

        positive_constants = [2, sp.pi, *(x for x in self.storage.parameters if x.is_positive)]

        def guard_logarithm(node: sp.Basic) -> sp.Basic:
            logs = logarithms(node) if node.is_Mul else []
            if all(isinstance(log, sp.log) and log.args[0] in positive_constants for log in logs):
                return node
            weights = [factor for factor in node.args if factor not in logs and depends_on(factor, *unknowns)]
            return zero_product(node, *weights) if weights else node

        guarded = guard_zero_products(expr, lambda factor: not (depends_on(factor, *unknowns) or factor.func is sp.log))
        return rewrite_bottom_up(guarded, guard_logarithm)

    def _slopes(self, expr: sp.Expr, loops: Loops) -> Iterator[tuple[sp.Expr, Loops, sp.Expr]]:
        """Each latent element in an expression, with the loops that it runs in and the derivative there."""
        for x in self._symbols:
            if x.is_Indexed and any(depends_on(total, x) for total in expr.atoms(sp.Sum)):
                yield from ((element, (*loops, *inner), slope) for element, inner, slope in partials(expr, x, loops))
            else:
                elements = sorted((e for e in expr.atoms(type(x)) if name_of(e) == name_of(x)), key=str)
                yield from ((element, loops, derivative(expr, element)) for element in elements)

    def _score(self) -> Routine:
        storage = self.storage
        in_parameters = Array(sp.Symbol("in_parameters"), (sp.Integer(len(storage.parameters)),))
        in_latents = Array(sp.Symbol("in_latents"), (storage.size,))
        parts: list[Part] = []
        for name, loops, unit in self.terms:
            found = [(loops, Add(in_parameters, (sp.Integer(k),), slope)) for k, slope in self._in_parameters(unit)]
            found += [
                (at, Add(in_latents, (storage.position(x),), slope)) for x, at, slope in self._slopes(unit, loops)
            ]
            parts += _by_loops(name, found)
        about = "The gradient of h, in the parameters and in the latents."
        return self._routine(Routine("score", about, _POINT, (), outputs=(in_parameters, in_latents)), parts)

    def _in_parameters(self, expr: sp.Expr, first: int = 0) -> list[tuple[int, sp.Expr]]:
        return [(k, derivative(expr, x)) for k, x in enumerate(self.storage.parameters) if k >= first and expr.has(x)]

    def _hessian(self) -> Routine:
        storage, p = self.storage, sp.Integer(len(self.storage.parameters))
        corner = Array(sp.Symbol("parameter_block"), (p, p))
        border = Array(sp.Symbol("cross_block"), (p, storage.size))
        core = Array(sp.Symbol("latent_blocks"), (self.groups, self.members, self.members))
        parts: list[Part] = []
        for name, loops, unit in self.terms:
            found = []
            for row, slope in self._in_parameters(unit):
                for column, bend in self._in_parameters(slope, row):
                    places = dict.fromkeys([sp.Tuple(row, column), sp.Tuple(column, row)])
                    found += [(loops, Add(corner, tuple(place), bend)) for place in places]
            for x, at, slope in self._slopes(unit, loops):
                position = storage.position(x)
                found += [(at, Add(border, (sp.Integer(k), position), bend)) for k, bend in self._in_parameters(slope)]
                found += [(both, Add(core, self._place(x, y), bend)) for y, both, bend in self._slopes(slope, at)]
            parts += _by_loops(name, found)
        about = "The second derivatives of h, in three parts."
        return self._routine(Routine("hessian", about, _POINT, (), outputs=(corner, border, core)), parts)

    def _place(self, x: sp.Expr, y: sp.Expr) -> tuple[sp.Expr, ...]:
        storage = self.storage
        if not self.is_grouped:
            return sp.S.Zero, storage.position(x), storage.position(y)
        return self._get_group(x), sp.Integer(storage.rank(x)), sp.Integer(storage.rank(y))

    def _get_group(self, element: sp.Expr) -> sp.Expr:
        return self.storage.in_code(indices_of(element)[0] - self.storage.latents[0].loops[0].low)

    @cached_property
    def closed_mode(self) -> dict[sp.Expr, sp.Expr] | None:
        """Lambert's W is left to Newton's method, as its argument soon overflows."""
        try:
            found = profile(self.h, [axis for axis in self.h.unobservables if axis not in self.h.counts])
        except Unable:
            return None
        if not found.is_interior or found.maximum.kind != "global" or found.condition is not sp.true:
            return None
        point = {x: self._ready(self.h.glossary.expand(value)) for x, value in found.point.items()}
        unusable = any(
            value.has(sp.LambertW, Extremum) or depends_on(value, *self._symbols) for value in point.values()
        )
        return None if unusable or set(point) != {x for x, _ in self.storage.latents} else point

    def _mode(self) -> Routine:
        output, parts = Array(sp.Symbol("latents"), (self.storage.size,)), list[Part]()
        for x, loops in self.storage.latents:
            value = self.closed_mode[x] if self.closed_mode else self._ready(_inside(*self.h.moving_bounds[x]))
            if not depends_on(value, *self._symbols):
                parts.append((to_text(x), loops, [Add(output, (self.storage.position(x),), value)]))
        name, about = (
            ("latent_mode", "The latents that maximise h.")
            if self.closed_mode
            else ("latent_start", "Latents inside their limits.")
        )
        return self._routine(Routine(name, about, _SETTING, (), outputs=(output,)), parts)


def _by_loops(name: str, found: Sequence[tuple[Loops, Add]]) -> list[Part]:
    nests = dict.fromkeys(loops for loops, _ in found)
    return [(f"The law of {name}", nest, [each for loops, each in found if loops == nest]) for nest in nests]


def _unshadowed(expr: sp.Basic, outer: Loops) -> sp.Basic:
    """With no sum that reuses the index of a loop around it."""
    if not isinstance(expr, sp.Sum):
        return expr.func(*(_unshadowed(part, outer) for part in expr.args)) if expr.has(sp.Sum) else expr
    *inner, (index, low, high) = expr.limits
    body = sp.Sum(expr.function, *inner) if inner else expr.function
    taken = [loop.symbol for loop in outer]
    loop = Loop(fresh_index(index, expr, *taken) if index in taken else index, low, high)
    return sp.Sum(_unshadowed(substitute(body, {index: loop.symbol}), (*outer, loop)), tuple(loop))


def _close(condition: sp.Basic) -> sp.Basic:
    """Return `condition` with its boundary included, if it is a strict inequality."""
    return sp.Ge(condition.gts, condition.lts) if isinstance(condition, sp.Lt | sp.Gt) else condition


def _inside(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    if low.is_infinite:
        return sp.S.Zero if high.is_infinite else high - 1
    return low + 1 if high.is_infinite else (low + high) / 2
