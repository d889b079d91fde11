"""Laws at boundary data and extreme parameters, each with a log density written in mpmath."""

from functools import cache
from typing import NamedTuple

import mpmath as mp
import numpy as np


class Case(NamedTuple):
    law: str
    log_density: object
    """A function of a, b, y and t."""
    points: list
    """Tuples (a, b, y, t)."""
    tolerance: float = 1e-6

    @property
    def text(self):
        known = "known t[i];" if "t[i]" in self.law and "event" not in self.law else ""
        return f"parameter a, b; {known} observed y[i] ~ {self.law} for i in 1..n"


def xlogy(x, y):
    return x * mp.log(y) if x else 0


def compute_normal_mass(low, high):
    return mp.ncdf(-low) - mp.ncdf(-high) if low > 0 else mp.ncdf(high) - mp.ncdf(low)


def log_normal(y, mean, sd):
    return -(((y - mean) / sd) ** 2) / 2 - mp.log(sd * mp.sqrt(2 * mp.pi))


def log_gamma(y, shape, rate):
    return shape * mp.log(rate) + (shape - 1) * mp.log(y) - rate * y - mp.loggamma(shape)


def log_poisson(y, mean):
    return xlogy(y, mean) - mean - mp.loggamma(y + 1)


def log_negative_binomial(y, mean, size):
    ways = mp.loggamma(y + size) - mp.loggamma(size) - mp.loggamma(y + 1)
    return ways + size * mp.log(size / (size + mean)) + y * mp.log(mean / (size + mean))


def log_binomial(y, n, p):
    return mp.log(mp.binomial(n, y)) + xlogy(y, p) + xlogy(n - y, 1 - p)


def log_weibull(y, shape, scale):
    return mp.log(shape / scale) + xlogy(shape - 1, y / scale) - (y / scale) ** shape


def log_sum(log_term, counts):
    return mp.log(mp.fsum(mp.exp(log_term(k)) for k in counts))


def log_logistic(y, location, scale):
    return -(y - location) / scale - 2 * mp.log1p(mp.exp(-(y - location) / scale)) - mp.log(scale)


def compute_expit(x):
    return 1 / (1 + mp.exp(-x))


def log_hypergeometric_term(y, a, b, t):
    return mp.log(mp.binomial(400, y) * mp.binomial(70, t - y)) + a * b * y


CENSORED = " censored above 10^9 with event t[i]"
CASES = {
    "normal on an interval": Case(
        "Normal(mean=a, sd=b) on (1, 5)",
        lambda a, b, y, t: log_normal(y, a, b) - mp.log(compute_normal_mass((1 - a) / b, (5 - a) / b)),
        [(-6.4, 0.1, 1.001, 0), (-100, 0.1, 1.0001, 0), (60, 0.2, 4.999, 0), (3, 1, 2, 0), (2.5, 30, 2, 0)],
    ),
    "lognormal on an interval": Case(
        "LogNormal(meanlog=a, sdlog=b) on (2, 5)",
        lambda a, b, y, t: (
            log_normal(mp.log(y), a, b) - mp.log(y * compute_normal_mass((mp.log(2) - a) / b, (mp.log(5) - a) / b))
        ),
        [(-9, 0.1, 2.001, 0), (12, 0.2, 4.99, 0)],
    ),
    "censored normal": Case(
        "Normal(mean=a, sd=b)" + CENSORED,
        lambda a, b, y, t: log_normal(y, a, b) if t else mp.log(mp.ncdf((a - y) / b)),
        [(0, 1, 3000, 0), (0, 1, 8.5, 0), (0, 1, -50, 0), (0, 2, 90, 1)],
    ),
    "exponential on an interval": Case(
        "Exponential(rate=a*b) on (2, 5)",
        lambda a, b, y, t: mp.log(a * b / (mp.exp(-2 * a * b) - mp.exp(-5 * a * b))) - a * b * y,
        [(900, 2, 2.001, 0), (0.01, 0.1, 3, 0)],
    ),
    "logistic on an interval": Case(
        "Logistic(location=a, scale=b) on (2, 5)",
        lambda a, b, y, t: (
            log_logistic(y, a, b)
            - mp.log(compute_expit((5 - a) / b) * compute_expit((a - 2) / b) * -mp.expm1(-3 / b))
        ),
        [(-90, 0.1, 2.1, 0), (90, 0.1, 4.9, 0), (3, 0.001, 3.001, 0)],
    ),
    "Weibull on an interval": Case(
        "Weibull(shape=a, scale=b) on (2, 5)",
        lambda a, b, y, t: log_weibull(y, a, b) - mp.log(mp.exp(-((2 / b) ** a)) - mp.exp(-((5 / b) ** a))),
        [(2, 0.05, 2.001, 0), (4, 1e5, 3, 0)],
    ),
    "censored Weibull": Case(
        "Weibull(shape=a, scale=b)" + CENSORED,
        lambda a, b, y, t: log_weibull(y, a, b) if t else -((y / b) ** a),
        [(50, 1e8, 1.01e8, 0), (50, 1e8, 0.99e8, 1), (0.5, 2, 0, 0)],
    ),
    "gamma on an interval": Case(
        "Gamma(shape=a, rate=b) on (2, 5)",
        lambda a, b, y, t: log_gamma(y, a, b) - mp.log(mp.gammainc(a, 2 * b, 5 * b, regularized=True)),
        [(2.5, 600, 2.001, 0), (900.5, 1, 4.99, 0), (0.3, 1, 3, 0)],
    ),
    "censored gamma": Case(
        "Gamma(shape=a, rate=b)" + CENSORED,
        lambda a, b, y, t: log_gamma(y, a, b) if t else mp.log(mp.gammainc(a, b * y, mp.inf, regularized=True)),
        [(2.5, 3, 500, 0), (0.4, 1e-7, 3e6, 0), (3.5, 1e7, 2e-7, 0), (300.5, 1, 280, 0), (2.5, 3, 500, 1)],
    ),
    "censored Laplace": Case(
        "Laplace(location=a, scale=b)" + CENSORED,
        lambda a, b, y, t: mp.log(mp.exp((a - y) / b) / 2 if y > a else 1 - mp.exp((y - a) / b) / 2),
        [(1, 2, 3000, 0), (1, 2, -1, 0)],
    ),
    "Poisson from 5": Case(
        "Poisson(mean=a*b) on 5..oo",
        lambda a, b, y, t: log_poisson(y, a * b) - mp.log(mp.gammainc(5, 0, a * b, regularized=True)),
        [(1e-3, 1, 5, 0), (3, 2, 8, 0), (900, 1, 880, 0), (1e3, 1e2, 100100, 0)],
    ),
    "Poisson from 1": Case(
        "Poisson(mean=a*b) on 1..oo",
        lambda a, b, y, t: log_poisson(y, a * b) - mp.log(-mp.expm1(-a * b)),
        [(1e-4, 1, 1, 0), (900, 1, 880, 0)],
    ),
    "negative binomial from 3": Case(
        "NegativeBinomial(mean=a, size=b) on 3..oo",
        lambda a, b, y, t: (
            log_negative_binomial(y, a, b)
            - mp.log(-mp.expm1(log_sum(lambda k: log_negative_binomial(k, a, b), range(3))))
        ),
        [(0.001, 2, 3, 0), (1e4, 0.5, 700, 0), (1e4, 3, 7000, 0)],
    ),
    "noncentral hypergeometric": Case(
        "kernel(binomial(400, y[i])*binomial(70, t[i] - y[i])*exp(a*b*y[i])) on 0..t[i]",
        lambda a, b, y, t: (
            log_hypergeometric_term(y, a, b, t)
            - log_sum(lambda k: log_hypergeometric_term(k, a, b, t), range(max(0, int(t) - 70), int(t) + 1))
        ),
        [(0.3, 1, 2, 5), (4, 1, 295, 300), (1, 1, 0, 0)],
    ),
    "kernel with no closed mass": Case(
        "kernel(exp(-(y[i] - a)^4/b - (y[i] - a)^2)) on (-oo, oo)",
        lambda a, b, y, t: (
            -((y - a) ** 4) / b - (y - a) ** 2 - mp.log(mp.sqrt(b) / 2 * mp.exp(b / 8) * mp.besselk(0.25, b / 8))
        ),
        [(0.5, 2, 1, 0), (2000, 0.01, 2000.2, 0)],
    ),
    "zero-inflated Poisson": Case(
        "density(if(y[i] == 0, expit(a), 0) + (1 - expit(a))*exp(-t[i]*exp(b))*(t[i]*exp(b))^y[i]/gamma(y[i] + 1))"
        " on 0..oo",
        lambda a, b, y, t: mp.log(
            (y == 0) * compute_expit(a) + compute_expit(-a) * mp.exp(log_poisson(y, t * mp.exp(b)))
        ),
        [(0.2, 6, 400, 1), (0.2, 8, 0, 1), (0.2, 9, 3, 1), (-1, 1, 0, 0), (50, 1, 2, 1)],
    ),
    "normal mixture": Case(
        "density((expit(b)*exp(-(y[i] - a)^2/2) + (1 - expit(b))*exp(-y[i]^2/2))/sqrt(2*pi)) on (-oo, oo)",
        lambda a, b, y, t: mp.log(compute_expit(b) * mp.npdf(y - a) + compute_expit(-b) * mp.npdf(y)),
        [(3, 0.5, 100, 0), (3, 0.5, -100, 0), (3, 0.5, 1, 0)],
    ),
    "Poisson with exposure": Case(
        "Poisson(mean=t[i]*(a + b))",
        lambda a, b, y, t: log_poisson(y, t * (a + b)),
        [(1, 2, 0, 0), (1, 2, 3, 1), (1, -1, 0, 1)],
    ),
    "Poisson with an offset": Case(
        "Poisson(mean=exp(log(t[i]) + a + b))",
        lambda a, b, y, t: log_poisson(y, t * mp.exp(a + b)),
        [(1, 2, 0, 0), (1, 2, 3, 1)],
    ),
    "binomial": Case(
        "Binomial(n=t[i], p=a*b)",
        lambda a, b, y, t: log_binomial(y, t, a * b),
        [(1, 1, 4, 4), (0, 1, 0, 4), (0.5, 1, 0, 0)],
    ),
    "Bernoulli with nested conditions": Case(
        "Bernoulli(p=if(t[i] > 0, 1, 0)*expit(a + if(if(t[i] > 1, a, b) > 0, b, -b)))",
        lambda a, b, y, t: log_binomial(y, 1, (t > 0) * compute_expit(a + (b if (a if t > 1 else b) > 0 else -b))),
        [(1, 2, 0, 0), (1, -2, 1, 1), (1, -2, 0, 2), (60, 2, 0, 1)],
    ),
    "negative binomial": Case(
        "NegativeBinomial(mean=a, size=b)",
        lambda a, b, y, t: log_negative_binomial(y, a, b),
        [(3, 1e12, 5, 0), (3, 2000, 0, 0), (3, 0.5, 5, 0)],
        1e-9,
    ),
    "Student": Case(
        "StudentT(df=a, location=b, scale=1)",
        lambda a, b, y, t: (
            mp.loggamma((a + 1) / 2) - mp.loggamma(a / 2) - mp.log(mp.pi * a) / 2
        ) - (a + 1) / 2 * mp.log1p((y - b) ** 2 / a),
        [(1e13, 0, 1.5, 0), (3, 0, 1.5, 0)],
        1e-9,
    ),
    "von Mises": Case(
        "VonMises(mean=a, concentration=b)",
        lambda a, b, y, t: b * mp.cos(y - a) - mp.log(2 * mp.pi * mp.besseli(0, b)),
        [(0, 720, 0.01, 0), (0, 1e6, 0.001, 0), (0, 2e9, 1e-5, 0), (0, 49, 0.1, 0), (0, 51, 0.1, 0), (1, 1e-3, 2, 0)],
        1e-5,
    ),
}  # fmt: skip


@cache
def compute_expected(name):
    """Return h, its gradient and its Hessian in (a, b), as one row of 7 numbers for each point of a case."""
    rows = []
    with mp.workdps(90):
        for point in CASES[name].points:
            a, b, y, t = map(mp.mpf, point)
            step = mp.mpf(10) ** -20
            offsets = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)]
            h, east, west, north, south, both, neither = (
                CASES[name].log_density(a + j * step, b + k * step, y, t) for j, k in offsets
            )
            aa, bb = (east + west - 2 * h) / step**2, (north + south - 2 * h) / step**2
            ab = ((both + neither - 2 * h) / step**2 - aa - bb) / 2
            rows.append([h, (east - west) / (2 * step), (north - south) / (2 * step), aa, ab, ab, bb])
    return np.array(rows, dtype=float)
