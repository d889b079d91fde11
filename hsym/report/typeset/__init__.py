"""Formulas, equations and figures laid out once, in terms that every format can draw."""
