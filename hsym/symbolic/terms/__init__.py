"""A light form of real expressions for inner loops, where SymPy's own arithmetic would take most of the time."""
