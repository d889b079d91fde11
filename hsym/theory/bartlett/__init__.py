"""The Bartlett identities of one scalar density on one scale, for all parameter values at once.

The identity of order k says that E[f⁽ᵏ⁾/f] = 0, where f⁽ᵏ⁾/f is a polynomial in the score S and its derivatives.
The support is cut into stretches on which f is smooth and positive. Expansions at each end of each stretch say
whether every term of that polynomial is integrable. If so, the mean is the sum over the ends of ±f⁽ᵏ⁻¹⁾. This makes
exact what Theorem 2 of Meng (2009, Statistical Science 24) gives as a sufficient condition.
"""

from hsym.theory.bartlett.decision import decide
from hsym.theory.bartlett.density import Density
from hsym.theory.bartlett.explanation import Edge, defect, edges, proper_when
from hsym.theory.bartlett.findings import Finding

__all__ = ["Density", "Edge", "Finding", "decide", "defect", "edges", "proper_when"]
