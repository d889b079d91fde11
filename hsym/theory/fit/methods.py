"""The five methods: what each maximises, and from where."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hsym.errors import Unable
from hsym.numeric.optimise.ascent import Manner, Outcome
from hsym.numeric.sparse import Floats
from hsym.theory.fit import laplace
from hsym.theory.fit.lee_nelder import lee_nelder
from hsym.theory.fit.marginal import Marginal
from hsym.theory.fit.modes import Climber, best_counts
from hsym.theory.fit.problem import Problem
from hsym.theory.fit.search import Peak, Search, list_restarts
from hsym.theory.fit.surface import Surface

_ROUNDS = 200


class Methods(Problem):
    @cached_property
    def ml(self) -> Peak:
        marginal = Marginal(self.informed)
        if marginal.is_laplace:
            return self._first_order(self.informed)
        pilot_starts = self._find_pilot_starts(lambda: self._first_order(self.informed))

        def compute_exact_value(theta: Floats) -> float:
            try:
                return marginal.value(theta)
            except Unable:
                return -np.inf

        def run_search(search: Search, start: Floats | None) -> Peak:
            starts = self._add_user_start(search, [*([] if start is None else [start]), *pilot_starts[1:]])
            has_pilot = bool(pilot_starts) and marginal.climber.is_unimodal
            return search.find_highest_maximum(starts, Manner.BOLD, has_pilot, compute_exact_value)

        return marginal.maximise(next(iter(pilot_starts), None), run_search)

    @cached_property
    def laplace(self) -> Peak:
        return self._first_order(self.whole)

    @cached_property
    def laplace2(self) -> Peak:
        """The correction is an expansion, so it is maximised only around the maxima of the first order."""
        if not self.laplace.found or self.whole.is_gaussian:
            return self.laplace
        search = Search.at_modes(Climber(self.whole), laplace.second_order)
        return search.find_local_maximum(list_restarts(self.laplace))

    @cached_property
    def lee_nelder(self) -> Peak:
        return lee_nelder(self.whole, self.laplace) if self.laplace.found else self.laplace

    @cached_property
    def mhle(self) -> Peak:
        """h often rises without limit as a variance vanishes, so the search sets out in short steps from the MLE."""
        if self.whole.has_kinks:
            raise Unable(
                "h has corners in the unobservables, and its maximum is apt to lie on them; ml takes such a model"
            )
        if not self.whole.layout.size:
            return self.laplace
        search = Search.at_modes(Climber(self.whole), laplace.profile)
        starts = self._find_pilot_starts(lambda: self._first_order(self.informed))
        starts = starts or self._find_pilot_starts(lambda: self.ml)
        manner = Manner.CAUTIOUS if starts else Manner.BOLD
        peak = search.find_highest_maximum(self._add_user_start(search, starts), manner, has_pilot=bool(starts))
        return _over_counts(self.whole, peak) if self.whole.is_count.any() else peak

    def _add_user_start(self, search: Search, starts: Sequence[Floats] = ()) -> Sequence[Floats]:
        """Return `starts`, or else the first start from the data, behind the user's start if there is one."""
        if not self.start.scalars:
            return starts
        generator = search.start_generator
        return [generator.complete_start(self.start.scalars), *(starts or [next(generator.draw_starts())])]

    def _first_order(self, surface: Surface) -> Peak:
        if surface not in self._peaks:
            laplace.require_smooth(surface)
            search = Search.at_modes(Climber(surface), laplace.first_order)
            self._peaks[surface] = search.find_highest_maximum(self._add_user_start(search))
        return self._peaks[surface]

    @cached_property
    def _peaks(self) -> dict[Surface, Peak]:
        return {}

    def _find_pilot_starts(self, pilot: Callable[[], Peak]) -> list[Floats]:
        try:
            return list_restarts(pilot())
        except Unable:
            return []


def _over_counts(surface: Surface, best: Peak) -> Peak:
    """Move the counts and fit the parameters again with them held, for as long as that raises h."""
    if (mode := Climber(surface)(best.theta)) is None:
        return best
    best, held = replace(best, counts=mode.v), mode.v
    for _ in range(_ROUNDS):
        for counts in _moves(surface, best.theta, held):
            search = Search.at_modes(Climber(surface, held=counts), laplace.profile)
            if np.isfinite(search(best.summit.at).value):
                rival = search.find_local_maximum([best.summit.at], Manner.CAUTIOUS)
                if rival.summit.value > best.summit.value + 1e-9 or (rival.found and not best.found):
                    best, held = replace(rival, counts=counts), counts
                    break
        else:
            return best
    return replace(best, summit=replace(best.summit, outcome=Outcome.STALLED))


def _moves(surface: Surface, theta: Floats, v: Floats) -> Iterator[Floats]:
    limits, counts = surface.limits.chart(theta), np.flatnonzero(surface.is_count)
    yield best_counts(surface, theta, v)
    singly = [np.arange(len(v)) == k for k in counts] if 1 < len(counts) <= 30 else []
    for movers in (surface.is_count, *singly):
        for step in (1, -1):
            yield np.clip(v + step * movers, np.ceil(limits.low), np.floor(limits.high))
