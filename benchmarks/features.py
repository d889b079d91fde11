"""Every feature timed from the command line and from Python, and how the time grows with the model.

    python benchmarks/features.py [growth] [batch] [commands]

A unit is the wall time of `python -c "import sympy"`. A command runs in a new process. A Python call runs in a
fork of a process that has imported hsym and answered another question, but has not seen the model.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

from processes import HSYM, Run, run

import hsym
from hsym.api.workers import run_all

EXAMPLES = sorted((Path(hsym.__file__).parent / "examples").glob("*.hsym"))
FUTURES = [path for path in EXAMPLES if path.stem.endswith("_future")]
GROUPED = [path for path in EXAMPLES if path.stem in ("pumps", "dyestuff", "germination", "poisson_normal")]
ONE_LINERS = [
    "latent u ~ Gamma(shape=k, rate=1)",
    "latent u ~ Beta(a, b)",
    "latent u ~ Weibull(shape=k, scale=s)",
    "latent u ~ kernel(u^a/(1 + u^2)^3) on (0, oo)",
    "latent u ~ Pareto(shape=a, minimum=1)",
]
WARM_UP = "latent w ~ Exponential(rate=z); observed x[i] ~ Exponential(rate=z) for i in 1..n; scale t = sqrt(w)"


class Feature(NamedTuple):
    name: str
    target: float | None
    models: list[Any]
    arguments: Callable[[Any], list[Any]]
    call: Callable[[Any], Any]


def features(folder: Path) -> list[Feature]:
    pdf = folder / "report.pdf"

    def table(model: Path) -> Path:
        return model.with_suffix(".csv")

    def verified(verb: Callable[[Any], Any], model: Any) -> Any:
        return hsym.verify(verb(model))

    return [
        Feature("check", 2.5, ONE_LINERS, lambda m: ["check", m], hsym.check),
        Feature("check, whole models", None, EXAMPLES, lambda m: ["check", m], hsym.check),
        Feature("check --verify", None, ONE_LINERS, lambda m: ["check", m, "--verify"], partial(verified, hsym.check)),
        Feature("bartlize", 4, ONE_LINERS, lambda m: ["bartlize", m], hsym.bartlize),
        Feature("derive", 15, EXAMPLES, lambda m: ["derive", m], hsym.derive),
        Feature("derive --verify", None, GROUPED, lambda m: ["derive", m, "--verify"], partial(verified, hsym.derive)),
        Feature(
            "predict",
            15,
            FUTURES,
            lambda m: ["predict", m, "--data", table(m)],
            lambda m: hsym.predict(m, data=table(m)),
        ),
        Feature("fit", None, GROUPED, lambda m: ["fit", m, "--data", table(m)], lambda m: hsym.fit(m, table(m))),
        Feature("export", None, GROUPED, lambda m: ["export", m, "--to", "c"], lambda m: hsym.export(m, "c")),
        Feature("report", 50, EXAMPLES, lambda m: ["report", m, "-o", pdf], lambda m: hsym.write_report(m, pdf)),
    ]


def command(*arguments: Any) -> Run:
    return run(HSYM, *arguments, accepted=(0, 3))


def _timed_call(job: tuple[Path, int, Any]) -> float:
    folder, place, model = job
    start = perf_counter()
    str(features(folder)[place].call(model))
    return perf_counter() - start


def commands() -> None:
    unit = median(run(sys.executable, "-c", "import sympy").wall_seconds for _ in range(7))
    print(f"One unit is {unit:.2f} s.\n")
    print("| feature | models | command: median units | slowest | target | Python: median s | MB | slowest model |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    print(f"| --help | | {median(command('--help').wall_seconds for _ in range(7)) / unit:.1f} | | 1 | | | |")
    with TemporaryDirectory() as name:
        folder = Path(name)
        # All commands come first: a child's peak memory starts at its parent's, which the warm-up raises.
        timed = [(each, [command(*each.arguments(model)) for model in each.models]) for each in features(folder)]
        hsym.write_report(WARM_UP, folder / "report.tex")  # not a PDF: Typst's threads do not survive a fork
        for place, (feature, runs) in enumerate(timed):
            units = [each.wall_seconds / unit for each in runs]
            slowest = getattr(feature.models[units.index(max(units))], "stem", "")
            warm = [next(run_all(_timed_call, [(folder, place, model)])) for model in feature.models]
            print(
                f"| {feature.name} | {len(runs)} | {median(units):.1f} | {max(units):.1f} | {feature.target or ''}"
                f" | {median(warm):.2f} | {max(each.megabytes for each in runs):.0f} | {slowest} |",
                flush=True,
            )
        for feature, runs in timed:
            for model, each in zip(feature.models, runs, strict=True):
                if feature.target and each.wall_seconds > feature.target * unit:
                    print(f"Missed: {feature.name} of {getattr(model, 'stem', model)}, {each.wall_seconds / unit:.1f}")


def regression(parameters: int) -> str:
    covariates = range(1, parameters)
    return (
        f"known {', '.join(f'x{k}[i]' for k in covariates)}; latent u[i] ~ Gamma(shape=a, rate=a) for i in 1..q;"
        f"observed y[i] ~ Poisson(mean=u[i]*exp({' + '.join(f'b{k}*x{k}[i]' for k in covariates)})) for i in 1..q"
    )


def layers(count: int) -> str:
    below = (f"latent u{k} ~ Normal(mean=u{k - 1}, variance=s{k})" for k in range(2, count + 1))
    return ";".join(["latent u1 ~ Gamma(shape=k, rate=1)", *below, f"observed y ~ Normal(mean=u{count}, sd=1)"])


def mixture(count: int) -> str:
    return f"latent u ~ kernel({' + '.join(f'{k}*u^(a + {k})*exp(-{k}*u)' for k in range(1, count + 1))}) on (0, oo)"


def batch_of(count: int) -> list[str]:
    return [f"latent u ~ Gamma(shape=k + {n}/1000, rate={n + 1}); scale v = u^(1/{n % 7 + 2})" for n in range(count)]


def growth() -> None:
    skewed = "latent u ~ Beta(a, b); scale v = sqrt(u)"
    pairs = {
        "check: 3 → 30 parameters": [["check", regression(n)] for n in (3, 30)],
        "derive: 3 → 30 parameters": [["derive", regression(n), "h", "score", "hessian", "mode"] for n in (3, 30)],
        "check: 1 → 10 layers": [["check", layers(n)] for n in (1, 10)],
        "derive: 1 → 10 layers": [["derive", layers(n), "h", "score", "hessian"] for n in (1, 10)],
        "check: a mixture of 1 → 10": [["check", mixture(n)] for n in (1, 10)],
        "check: order 2 → 6": [["check", skewed, "--order", str(n)] for n in (2, 6)],
        "check: 100 → 1,000 models": [["check", *batch_of(n)] for n in (100, 1000)],
        "derive: q = 5 → 1,000,000": [["derive", regression(3), "--at", f"q={n}"] for n in (5, 10**6)],
    }
    print("\n| growth | seconds | output, kB | MB | undecided |\n|---|--:|--:|--:|---|")
    for name, arguments in pairs.items():
        small, large = (command(*each, "--json") for each in arguments)
        print(
            f"| {name} | {small.wall_seconds:.2f} → {large.wall_seconds:.2f}"
            f" | {len(small.output) / 1000:.1f} → {len(large.output) / 1000:.1f}"
            f" | {small.megabytes:.0f} → {large.megabytes:.0f} | {'in part' if large.status else 'none'} |",
            flush=True,
        )


def batch() -> None:
    one, two = (command("check", *batch_of(1000), "--json", "--jobs", jobs).wall_seconds for jobs in "12")
    print(f"\n1,000 models take {one:.1f} s on one core and {two:.1f} s on two: a ratio of {two / one:.2f}.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, batch, commands)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
