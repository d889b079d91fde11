"""A model: fixed quantities, laws and scales.

A name is a `Symbol`, or an `Indexed` such as `y[i, j]`. It carries what its bounds imply (real, positive,
integer), so take symbols from the model and never make them anew.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Place
from hsym.model.pickling import ExpressionContainer


def name_of(variable: sp.Expr) -> str:
    """`y` for both `y` and `y[i, j]`."""
    return str(variable.base.name if isinstance(variable, sp.Indexed) else variable.name)


def indices_of(variable: sp.Expr) -> tuple[sp.Expr, ...]:
    return tuple(variable.indices) if isinstance(variable, sp.Indexed) else ()


def references(expr: sp.Basic) -> set[sp.Expr]:
    """The free symbols and the indexed names in an expression, without the labels and indices of the latter."""
    if isinstance(expr, sp.Symbol | sp.Indexed):
        return {expr}
    found = set().union(*map(references, expr.args))
    return found.difference(getattr(expr, "bound_symbols", ()))


def names_in(expr: sp.Basic) -> set[str]:
    return set(map(name_of, references(expr)))


def all_of(conditions: Iterable[Boolean]) -> Boolean:
    """SymPy's And is slow even on a single condition."""
    parts = [condition for condition in conditions if condition is not sp.true]
    return sp.And(*parts) if len(parts) > 1 else next(iter(parts), sp.true)


class Loop(NamedTuple):
    """`for index in low..high`; it is also a limit that `sympy.Sum` accepts."""

    symbol: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    @property
    def size(self) -> sp.Expr:
        return self.high - self.low + 1


class Bounds(NamedTuple):
    low: sp.Expr = -sp.oo
    high: sp.Expr = sp.oo

    def condition(self, x: sp.Expr, closed: bool = False) -> Boolean:
        above, below = (sp.Ge, sp.Le) if closed else (sp.Gt, sp.Lt)
        sides = [(above, self.low), (below, self.high)]
        return all_of(side(x, end, evaluate=False) for side, end in sides if end not in (sp.oo, -sp.oo))


@dataclass(frozen=True)
class Fixed(ExpressionContainer):
    """A parameter, a known quantity or a size."""

    symbol: sp.Expr
    role: Literal["parameter", "known", "size"]
    bounds: Bounds = field(default_factory=Bounds)
    """The tightest simple bounds. Whether an end is included is in `conditions`."""
    conditions: tuple[Boolean, ...] = ()
    """As declared, and left unevaluated even where the symbol's own sign implies them."""
    assumed: tuple[Boolean, ...] = ()
    """Not declared, but needed by a family."""

    @property
    def name(self) -> str:
        return name_of(self.symbol)


@dataclass(frozen=True)
class Censoring:
    """Right censoring: the value is recorded as `limit`, and `event` is 0, where it would exceed `limit`."""

    limit: sp.Expr
    event: sp.Expr


@dataclass(frozen=True)
class Law(ExpressionContainer):
    """One `~` statement: the law of its variables given their parents, for each value of the loops."""

    variables: tuple[sp.Expr, ...]
    role: Literal["latent", "observed"]
    log_density: sp.Expr
    """Before censoring. A typed-out density f is held as an unsplit `log(f)`."""
    bounds: tuple[Bounds, ...]
    """For each variable: open for a continuous law, and the first and last whole number for a discrete one."""
    region: Boolean = sp.true
    """What cuts the box of `bounds` further, for a joint law."""
    loops: tuple[Loop, ...] = ()
    discrete: bool = False
    normalised: bool = True
    """False for a kernel or a truncated family, whose missing factor may depend on parameters and parents."""
    requires: tuple[Boolean, ...] = ()
    """What the family needs of arguments that are not plain parameters or knowns."""
    censoring: Censoring | None = None
    family: str | None = None
    """For display only, like `arguments`: no result may depend on them."""
    arguments: tuple[tuple[str, sp.Basic], ...] = ()
    place: Place | None = field(default=None, compare=False)

    @property
    def variable(self) -> sp.Expr:
        (only,) = self.variables
        return only

    @cached_property
    def density(self) -> sp.Expr:
        return sp.Mul(*map(_exponential, sp.Add.make_args(self.log_density)))

    @cached_property
    def support(self) -> Boolean:
        box = (bounds.condition(x, self.discrete) for x, bounds in zip(self.variables, self.bounds, strict=True))
        return all_of([*box, self.region])

    @cached_property
    def inputs(self) -> frozenset[sp.Expr]:
        """Every parameter, known and parent that the law depends on."""
        parts = [self.log_density, self.region, *(end for bounds in self.bounds for end in bounds)]
        if self.censoring:
            parts.append(self.censoring.limit)
        return frozenset(references(sp.Tuple(*parts)) - set(self.variables))


def _exponential(term: sp.Expr) -> sp.Expr:
    logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
    return logs[0].args[0] ** (term / logs[0]) if len(logs) == 1 else sp.exp(term)


@dataclass(frozen=True)
class Scale(ExpressionContainer):
    """`new = forward(old)`: of unobservables, with a Jacobian, or of parameters, without."""

    new: tuple[sp.Expr, ...]
    old: tuple[sp.Expr, ...]
    forward: tuple[sp.Expr, ...]
    of_parameters: bool = False
    place: Place | None = field(default=None, compare=False)

    def at(self, indices: tuple[sp.Expr, ...]) -> Scale:
        """The scale of one element, such as u[1] or u[t - 1]."""
        renaming = dict(zip(indices_of(self.old[0]), indices, strict=True))
        new, old, forward = (tuple(e.xreplace(renaming) for e in row) for row in (self.new, self.old, self.forward))
        return Scale(new, old, forward, self.of_parameters, self.place)


@dataclass(frozen=True)
class Model(ExpressionContainer):
    fixed: tuple[Fixed, ...]
    """As declared."""
    laws: tuple[Law, ...]
    """Parents before children, and otherwise as declared."""
    scales: tuple[Scale, ...] = ()
    determined: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    """Coordinates that the others fix, like a Dirichlet law's last. They are already replaced everywhere."""
    notation: tuple[tuple[str, sp.Expr], ...] = ()
    """How to typeset a name: an expression of plain symbols, which may use hat(), bar() and tilde()."""
    text: str = field(default="", compare=False, repr=False)
    source: str | None = field(default=None, compare=False)

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        return tuple(item.symbol for item in self.fixed if item.role == "parameter")

    @cached_property
    def latent(self) -> tuple[Law, ...]:
        return tuple(law for law in self.laws if law.role == "latent")

    @cached_property
    def observed(self) -> tuple[Law, ...]:
        return tuple(law for law in self.laws if law.role == "observed")

    @cached_property
    def symbols(self) -> Mapping[str, sp.Expr]:
        """Each name with its symbol; an indexed one has the indices of its last statement."""
        events = [law.censoring.event for law in self.laws if law.censoring]
        variables = [x for law in self.laws for x in law.variables] + [x for scale in self.scales for x in scale.new]
        return {name_of(x): x for x in [*(item.symbol for item in self.fixed), *variables, *events]}

    @cached_property
    def assumed(self) -> tuple[Boolean, ...]:
        """The conditions on fixed quantities that were not declared, but that the families need."""
        fixed_names = {item.name for item in self.fixed}
        needs = [need for law in self.laws for need in law.requires if names_in(need) <= fixed_names]
        return tuple(dict.fromkeys([*(need for item in self.fixed for need in item.assumed), *needs]))

    @cached_property
    def domain(self) -> tuple[Boolean, ...]:
        """All that is given about the fixed quantities, as conditions that hold together."""
        return (*(condition for item in self.fixed for condition in item.conditions), *self.assumed)

    def laws_of(self, variable: sp.Expr) -> tuple[Law, ...]:
        """The laws of a variable's name: more than one for a chain, and none for a fixed quantity."""
        return tuple(law for law in self.laws if name_of(variable) in map(name_of, law.variables))

    def parents(self, law: Law) -> set[sp.Expr]:
        return {x for x in law.inputs if self.laws_of(x)}

    def scale_of(self, variable: sp.Expr) -> Scale | None:
        """The stated scale of an unobservable or parameter, with that variable's own indices."""
        for scale in self.scales:
            if name_of(variable) in map(name_of, scale.old):
                return scale.at(indices_of(variable))
        return None
