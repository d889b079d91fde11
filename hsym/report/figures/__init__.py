"""What the figures of a report show."""
