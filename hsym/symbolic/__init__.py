"""Exact algorithms on expressions. Nothing here knows statistics beyond an expectation."""
