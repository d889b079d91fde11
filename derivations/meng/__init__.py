"""The sections of the supplement to Meng (2009)."""
