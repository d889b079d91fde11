"""A data table, from a file or from Python, bound to a model's names."""

from hsym.numeric.tables.binding import bind_data, read_data

__all__ = ["bind_data", "read_data"]
