"""A Poisson-normal model fitted by `hsym fit --method laplace` and by lme4's glmer, on the same simulated tables.

    python benchmarks/glmer.py [GROUPS...]

Each program runs as a user would run it, in a new process with its default settings. Its time is the processor time
of that process and its children, from start to exit, and its memory is their peak. Exits 1 if the estimates disagree.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import HSYM, run

GROUP_SIZE = 5
AGREEMENT = 1e-3
"""By default glmer's inner iteration stops early, which moves its estimates by about 4e-4."""

MODEL = """
parameter b0, b1, sd > 0
known x[i,j]
latent u[i] ~ Normal(mean=0, sd=sd) for i in 1..q
observed y[i,j] ~ Poisson(mean=exp(b0 + b1*x[i,j] + u[i])) for i in 1..q, j in 1..m
"""
GLMER = """
table <- read.csv(commandArgs(TRUE)[1])
fit <- lme4::glmer(y ~ x + (1 | i), data = table, family = poisson)
cat(sprintf("%.12g", c(lme4::fixef(fit), lme4::getME(fit, "theta"))))
"""


def simulate(groups: int, path: Path) -> None:
    generator = np.random.default_rng(groups)
    i, j = np.indices((groups, GROUP_SIZE)).reshape(2, -1)
    x = generator.normal(size=len(i))
    y = generator.poisson(np.exp(0.5 + 0.3 * x + generator.normal(scale=0.7, size=groups)[i]))
    np.savetxt(path, np.c_[i + 1, j + 1, x, y], fmt="%d,%d,%.6f,%d", header="i,j,x,y", comments="")


def compare(groups: int, table: Path) -> bool:
    simulate(groups, table)
    ours = run(HSYM, "fit", MODEL, "--data", table, "--method", "laplace", "--json")
    theirs = run("Rscript", "--vanilla", "-e", ";".join(GLMER.strip().splitlines()), table)
    estimates = np.array(list(json.loads(ours.output)["estimates"].values()))
    differences = abs(estimates - np.array(theirs.output.split(), dtype=float))
    print(
        f"{groups:>8,} {ours.seconds:8.2f} {theirs.seconds:8.2f} {theirs.seconds / ours.seconds:7.1f}"
        f" {ours.megabytes:8.0f} {theirs.megabytes:9.0f} {differences.max():11.1e}",
        flush=True,
    )
    return bool(differences.max() < AGREEMENT)


if __name__ == "__main__":
    print("  groups   hsym s  glmer s   ratio  hsym MB  glmer MB  difference")
    with tempfile.TemporaryDirectory() as folder:
        sizes = list(map(int, sys.argv[1:])) or [1_000, 10_000, 100_000]
        agreed = [compare(groups, Path(folder) / "table.csv") for groups in sizes]
    sys.exit(0 if all(agreed) else "The estimates disagree.")
