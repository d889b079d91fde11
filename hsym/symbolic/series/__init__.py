"""Expansions at a one-sided end, in a variable x that tends to infinity: the distance to a finite end is 1/x.

The terms are those of logarithmic-exponential transseries (van der Hoeven, Transseries and Real Differential
Algebra, 2006), with exponents that may hold parameters. They are only partly ordered: a case is split when a
leading term is asked for, and not before. An oscillating factor stays in the coefficient, with its phase as a symbol.
"""
