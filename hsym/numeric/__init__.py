"""Floating-point work: evaluation, quadrature, simulation, optimisation and data tables."""
