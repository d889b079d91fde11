"""The search for scales on which the Bartlett identities hold."""

from hsym.theory.bartlize.answer import Bartlization, Candidate, Family
from hsym.theory.bartlize.search import bartlize, first_mend

__all__ = ["Bartlization", "Candidate", "Family", "bartlize", "first_mend"]
