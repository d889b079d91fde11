"""The public verbs, notebook display, workers and time limits."""
