"""Moments of expressions in a model's variables, with symbolic sizes."""

from hsym.symbolic.expectation.elements import is_open
from hsym.symbolic.expectation.layers import covariance, expectation, in_own_indices, variance

__all__ = ["covariance", "expectation", "in_own_indices", "is_open", "variance"]
