"""Views of results: terminal, JSON, LaTeX, PDF, HTML and code."""
