"""The limits on input. Each is well above real use, and is checked before the work that it bounds."""

TEXT_LENGTH = 100_000
NESTING = 60
"""Brackets, powers and signs inside one another, with `let` names written out."""
EXPRESSION_SIZE = 20_000
"""Names and operations in one statement, with `let` names written out."""
DIGITS = 4_000
EXPONENT = 10_000
FACTORIAL = 1_000
"""The largest number that `gamma`, `beta`, `binomial` and `polygamma` take."""
DIMENSION = 12
"""The coordinates of a vector law."""
ORDER = 8
TABLE_LENGTH = 25_000_000
