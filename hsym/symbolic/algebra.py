"""The algebra that every derivation shares: normal forms, the zero test and the shortest form, all on FLINT."""

from hsym.symbolic.field import cancel, expand, factor, factors
from hsym.symbolic.identities import is_zero
from hsym.symbolic.shortening import shortest, size

__all__ = ["cancel", "expand", "factor", "factors", "is_zero", "shortest", "size"]
