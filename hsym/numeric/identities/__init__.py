"""The Bartlett identities at one parameter point, decided by numbers alone.

A decision is True, False, or None where the numbers cannot tell; there is one for each order.
"""
