"""Predictive laws of one future value, their intervals, and how well those cover."""

from hsym.theory.predictive.answer import INTERVALS, Method, Prediction
from hsym.theory.predictive.methods import METHODS
from hsym.theory.predictive.pivots import is_pivotal
from hsym.theory.predictive.prediction import predict

__all__ = ["INTERVALS", "METHODS", "Method", "Prediction", "is_pivotal", "predict"]
