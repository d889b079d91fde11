"""Text to Model, and expression to text."""
