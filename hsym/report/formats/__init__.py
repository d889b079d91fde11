"""LaTeX, Typst and HTML: each draws the same boxes, and keeps users' text as text."""
