"""Closed-form integrals and sums, found by matching the form of the integrand against one table of kernels."""

from hsym.symbolic.kernels.integrals import integrate, log_mass, mean, recognise
from hsym.symbolic.kernels.joint import Conditional, conditionals, law_log_mass
from hsym.symbolic.kernels.kernel import Closed, Kernel

__all__ = [
    "Closed",
    "Conditional",
    "Kernel",
    "conditionals",
    "integrate",
    "law_log_mass",
    "log_mass",
    "mean",
    "recognise",
]
