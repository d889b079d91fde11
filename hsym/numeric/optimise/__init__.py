"""Maximising a function of a few numbers, and telling a maximum from a boundary, a ridge or a runaway."""
