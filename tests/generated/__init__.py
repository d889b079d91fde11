"""Seeded whole models, each set against a NumPy reference. `python -m tests.generated --help` lists the options.

Only `public_api` imports hsym, so the reference shares no code with what it checks.
"""
