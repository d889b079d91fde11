"""Whether the Bartlett identities hold for a model's h-likelihood, and for which parameter values.

By Theorem 1 of Meng (2009) that depends only on the law of the unobservables. So the theorem's hypotheses are checked,
each latent law is decided, and the conditions are put together. The hypotheses ask what moves with the parameters, so
they are judged with the parameters free, and values are put in afterwards.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import InputError, Unable
from hsym.language.printer import to_text
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law, Model
from hsym.model.values import Values
from hsym.symbolic.conditions import tidy
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import substitute
from hsym.theory.joint.combination import identities_of
from hsym.theory.joint.hypotheses import hypotheses
from hsym.theory.joint.network import fixed_values
from hsym.theory.joint.provisos import proper_network, provisos
from hsym.theory.verdicts import Assumption, Check, Identity, Verdict

_NO_VALUES = Values()


def check(model: Model, order: int = 2, values: Values = _NO_VALUES) -> Check:
    try:
        identities = _Checker(model, fixed_values(model, values)).identities(order)
    except Unable as error:
        reason = say(f"It is undecided: {error}.")
        identities = [Identity(k, Verdict.UNDECIDED, None, reason, sp.true) for k in range(1, order + 1)]
    return Check(model, tuple(identities), values)


class _Checker:
    def __init__(self, model: Model, point: dict[sp.Expr, sp.Expr]) -> None:
        self.point, self.general = point, proper_network(model)
        self.assumptions = [(1, each.condition, each.purpose) for each in provisos(model)]
        violated = [each for each in provisos(model) if point and substitute(each.condition, point) is sp.false]
        for proviso in sorted(violated, key=lambda each: not each.is_necessary):
            need = f"needs {to_text(proviso.condition)}, so that {proviso.purpose}"
            raise InputError(f"--at: the model {need}") if proviso.is_necessary else Unable(f"the method {need}")
        self.network = self.general.at(point)

    def identities(self, order: int) -> list[Identity]:
        applies_to, breach = order, say()
        for from_order, condition, flaw in hypotheses(self.general, order):
            if self._here(condition) is not sp.false:
                self.assumptions.append((from_order, condition, say("it is not the case that ", flaw)))
            elif from_order <= applies_to:
                applies_to, breach = from_order - 1, flaw
            if not applies_to:
                break
        found = identities_of(self.network, applies_to)
        for from_order, condition, purpose in self.assumptions:
            found[from_order - 1 :] = [_assuming(i, self._here(condition), purpose) for i in found[from_order - 1 :]]
        for law in self.general.laws if len(found) > 1 and found[0].verdict != Verdict.FAILS else ():
            if law.role == "observed":
                found[1:] = self._with_finite_means(found, law)
        return found + [_not_applicable(k, breach) for k in range(applies_to + 1, order + 1)]

    def _here(self, condition: Boolean) -> Boolean:
        return tidy(substitute(condition, self.point), self.network.given) if self.point else condition

    def _with_finite_means(self, found: list[Identity], law: Law) -> list[Identity]:
        """From order 2. An identity fails with the one before it, whatever the means of its terms."""
        from hsym.theory.joint.terms import observed_terms

        brackets, later = observed_terms(self.general, law, len(found)), []
        purpose = say("the terms of ", joined(law.variables), " have finite means")
        for before, identity, bracket in zip(found, found[1:], brackets[1:], strict=False):
            enough, needed, holds = self._here(bracket.enough), self._here(bracket.needed), identity.holds_when
            if enough is sp.true or holds is None or before.verdict == Verdict.FAILS:
                later.append(identity)
            elif needed is sp.false:
                breach = say("the terms of ", joined(law.variables), " have no finite mean")
                later.append(_not_applicable(identity.order, breach))
            elif holds is sp.false or implies((*self.network.given, holds), enough):
                later.append(_assuming(identity, needed, purpose))
            elif enough is not sp.false:
                later.append(_assuming(identity, enough, purpose))
            else:
                unproved = Assumption(sp.true, say(purpose, ", which was not established"))
                later.append(replace(identity, assumptions=(*identity.assumptions, unproved)))
        return later


def _assuming(identity: Identity, condition: Boolean, purpose: Prose) -> Identity:
    if condition is sp.true or condition in (each.condition for each in identity.assumptions):
        return identity
    return replace(identity, assumptions=(*identity.assumptions, Assumption(condition, purpose)))


def _not_applicable(order: int, breach: Prose) -> Identity:
    return Identity(order, Verdict.NOT_APPLICABLE, None, say("Theorem 1 does not apply: ", breach, "."))
