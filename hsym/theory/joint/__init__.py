"""The Bartlett identities for a whole model: layers, chains, regions, and the hypotheses of Theorem 1."""
