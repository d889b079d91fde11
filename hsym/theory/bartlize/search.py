"""Candidates are written as statements, read back as a user's would be, and decided by the same engine as `check`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, islice

import sympy as sp

from hsym.errors import ModelError, Unable
from hsym.language.printer import to_text
from hsym.language.prose import Prose, say
from hsym.language.reader import rescale
from hsym.model.model import Bounds, Law, Model, indices_of, name_of
from hsym.model.notation import enclosed, phrase
from hsym.model.values import Values
from hsym.symbolic.conditions import tidy
from hsym.symbolic.pieces import break_points, direction
from hsym.theory.bartlett import decide
from hsym.theory.bartlize import catalogue
from hsym.theory.bartlize.answer import Bartlization, Candidate, Family
from hsym.theory.check import check
from hsym.theory.joint.network import Network, fixed_values
from hsym.theory.joint.provisos import proper_network
from hsym.theory.verdicts import Verdict

_NO_VALUES = Values()
_ROWS_FOR_SEVERAL = 3
Choice = tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]]
"""Some unobservables, and their new coordinates."""


def bartlize(model: Model, order: int = 2, values: Values = _NO_VALUES) -> Bartlization:
    from hsym.theory.bartlize.merits import ranked

    search = _Search(model, order, values)
    scales = ranked(list(search.candidates()))
    applies = any(each.identity.verdict != Verdict.NOT_APPLICABLE for each in scales)
    families = tuple(search.families()) if applies else ()
    return Bartlization(model, order, scales if applies else (), families, _why_none(model, scales, search), values)


def first_mend(model: Model, order: int, values: Values) -> Candidate | None:
    """The plainest scale on which the identities hold for all parameter values."""
    return next((each for each, _ in _Search(model, order, values).candidates() if each.always_holds), None)


def _why_none(model: Model, scales: tuple[Candidate, ...], search: _Search) -> Prose:
    if not model.latent:
        return say("There is no unobservable, so there is no scale to choose.")
    if not scales:
        return check(model, search.order, search.values).identities[-1].reason
    if scales[0].always_holds:
        return say()
    return say(
        f"None of the {len(scales)} scales tried holds for all parameter values. On the best: ",
        scales[0].identity.reason,
    )


class _Search:
    def __init__(self, model: Model, order: int, values: Values) -> None:
        self.model, self.order, self.values = model, order, values
        self.network = proper_network(replace(model, scales=()))
        # A chain's last statement stands for it.
        self.laws = list({name_of(law.variables[0]): law for law in self.network.latent}.values())

    def candidates(self) -> Iterator[tuple[Candidate, Model]]:
        if not self.laws or any(law.discrete for law in self.laws):
            return
        seen, mended = set(), False
        for choices in self._combinations():
            with suppress(ModelError, Unable):
                candidate, rescaled = self._decided(choices)
                if candidate.scale not in seen:
                    seen.add(candidate.scale)
                    mended = mended or candidate.always_holds
                    yield candidate, rescaled
        if not mended and any(map(self.network.parents, self.laws)):
            with suppress(ModelError, Unable):
                yield self._decided([self._non_centred()])

    def _combinations(self) -> Iterator[list[Choice]]:
        """With several unobservables, the best of each together, then the second best, and so on."""
        if len(self.laws) == 1:
            yield from ([choice] for choice in self._choices(self.laws[0]))
            return
        rows = [self._promising_first(law) for law in self.laws]
        latest: Sequence[Choice | None] = [None] * len(rows)
        for _ in range(_ROWS_FOR_SEVERAL):
            latest = [next(row, before) for row, before in zip(rows, latest, strict=True)]
            yield [choice for choice in latest if choice]

    def _choices(self, law: Law) -> Iterator[Choice]:
        if len(law.variables) > 1:
            yield from ((law.variables, forward) for forward in catalogue.joint_scales(self.network, law))
            return
        own_indices = len(self.model.laws_of(law.variable)) == 1
        for forward in catalogue.scalar_scales(self.network, law, self.order):
            if self.network.random(forward) == [law.variable] and (
                own_indices or forward.atoms(sp.Indexed) == {law.variable}
            ):
                with suppress(Unable):
                    if all(way for _, way in direction(forward, law.variable, law.bounds[0], self.network.around(law))):
                        yield law.variables, (forward,)

    def _promising_first(self, law: Law) -> Iterator[Choice]:
        """Those on which the law passes given its parents, and then the others."""
        later = []
        for choice in self._choices(law):
            if len(law.variables) > 1:
                passes = choice[1] != law.variables or law.region is sp.true
            else:
                passes = (
                    decide(replace(self.network.density(law), scale=choice[1][0]), self.order)[-1].holds_when is sp.true
                )
            if passes:
                yield choice
            else:
                later.append(choice)
        yield from later
        if not later and len(law.variables) == 1:
            yield law.variables, law.variables

    def _non_centred(self) -> Choice:
        """One joint scale, on which each child is standardised by its parents."""
        forward: list[sp.Expr] = []
        for law in self.laws:
            free = (
                catalogue.non_centred(self.network, law)
                if len(law.variables) == 1 and self.network.parents(law)
                else None
            )
            forward += [free] if free is not None else next(self._promising_first(law))[1]
        return tuple(x for law in self.laws for x in law.variables), tuple(forward)

    def _decided(self, choices: list[Choice]) -> tuple[Candidate, Model]:
        names = self._new_names(x for old, _ in choices for x in old)
        sides = [(tuple(map(names.get, old)), forward) for old, forward in choices]
        text = "; scale ".join(" = ".join(to_text(row if len(row) > 1 else row[0]) for row in pair) for pair in sides)
        rescaled = rescale(self.model, text)
        equations = tuple(_equation(*pair) for pair in sides)
        return Candidate(text, equations, check(rescaled, self.order, self.values).identities[-1]), rescaled

    def _new_names(self, variables: Iterable[sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        """The names of the stated scales where there are any, and otherwise v, or v1, v2, …"""
        variables, stated = list(variables), Network(self.model, ())
        fresh = self._fresh(["v", "w", "z"] if len(variables) == 1 else [], "v")
        names = {}
        for x in variables:
            new = stated.on_scale(x)[0]
            name = next(fresh) if new == x else name_of(new)
            names[x] = sp.IndexedBase(name)[indices_of(x)] if indices_of(x) else sp.Symbol(name)
        return names

    def _fresh(self, liked: list[str], stem: str) -> Iterator[str]:
        indices = {loop.symbol.name for law in self.model.laws for loop in law.loops}
        taken = {*self.model.symbols, *indices, *re.findall(r"\blet\s+(\w+)", self.model.text, re.IGNORECASE)}
        taken.update(name_of(x) for x, _ in self.model.determined)
        return (name for name in chain(liked, (f"{stem}{k}" for k in count(1))) if name not in taken)

    def families(self) -> Iterator[Family]:
        """Powers of the distance from a finite end, or from a single break point, solved for the exponent."""
        point = fixed_values(self.model, self.values)
        network, names = self.network.at(point), self._new_names(x for law in self.laws for x in law.variables)
        p = sp.Symbol(next(self._fresh(["p", "q", "r"], "p")), real=True)
        one_to_one = sp.Ne(p, 0)
        parents = {name_of(x) for law in network.latent for x in network.parents(law)}
        for law in network.latent:
            if (
                len(law.variables) > 1
                or network.parents(law)
                or name_of(law.variable) in parents
                or law.variable not in names
            ):
                continue
            with suppress(Unable):
                for forward in islice(_power_families(network, law, p), 1):
                    density = replace(network.density(law), scale=forward, given=(*network.given, one_to_one))
                    finding = decide(density, self.order)[-1]
                    if finding.undecided_when is sp.false:
                        new, when = names[law.variable], tidy(finding.holds_when & one_to_one, network.given)
                        yield Family(f"{to_text(new)} = {to_text(forward)}", _equation((new,), (forward,)), when)


def _power_families(network: Network, law: Law, p: sp.Symbol) -> Iterator[sp.Expr]:
    x, bounds = law.variable, law.bounds[0]
    if (distance := catalogue.distance_from_end(x, bounds)) is not None:
        yield distance**p
    elif bounds == Bounds():
        for when, points in break_points(law.log_density, x, bounds, network.given):
            if when is sp.true and len(points) == 1:
                yield catalogue.signed_power(x - points[0], p)


def _equation(new: tuple[sp.Expr, ...], forward: tuple[sp.Expr, ...]) -> sp.Basic:
    left, right = (enclosed(*row) if len(row) > 1 else row[0] for row in (new, forward))
    return phrase(left, " = ", right)
