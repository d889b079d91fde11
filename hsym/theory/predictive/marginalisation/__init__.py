"""The density of t = g(u) given the data, by (18)–(21) of Leonard, Tsui and Hsu (1990).

u holds the unknown parameters and the unobservables, on their stated scales. The prior is flat on those scales, so
log p(u | y) is h. It is expanded to second order about u_t, its maximiser subject to g(u) = t.
"""

from hsym.theory.predictive.marginalisation.approximation import Approximation, approximate

__all__ = ["Approximation", "approximate"]
