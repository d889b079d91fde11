"""Four conjugate random-effect models. Writes reports/conjugate.tex and .pdf."""

from __future__ import annotations

from pages import begin, document, identities, publish, results

from hsym.language.reader import parse, rescale
from hsym.report.document import Document
from hsym.report.worksheet import Worksheet

NOTATION = parse("parameter mu, sigma2, tau2, alpha, a, b; observed y[i,j] ~ Poisson(mean=1) for i in 1..q, j in 1..m")
MODELS = (
    (
        "Normal–normal",
        "Each group’s measurements scatter about a level of its own, and the levels scatter about a common mean.",
        """parameter mu, sigma2 > 0, tau2 > 0
        latent u[i] ~ Normal(mean=0, variance=tau2) for i in 1..q
        observed y[i,j] ~ Normal(mean=mu + u[i], variance=sigma2) for i in 1..q, j in 1..m""",
        None,
    ),
    (
        "Poisson–gamma",
        "The counts of a group share a multiplier of mean one, which makes them vary more than Poisson counts do.",
        """parameter mu > 0, alpha > 0
        latent u[i] ~ Gamma(shape=alpha, rate=alpha) for i in 1..q
        observed y[i,j] ~ Poisson(mean=mu * u[i]) for i in 1..q, j in 1..m""",
        "v[i] = log(u[i])",
    ),
    (
        "Binomial–beta",
        "Each group has the same number of trials and its own chance of success.",
        """parameter a > 0, b > 0; known m
        latent u[i] ~ Beta(a=a, b=b) for i in 1..q
        observed y[i] ~ Binomial(n=m, p=u[i]) for i in 1..q""",
        "v[i] = log(u[i]/(1 - u[i]))",
    ),
    (
        "Gamma–inverse gamma",
        "Positive responses of known shape share a multiplier of mean one within each group.",
        """parameter mu > 0, alpha > 0; known nu > 0
        latent u[i] ~ InverseGamma(shape=alpha + 1, scale=alpha) for i in 1..q
        observed y[i,j] ~ Gamma(shape=nu, mean=mu * u[i]) for i in 1..q, j in 1..m""",
        "v[i] = log(u[i])",
    ),
)
OPENINGS = {
    "h": "The h-loglikelihood, with all its constants, is",
    "mode": "At fixed parameters each effect is estimated from its own group:",
    "marginal": "The effects integrate out exactly, and leave the marginal log-likelihood",
    "gap": "Maximising over the effects, instead of integrating, changes that by",
    "laplace_error": "With the first-order Laplace adjustment the difference becomes",
    "information": "The expected information is a border around a diagonal:",
    "inverse_information": "Its inverse follows from the Schur complement of that diagonal:",
}


def report() -> Document:
    sheet = Worksheet(NOTATION)
    sheet.text("""In a conjugate model the random effects can be integrated out by hand. So these are the models in
        which the h-likelihood’s shortcut, to maximise over the effects, can be set beside the exact answer. For each
        of four such models this note gives the scale on which the Bartlett identities hold, the estimate of an effect,
        the marginal likelihood, the cost of the shortcut, and the information. The number of groups and their size
        stay symbolic throughout. A scale is called canonical for a parameter when that cost is free of it.""")
    for title, opening, text, scale in MODELS:
        plain = parse(text)
        model = rescale(plain, scale) if scale else plain
        begin(sheet, title, opening, model)
        identities(sheet, plain, "the effects’ own scale")
        if scale:
            identities(sheet, model, "the stated scale, which is used from here on")
        results(sheet, OPENINGS)
    return document(sheet, "The h-likelihood of four conjugate models", NOTATION)


if __name__ == "__main__":
    publish(report(), "conjugate")
