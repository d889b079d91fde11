"""The random choices that define a case: its model, its kind of data, its units and the checks to run."""

import random
from dataclasses import dataclass

from tests.generated.families import FAMILIES, LINKS_BY_DOMAIN


@dataclass(frozen=True)
class Spec:
    seed: int
    layer: str
    family: str
    link: str
    group_count: int
    group_size: int = 1
    is_ragged: bool = False
    is_quadratic: bool = False
    effect: str = ""
    transform: str = "none"
    covariate: str = "none"
    dispersion: str = "none"
    restriction: str = "none"
    data_kind: str = "ordinary"
    x_unit: float = 1
    x_shift: float = 0
    y_unit: float = 1
    y_shift: float = 0
    checks: tuple[str, ...] = ()


LAYER_WEIGHTS = {"none": 30, "effect": 32, "nested": 5, "chain": 9, "labels": 11, "future": 13}
COVARIATE_WEIGHTS = {"none": 8, "linear": 6, "threshold": 2, "hinge": 2, "index if": 2, "first index": 1, "trend": 1}
DATA_WEIGHTS = {
    "ordinary": 55,
    "clusters": 13,
    "outlier": 12,
    "ties": 10,
    "two rows": 5,
    "constant": 4,
    "constant covariate": 1,
}
# A predictive law with no closed form costs seconds, since `predict` also simulates its coverage.
FUTURE_FAMILY_WEIGHTS = {
    **dict.fromkeys(("normal", "exponential", "poisson", "binomial"), 12),
    **dict.fromkeys(("lognormal", "rayleigh", "typed kernel", "bernoulli"), 6),
    **dict.fromkeys(("logistic", "gumbel", "weibull", "gamma", "inverse gaussian", "student"), 1),
}
CLOSED_MARGINALS = {
    ("normal", "normal", "none"),
    ("normal", "autoregression", "none"),
    ("normal", "random walk", "none"),
    ("poisson", "gamma", "none"),
}


def choose_weighted(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def choose_family(rng, layer):
    if layer == "future":
        return choose_weighted(rng, FUTURE_FAMILY_WEIGHTS)
    weights = dict.fromkeys(FAMILIES, 1) | {"normal": 4, "poisson": 4, "binomial": 2, "exponential": 2}
    if layer in ("none", "effect"):
        weights |= {"cauchy": 3, "student": 2}
    if layer in ("nested", "chain"):
        weights |= {"normal": 14, "poisson": 8, "cauchy": 0}
    if layer != "none":
        weights |= {"laplace": 0, "bernoulli": 0.3}
    return choose_weighted(rng, weights)


def choose_layer_options(rng, layer, link):
    """Return the Spec fields for the sizes and the unobservables of `layer`."""
    if layer == "effect":
        if link == "log" and rng.random() < 0.5:
            effect = choose_weighted(rng, {"gamma": 4, "lognormal": 1, "inverse gamma": 1})
            transform = choose_weighted(rng, {"log": 4, "declared": 2, "sqrt": 1, "reciprocal": 1})
        else:
            effect = choose_weighted(rng, {"normal": 7, "logistic": 1, "student": 1})
            transform = choose_weighted(rng, {"none": 5, "centred": 3, "standardised": 1, "divided": 1, "sinh": 1})
        group_size = rng.choice((2, 2, 3))
        sizes = {"group_count": rng.randint(3, 4), "group_size": group_size, "is_ragged": rng.random() < 0.25}
        is_quadratic = effect == "normal" and transform == "none" and rng.random() < 0.35
        return sizes | {"effect": effect, "transform": transform, "is_quadratic": is_quadratic}
    if layer == "nested":
        return {"group_count": rng.randint(2, 3), "effect": "normal"}
    if layer == "chain":
        return {"group_count": rng.randint(5, 6), "effect": rng.choice(("autoregression", "random walk"))}
    if layer == "labels":
        return {"group_count": rng.randint(7, 9), "effect": rng.choice(("mixture", "mixture with if", "markov"))}
    return {"group_count": rng.randint(5, 8)}


def choose_units(rng, options):
    """Return the Spec fields that shift or rescale the covariate and the response."""
    family, units = FAMILIES[options["family"]], {}
    if options["covariate"] in ("linear", "threshold", "hinge") and rng.random() < 0.45:
        units["x_unit"], units["x_shift"] = rng.choice(((1e-6, 0), (1e-3, 0), (1e3, 0), (1e7, 0), (1, 2000), (10, 300)))
    is_scale_family = family.support in ("real", "positive") and options["link"] != "softplus"
    is_nonlinear = options.get("transform") == "sinh" or options.get("is_quadratic")
    if is_scale_family and not is_nonlinear and rng.random() < 0.35:
        units["y_unit"] = rng.choice((1e-8, 1e-3, 1, 1e3, 1e6))
        if family.support == "real":
            units["y_shift"] = units["y_unit"] * rng.choice((0, 0, 100, -2000, 10000))
    return units


def choose_checks(rng, options):
    """Return the names of the checks to run, a subset that bounds the mean cost of a case."""
    layer, family = options["layer"], FAMILIES[options["family"]]
    if layer == "future":
        methods = ("plug-in", "profile", "posterior")
        if FUTURE_FAMILY_WEIGHTS[options["family"]] == 1:
            return (rng.choice(methods[:2]),)
        return tuple(rng.sample(methods, 2))
    probabilities = {"h": 0.8, "score": 0.5, "hessian": 0.35, "export": 0.5, "marginal": 0.6, "fit": 0.65, "mle": 0.15}
    if layer != "none":
        probabilities |= {"mode": 0.5, "profile": 0.35}
    if layer in ("effect", "nested", "chain"):
        probabilities["aphl"] = 0.35
    if layer == "none" and options["restriction"] == "none" and family.is_smooth:
        probabilities["information"] = 0.25
    needs_quadrature = layer in ("effect", "nested", "chain") and (
        (options["family"], options["effect"], options["restriction"]) not in CLOSED_MARGINALS
    )
    if needs_quadrature or options.get("is_quadratic") or layer == "labels" or not family.is_smooth:
        probabilities |= {"hessian": 0.2, "marginal": 0.55, "fit": 0.14, "mle": 0.01}
    checks = [name for name, probability in probabilities.items() if rng.random() < probability] or ["h"]
    if "fit" in checks and rng.random() < 0.4:
        invariances = ["row order"]
        if any(options.get(name, 1) != 1 for name in ("x_unit", "y_unit")) or options.get("x_shift"):
            invariances += ["units"] * 4
        if options.get("transform") in ("centred", "standardised"):
            invariances += ["centring"] * 4
        checks.append(rng.choice(invariances))
    return tuple(checks)


def draw_spec(seed):
    """Return the Spec of `seed`."""
    rng = random.Random(seed)
    layer = choose_weighted(rng, LAYER_WEIGHTS)
    name = choose_family(rng, layer)
    family = FAMILIES[name]
    link = rng.choice(LINKS_BY_DOMAIN[family.domain])
    covariate = choose_weighted(rng, COVARIATE_WEIGHTS)
    if layer == "future":
        covariate = "linear" if name == "normal" and rng.random() < 0.3 else "none"
    elif layer in ("nested", "chain", "labels") and rng.random() < 0.4:
        covariate = "none"
    if covariate == "none" and rng.random() < {"none": 0.5, "future": 0.9}.get(layer, 0):
        link = {"real": link, "positive": "direct", "probability": "direct probability"}[family.domain]
    options = {"layer": layer, "family": name, "link": link, "covariate": covariate, "restriction": "none"}
    options |= choose_layer_options(rng, layer, link)
    if family.has_dispersion:
        weights = {"free": 6, "log scale": 1, "variance": 1, "fixed": 2, "index if": 1}
        if layer == "future":
            weights["index if"] = 0
        if layer in ("chain", "nested", "labels"):
            weights["fixed"] = 8
        options["dispersion"] = choose_weighted(rng, weights)
    if family.log_survival and rng.random() < {"none": 0.5, "future": 0}.get(layer, 0.15):
        options["restriction"] = (
            "truncated" if family.is_discrete else rng.choice(("truncated", "censored", "censored"))
        )
    options["data_kind"] = choose_weighted(rng, DATA_WEIGHTS)
    if options["data_kind"] == "two rows":
        options["group_count"] = 2
    options |= choose_units(rng, options)
    return Spec(seed=seed, checks=choose_checks(rng, options), **options)
