"""Many small numerical problems at once, one to a row.

A function here takes `rows`, which says whose problem each point belongs to, and the points. The two broadcast.
"""
