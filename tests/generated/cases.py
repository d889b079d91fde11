"""A Spec as model text, a data table and a joint log density.

The reference searches in standardised coordinates, which are unconstrained and free of the data's units.
`Case.to_parameters` maps them to the declared parameters.
"""

import numpy as np
from scipy import special

from tests.generated.families import FAMILIES, LINKS, TRIAL_COUNT
from tests.generated.layers import LAYERS

BOUNDS_BY_KIND = {"probability": " in (0, 1)", "correlation": " in (-1, 1)", "effect": ""}
FUTURE_COVARIATE = 1.75


def format_number(value):
    return np.format_float_positional(value, trim="-")


def convert_units(values, unit, shift):
    """Return `shift + unit * values`, rounded to the decimals that a table would hold."""
    return np.array([float(f"{value:.12g}") for value in shift + unit * np.atleast_1d(values)])


class Case:
    def __init__(self, spec):
        self.spec, self.family, self.link = spec, FAMILIES[spec.family], LINKS[spec.link]
        self.layer = LAYERS[spec.layer](spec)
        self.row_count = len(self.layer.design)
        self.subscript = f"[{', '.join(self.layer.indices)}]"
        self.effect_unit = spec.y_unit if spec.link == "identity" else 1
        self.dispersion_unit = spec.y_unit if self.family.dispersion_has_units else 1
        self.columns, self.known_values = dict(self.layer.indices), {}
        rng = np.random.default_rng(spec.seed)
        self._build_covariate(rng)
        self._build_parameters()
        self._sample_response(rng)
        self.text = self._format_model()
        self.point = np.round(rng.uniform(-0.6, 0.6, len(self.kinds)), 2)
        self.point[[kind == "shape" for kind in self.kinds.values()]] += 1.3

    def _build_covariate(self, rng):
        """Set the regressor that b1 multiplies, and its text. The threshold equals one value of x."""
        spec, index = self.spec, self.layer.indices["i"]
        x = rng.choice(np.arange(-7, 8), self.row_count, replace=False) / 4
        if spec.data_kind == "constant covariate":
            x[:] = 0.5
        x = convert_units(x, spec.x_unit, spec.x_shift)
        threshold, split = np.sort(x)[(len(x) - 1) // 2], spec.group_count // 2
        name, cut = f"x{self.subscript}", format_number(threshold)
        self.covariate_text, regressor = {
            "none": ("", 0 * x),
            "linear": (f"b1*{name}", x),
            "threshold": (f"b1*if({name} > {cut}, 1, 0)", x > threshold),
            "hinge": (f"if({name} <= {cut}, 0, b1*({name} - ({cut})))", np.maximum(x - threshold, 0)),
            "index if": (f"if(i <= {split}, b1, 0)", index <= split),
            "first index": ("if(i == 1, 0, b1)", index != 1),
            "trend": ("b1*i", index),
        }[spec.covariate]
        self.regressor = regressor.astype(float)
        self.is_rank_deficient = spec.covariate != "none" and np.ptp(self.regressor) == 0
        self.regressor_mean = self.regressor.mean()
        self.regressor_width = self.regressor.std() if np.ptp(self.regressor) else spec.x_unit
        if name in self.covariate_text:
            self.columns["x"] = x
            if spec.layer == "future":
                self.known_values["x0"] = convert_units(FUTURE_COVARIATE, spec.x_unit, spec.x_shift)[0]
        self.dispersion_factor = np.where((index > split) & (spec.dispersion == "index if"), 2.0, 1.0)
        self.dispersion_text = {
            "fixed": format_number(convert_units(0.8, self.dispersion_unit, 0)[0]),
            "variance": "sqrt(d)",
            "index if": f"if(i > {split}, 2*d, d)",
        }.get(spec.dispersion, "d")

    def _build_parameters(self):
        self.kinds = {"b0": {"direct": "mean", "direct probability": "probability"}.get(self.spec.link, "effect")}
        if self.covariate_text:
            self.kinds["b1"] = "effect"
        if self.spec.dispersion not in ("none", "fixed"):
            self.kinds["d"] = "dispersion"
        self.kinds |= self.layer.parameters
        self.bounds = np.array([60.0 if kind == "effect" else 16.0 for kind in self.kinds.values()])
        dispersion_unit = self.dispersion_unit ** (2 if self.spec.dispersion == "variance" else 1)
        units = {"effect": self.effect_unit, "effect scale": self.effect_unit, "mean": self.spec.y_unit}
        self.units = {name: (units | {"dispersion": dispersion_unit}).get(kind, 1) for name, kind in self.kinds.items()}
        if "b1" in self.kinds:
            self.units["b1"] /= self.regressor_width
        self.intercept_shift = np.log(self.spec.y_unit) if self.spec.link == "log" else self.spec.y_shift

    def _sample_response(self, rng):
        """Set y, the events and the cutoff. They are drawn in unit 1, so a change of units keeps the same data."""
        spec, family = self.spec, self.family
        standardised = np.round((self.regressor - self.regressor_mean) / self.regressor_width, 6)
        eta = 0.5 * standardised + self.layer.design @ self.layer.sample_effects(rng)
        if spec.data_kind == "clusters":
            eta += (9 if family.domain == "real" else 2.5) * (rng.permutation(self.row_count) % 2)
        eta += {"count": 1.2, "positive": 0.3}.get(family.support, 0)
        link = {"direct": "log", "direct probability": "logit"}.get(spec.link, spec.link)
        dispersion = 0.6 if family.domain == "real" else 2.0
        y = np.round(family.sample(rng, LINKS[link].inverse(eta), dispersion).astype(float), 2)
        if family.support == "positive":
            y = np.maximum(y, 0.01)
        if spec.data_kind == "ties":
            y[1::2] = y[: len(y) - 1 : 2] if spec.layer == "none" else rng.choice(y[:2], len(y) // 2)
        if spec.data_kind == "constant":
            y[:] = 0 if family.is_discrete else y[0]
        if spec.data_kind == "outlier":
            outliers = {"real": y.max() + 9, "unit": 0.999, "binary": 1, "trials": TRIAL_COUNT}
            y[rng.integers(len(y))] = outliers.get(family.support, 6 * y.max() + 5)
        cutoff, self.events = 0, np.ones(len(y))
        if spec.restriction == "truncated" and family.is_discrete:
            y = np.maximum(y, 1)
        elif spec.restriction == "truncated":
            cutoff = y.min() - 0.4 if family.support == "real" else y.min() / 2
        elif spec.restriction == "censored":
            cutoff = np.round(np.quantile(y, 0.75), 2)
            self.events, y = (y < cutoff).astype(float), np.minimum(y, cutoff)
            self.columns["e"] = self.events
        self.y = self.columns["y"] = convert_units(y, spec.y_unit, spec.y_shift)
        self.cutoff = convert_units(cutoff, spec.y_unit, spec.y_shift)[0]

    def _format_distribution(self, variable, covariate_text):
        terms = ["" if self.spec.transform == "centred" else "b0", covariate_text, self.layer.term]
        argument = self.layer.factor + self.link.template.format(" + ".join(filter(None, terms)))
        return self.family.template.format(m=argument, d=self.dispersion_text, y=variable)

    def _format_model(self):
        spec, cutoff = self.spec, format_number(self.cutoff)
        lines = ["parameter " + ", ".join(name + BOUNDS_BY_KIND.get(kind, " > 0") for name, kind in self.kinds.items())]
        if "x" in self.columns:
            lines.append("known " + ", ".join([f"x{self.subscript}", *self.known_values]))
        restriction = {
            "none": "",
            "truncated": " on 1..oo" if self.family.is_discrete else f" on ({cutoff}, oo)",
            "censored": f" censored above {cutoff} with event e{self.subscript}",
        }[spec.restriction]
        response = f"y{self.subscript}"
        distribution = self._format_distribution(response, self.covariate_text)
        lines += [*self.layer.statements, f"observed {response} ~ {distribution}{restriction} {self.layer.loops}"]
        if spec.layer == "future":
            lines.append("latent z ~ " + self._format_distribution("z", "b1*x0" if self.known_values else ""))
        if spec.dispersion == "log scale":
            lines.append("scale logd = log(d)")
        return "\n".join(filter(None, lines))

    def build_table(self, row_order=slice(None)):
        return {name: column[row_order].tolist() for name, column in self.columns.items()}

    def to_parameters(self, points):
        """Return the declared parameters, each of shape (batch, 1, 1), for rows of standardised coordinates."""
        functions = {"effect": np.positive, "probability": special.expit, "correlation": lambda t: np.tanh(t / 2)}
        theta = {
            name: self.units[name] * functions.get(kind, np.exp)(column)[:, None, None]
            for (name, kind), column in zip(self.kinds.items(), np.atleast_2d(points).T, strict=True)
        }
        theta["b0"] = theta["b0"] + self.intercept_shift - theta.get("b1", 0) * self.regressor_mean
        return theta

    def to_coordinates(self, parameters):
        """Invert `to_parameters` for one mapping of floats. A parameter at an end of its range gives ±inf."""
        functions = {"effect": np.positive, "probability": special.logit, "correlation": lambda r: 2 * np.arctanh(r)}
        intercept = parameters["b0"] - self.intercept_shift + parameters.get("b1", 0) * self.regressor_mean
        values = {**parameters, "b0": intercept}
        return np.array(
            [functions.get(kind, np.log)(values[name] / self.units[name]) for name, kind in self.kinds.items()]
        )

    def compute_arguments(self, theta, effects, regressor, dispersion_factor):
        """Return the linked argument and the dispersion of the family."""
        dispersion = theta.get("d", 0.8 * self.dispersion_unit)
        if self.spec.dispersion == "variance":
            dispersion = np.sqrt(dispersion)
        return self.link.inverse(theta["b0"] + theta.get("b1", 0) * regressor + effects), dispersion * dispersion_factor

    def compute_row_densities(self, theta, effects):
        """Return log f(y | effects) with shape (batch, rows, nodes)."""
        arguments = self.compute_arguments(theta, effects, self.regressor[:, None], self.dispersion_factor[:, None])
        log_density = self.family.log_density(self.y[:, None], *arguments)
        if self.spec.restriction == "none":
            return log_density
        log_survival = self.family.log_survival(self.cutoff, *arguments)
        if self.spec.restriction == "censored":
            return np.where(self.events[:, None] == 1, log_density, log_survival)
        # Below -1e8 the difference of the two logarithms has too few correct digits.
        return np.where(log_survival > -1e8, log_density - log_survival, np.nan)

    def compute_h(self, theta, latents):
        """Return h for rows of `latents`, which are on their stated scale."""
        stated, transform = np.atleast_2d(latents)[:, :, None], self.layer.transform
        w = transform.to_effect(stated, theta)
        rows = self.compute_row_densities(theta, self.layer.compute_effects(theta, w))
        log_jacobian = -np.log(transform.derivative(stated, theta)).sum(axis=(1, 2))
        return rows.sum(axis=(1, 2)) + self.layer.compute_log_prior(theta, w) + log_jacobian
