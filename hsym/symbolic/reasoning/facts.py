"""What is known in one case, and the signs that follow from it.

Signs go through one ladder, from cheap to dear: intervals, linear arithmetic, factors, and the rungs of `ladder`.
Each rung returns a set of signs that holds the true one, so at the top the answer is "any sign", never a guess.
"""

from __future__ import annotations

from math import ceil, floor, inf

from hsym.errors import Unable
from hsym.symbolic.reasoning import ladder
from hsym.symbolic.reasoning.equivalents import normal_form, oriented, same_sign
from hsym.symbolic.reasoning.intervals import Interval, ball, enclose, enclose_call, enclose_monomial, numeric_signs
from hsym.symbolic.reasoning.linear import linear_range
from hsym.symbolic.terms.factoring import Factors, factorise, linear_root
from hsym.symbolic.terms.functions import substitute
from hsym.symbolic.terms.polynomials import Atom, Constant, Poly, atoms_of, is_linear, symbols_of
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, ZERO

SINGLE = (NEGATIVE, ZERO, POSITIVE)
_DEEPEST, _MOST_QUESTIONS = 6, 16


class _Effort:
    """How many more hard questions one rung may put. Each may put its own, which would go on exponentially."""

    left = _MOST_QUESTIONS


class Facts:
    """Immutable: `assume` gives new facts."""

    def __init__(self, parent: Facts | None = None) -> None:
        self.bounds: dict[Atom, Interval] = dict(parent.bounds) if parent else {}
        self.relations: dict[Poly, int] = dict(parent.relations) if parent else {}
        """In normal form: what `bounds` and `solved` cannot hold."""
        self.solved: dict[Atom, Constant] = dict(parent.solved) if parent else {}
        self._inherited: dict[Poly, int] = parent._inherited | parent._signs if parent else {}
        self._signs: dict[Poly, int] = {}
        self._intervals: dict[Atom, Interval] = {}
        self._depth, self._effort = 0, _Effort()

    @property
    def is_nested(self) -> bool:
        """Whether the present question was put by a rung, for which the dearest rungs are not worth their time."""
        return self._depth > 2

    def reduce(self, value: Constant) -> Constant:
        return substitute(value, self.solved) if self.solved else value

    def signs(self, value: Constant) -> int:
        """A set that holds every sign that the value can take."""
        if not isinstance(value, Poly):
            return POSITIVE if value > 0 else NEGATIVE if value else ZERO
        if (found := self._signs.get(value)) is None:
            found = self._inherited.get(value, ANY_SIGN)
            if found in SINGLE or self._depth > _DEEPEST:
                return found
            self._signs[value] = found  # A rung that comes back to this value learns nothing more.
            self._depth += 1
            try:
                found = self._signs[value] = found & self._derived_signs(value) or found
            finally:
                self._depth -= 1
        return found

    def _derived_signs(self, value: Poly) -> int:
        if (reduced := self.reduce(value)) is not value:
            return self.signs(reduced)
        found = ladder.signs_of_terms(value)
        if found in SINGLE:
            return found
        if not symbols_of(value):
            return numeric_signs(value) if factorise(value)[0] else ZERO
        found &= self.interval(value).signs
        if found not in SINGLE and self.relations:
            found &= self._by_relations(value)
        if found in SINGLE or is_linear(value) or (found == ANY_SIGN and ladder.takes_both_signs(self, value)):
            return found
        self._effort.left -= 1
        for rung in (Facts._by_factors, *ladder.RUNGS):
            if self._depth == 1:
                self._effort.left = _MOST_QUESTIONS
            if found in SINGLE or self._effort.left < 0:
                break
            found &= rung(self, value)
        return found

    def _by_relations(self, value: Poly) -> int:
        form, orientation = normal_form(value)
        if not isinstance(form, Poly):
            return oriented(self.signs(form), orientation)
        found = linear_range(form, self.relations, lambda m: enclose_monomial(m, self.interval_of))
        return oriented(found.signs & self.relations.get(form, ANY_SIGN), orientation)

    def _by_factors(self, value: Poly) -> int:
        sign, factors = self.open_factors(value)
        if factors == [(value, 1)]:
            return ANY_SIGN
        return ladder.signs_of_product(self.signs(sign), [(self.signs(f), exponent) for f, exponent in factors])

    def open_factors(self, value: Constant) -> tuple[int, Factors]:
        """A sign and the simplest factors whose own signs are not settled. Their product has the value's sign."""
        if isinstance(value, Poly) and is_linear(value):
            return 1, [(value, 1)]
        number, factors = factorise(value)
        sign, remaining = (number > 0) - (number < 0), []
        for factor, exponent in factors:
            signs = self.signs(factor) if factor != value else ANY_SIGN
            if signs in SINGLE:
                own, parts = (signs == POSITIVE) - (signs == NEGATIVE), Factors()
            else:
                simpler = same_sign(factor)
                own, parts = (1, Factors([(factor, 1)])) if simpler == factor else self.open_factors(simpler)
            if exponent.denominator > 1 and (own, len(parts)) not in ((1, 0), (0, 0)):
                own, parts = 1, [(factor, 1)]
            sign *= own if exponent % 2 else abs(own)
            remaining += [(part, n * exponent) for part, n in parts]
        return sign, remaining if sign else []

    def interval(self, value: Constant) -> Interval:
        return enclose(value, self.interval_of)

    def interval_of(self, atom: Atom) -> Interval:
        if atom.function == "symbol":
            return self.bounds.get(atom) or (Interval(1, inf, True) if atom.positive and atom.integer else _own(atom))
        if atom not in self._intervals:
            if atom.symbols:
                argument = atom.arguments[-1]
                inner = self.interval(argument)
                if inner.signs not in SINGLE:
                    inner = inner.meet(Interval.beside(0, self.signs(argument)))
                found = enclose_call(atom, inner).meet(Interval.beside(0, ladder.signs_of_call(self, atom)))
            else:
                found = Interval.around(ball(atom.to()))
            self._intervals[atom] = found.meet(_own(atom))
        return self._intervals[atom]

    def assume(self, value: Constant, signs: int) -> Facts | None:
        """The facts together with this one, or None if they contradict it."""
        possible = self.signs(value)
        signs &= possible
        if signs in (0, possible) or not isinstance(value, Poly):
            return self if signs else None
        form, orientation = normal_form(self.reduce(value))
        facts = Facts(self)
        facts._inherited[value] = signs
        return facts._record(form, oriented(signs, orientation)) if isinstance(form, Poly) else facts

    def _record(self, form: Poly, signs: int) -> Facts | None:
        self._inherited[form] = signs
        symbols = [atom for atom in atoms_of(form) if atom.function == "symbol"]
        roots = [(symbol, *found) for symbol in symbols if (found := linear_root(form, symbol))]
        roots = [(symbol, slope, root) for symbol, slope, root in roots if not self.signs(slope) & ZERO]
        if signs == ZERO and roots:
            return self._solve(roots[0][0], roots[0][2])
        for symbol, slope, root in roots:
            if (slope_signs := self.signs(slope)) in SINGLE:
                side = oriented(signs, 1 if slope_signs == POSITIVE else -1)
                span = self.interval_of(symbol).meet(self.interval(root).plus(Interval.beside(0, side)))
                self.bounds[symbol] = span = _whole_numbers(span) if symbol.integer else span
                if span.is_empty:
                    return None
                if span.low == span.high and not isinstance(root, Poly):
                    return self._solve(symbol, span.low)
        if signs == NEGATIVE | POSITIVE or len(roots) != 1 or isinstance(roots[0][2], Poly):
            self.relations[form] = signs & self.relations.get(form, ANY_SIGN)
        self._signs, self._intervals = {}, {}
        return self

    def _solve(self, symbol: Atom, root: Constant) -> Facts | None:
        """Put the root in place of the symbol, and assume again all that was known of it."""
        span = self.interval_of(symbol)
        if symbol.integer and not isinstance(root, Poly) and root.denominator != 1:
            return None
        again = [(form, signs) for form, signs in self.relations.items() if symbol in symbols_of(form)]
        again += [(root - span.low, POSITIVE | ZERO * span.has_low)] if span.low > -inf else []
        again += [(root - span.high, NEGATIVE | ZERO * span.has_high)] if span.high < inf else []
        facts = Facts()
        facts.bounds = {other: span for other, span in self.bounds.items() if other != symbol}
        facts.relations = {form: signs for form, signs in self.relations.items() if symbol not in symbols_of(form)}
        try:
            facts.solved = {other: substitute(v, {symbol: root}) for other, v in self.solved.items()} | {symbol: root}
            return facts.assume_all([(facts.reduce(form), signs) for form, signs in again])
        except Unable:
            return None  # A known quantity has no value at this root.

    def assume_all(self, literals: list[tuple[Constant, int]]) -> Facts | None:
        facts: Facts | None = self
        for value, signs in literals:
            facts = facts and facts.assume(value, signs)
        return facts

    def within(self, symbol: Atom, span: Interval, shallow: bool = False) -> Facts:
        """Facts in which the symbol ranges over the span, and is otherwise free. Shallow ones give only intervals."""
        facts = Facts()
        facts.bounds, facts.solved, facts._effort = self.bounds | {symbol: span}, self.solved, self._effort
        facts._depth = _DEEPEST + 1 if shallow else self._depth + 2
        facts.relations = {form: signs for form, signs in self.relations.items() if symbol not in symbols_of(form)}
        return facts


def _own(atom: Atom) -> Interval:
    if atom.positive or atom.expr is None:
        return Interval(0) if atom.positive else Interval()
    expr = atom.expr
    if expr.is_nonpositive:
        return Interval(-inf, 0, False, not expr.is_negative)
    return Interval(0, inf, True) if expr.is_nonnegative else Interval()


def _whole_numbers(span: Interval) -> Interval:
    low = span.low if span.low == -inf else ceil(span.low) if span.has_low else floor(span.low) + 1
    high = span.high if span.high == inf else floor(span.high) if span.has_high else ceil(span.high) - 1
    return Interval(low, high, low > -inf, high < inf)
