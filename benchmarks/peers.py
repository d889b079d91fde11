"""`check` side by side with SymPy and Maxima, at order 2.

    python benchmarks/peers.py [KEY.jsonl]

The peers get the recipe of Meng (2009) at its most favourable: a warm process, each probe's numbers put in, and only
the limits of f and f′ at both ends to find. An identity passes where these are finite and equal. hsym gets the
model's text, and answers for all parameter values at once.
Each takes the cases in turn, in a process of its own, and keeps whatever it has cached.
Times are CPU times, read as Linux gives them.
"""

from __future__ import annotations

import json
import select
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import TimeoutError
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean
from time import monotonic, process_time
from typing import Any, NamedTuple

import sympy as sp
from pebble import ProcessPool

from hsym.language.printer import TextPrinter
from hsym.language.reader import parse
from hsym.model.functions import Link, spell_out
from hsym.theory.check import check
from hsym.theory.validate import validate

CORPUS = Path(__file__).parents[1] / "tests" / "keys" / "corpus.jsonl"
PATIENCE = 10
"""Seconds for a peer on one case."""
WARM_UP = {
    "model": "parameter z > 0; latent w ~ kernel(w^z*exp(-w^3)/(3 + w)) on (0, oo); scale x = w^(2/5)",
    "probes": [{"at": {"z": "7/4"}}],
}

Case = dict[str, Any]
Verdicts = list[tuple[bool | None, bool | None]]
"""For each probe, whether the two identities hold."""


class Run(NamedTuple):
    verdicts: Verdicts
    seconds: float

    def outcome(self, case: Case) -> str:
        expected = [probe["holds"][order] for probe in case["probes"] for order in "12"]
        found = [holds for pair in self.verdicts for holds in pair]
        if any(holds is not None and holds != right for holds, right in zip(found, expected, strict=False)):
            return "wrong"
        return "right" if found == expected else "unanswered"


def points(case: Case) -> Iterator[dict[sp.Expr, sp.Expr]]:
    symbols = parse(case["model"]).symbols
    return ({symbols[name]: sp.Rational(value) for name, value in probe["at"].items()} for probe in case["probes"])


def run_hsym(case: Case) -> Run:
    start = process_time()
    model = parse(case["model"])
    validate(model)
    identities = check(model, order=2).identities
    seconds = process_time() - start

    def holds(identity: Any, point: dict[sp.Expr, sp.Expr]) -> bool | None:
        if identity.holds_when is None or identity.undecided_when.subs(point):
            return None
        return bool(identity.holds_when.subs(point))

    return Run([(holds(identities[0], point), holds(identities[1], point)) for point in points(case)], seconds)


def problems(case: Case) -> list[sp.Tuple]:
    """For each probe: the variable, its density, the scale and the two ends."""
    model = parse(case["model"])
    (law,) = model.latent
    scale = model.scale_of(law.variable)
    problem = sp.Tuple(law.variable, law.density, scale.forward[0] if scale else law.variable, *law.bounds[0])
    return [spell_out(problem, (Link,)).subs(point) for point in points(case)]


def by_the_recipe(first: bool | None, second: bool | None) -> tuple[bool | None, bool | None]:
    """From whether the limits of f agree, and whether those of f′ do."""
    return first, False if second is False else first and second


def limits_agree(expr: sp.Expr, u: sp.Symbol, low: sp.Expr, high: sp.Expr) -> bool | None:
    limits = sp.Tuple(sp.limit(expr, u, low, "+"), sp.limit(expr, u, high, "-"))
    if limits.has(sp.Limit, sp.nan):
        return None
    return not limits.has(sp.oo, -sp.oo, sp.zoo, sp.AccumBounds) and bool(abs(sp.N(limits[0] - limits[1])) < 1e-12)


def run_sympy(case: Case) -> Run:
    posed, verdicts = problems(case), []
    start = process_time()
    for u, density, scale, low, high in posed:
        f = density / scale.diff(u)
        verdicts.append(by_the_recipe(*(limits_agree(g, u, low, high) for g in (f, f.diff(u) / scale.diff(u)))))
    return Run(verdicts, process_time() - start)


class SymPy:
    """In a worker, which is replaced when it runs out of time."""

    def __init__(self) -> None:
        self.pool = ProcessPool(1, initializer=run_sympy, initargs=(WARM_UP,))

    def __call__(self, case: Case) -> Run:
        try:
            return self.pool.schedule(run_sympy, (case,), timeout=PATIENCE).result()
        except (TimeoutError, NotImplementedError, RecursionError, TypeError, ValueError, sp.PoleError):
            return Run([], PATIENCE)

    def close(self) -> None:
        self.pool.stop()
        self.pool.join()


class MaximaPrinter(TextPrinter):
    NAMES = (("besseli", "bessel_i"), ("besselk", "bessel_k"), ("sign", "signum"), ("erfinv", "inverse_erf"))

    def _print_Function(self, expr: sp.Function) -> str:
        name, _, rest = super()._print_Function(expr).partition("(")
        return f"{dict(self.NAMES).get(name, name)}({rest}"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        branches = (f"if {self._print(condition)} then {self._print(value)}" for value, condition in expr.args[:-1])
        return f"({' else '.join([*branches, self._print(expr.args[-1].expr)])})"

    def _print_Symbol(self, _: sp.Symbol) -> str:
        return "u"

    def _print_Pi(self, _: sp.Expr) -> str:
        return "%pi"

    def _print_Infinity(self, _: sp.Expr) -> str:
        return "inf"

    def _print_NegativeInfinity(self, _: sp.Expr) -> str:
        return "minf"


class Maxima:
    """One process, which is replaced when it runs out of time or asks a question."""

    RECIPE = """display2d: false$ linel: 100000$
        agree(g, low, high) := block([v: errcatch([limit(g, u, low, plus), limit(g, u, high, minus)])],
            if v = [] or not freeof(und, nounify(limit), v) then 2
            elseif freeof(inf, minf, infinity, ind, v) and is(cabs(float(v[1][1] - v[1][2])) < 1e-12) = true then 1
            else 0)$
        recipe(density, scale, low, high) := block([f: density/diff(scale, u)],
            [agree(f, low, high), agree(diff(f, u)/diff(scale, u), low, high)])$
    """

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process: Any = subprocess.Popen(["maxima", "--very-quiet"], **pipes)
        self.process.stdin.write(self.RECIPE.encode())
        self._ask(WARM_UP)

    def _cpu_time(self) -> float:
        """Maxima's own clock ticks only every 10 ms."""
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def _ask(self, case: Case) -> Run | None:
        calls = [f"recipe({', '.join(map(MaximaPrinter().doprint, problem[1:]))})" for problem in problems(case)]
        start, deadline = self._cpu_time(), monotonic() + PATIENCE
        self.process.stdin.write(f'print("answer", errcatch({"[" + ", ".join(calls) + "]"}))$\n'.encode())
        while select.select([self.process.stdout], [], [], max(0, deadline - monotonic()))[0]:
            line = self.process.stdout.readline().decode().strip()
            if line.startswith("answer"):
                seconds, (rows, *_) = self._cpu_time() - start, [*json.loads(line.removeprefix("answer")), []]
                return Run([by_the_recipe(*((False, True, None)[code] for code in row)) for row in rows], seconds)
            if line.endswith("?") or self.process.poll() is not None:
                break
        return None

    def __call__(self, case: Case) -> Run:
        if (run := self._ask(case)) is None:
            self.close()
            self._start()
        return run or Run([], PATIENCE)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def report(cases: list[Case], runs: dict[str, list[Run]]) -> None:
    print(f"{'':8}{'right':>7}{'wrong':>7}{'unanswered':>12}{'ms a case':>11}{'hsym is faster by':>19}")
    outcomes = {name: [run.outcome(case) for run, case in zip(row, cases, strict=True)] for name, row in runs.items()}
    for name, row in runs.items():
        both = [i for i in range(len(cases)) if outcomes[name][i] == outcomes["hsym"][i] == "right"]
        time, own = (geometric_mean(each[i].seconds for i in both) for each in (row, runs["hsym"]))
        counts = Counter(outcomes[name])
        tallies = f"{counts['right']:7}{counts['wrong']:7}{counts['unanswered']:12}"
        print(f"{name:8}{tallies}{1000 * time:11.1f}{time / own:18.1f}×")
    print("Times are geometric means over the cases that both the row and hsym get right.")


def main(key: Path = CORPUS) -> None:
    cases = [json.loads(line) for line in key.read_text(encoding="utf-8").splitlines()]
    with closing(SymPy()) as sympy, closing(Maxima()) as maxima:
        run_hsym(WARM_UP)
        solvers: dict[str, Callable[[Case], Run]] = {"hsym": run_hsym, "SymPy": sympy, "Maxima": maxima}
        runs = {name: list(map(solve, cases)) for name, solve in solvers.items()}
    report(cases, runs)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
