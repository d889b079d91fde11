"""Signs of light constants under given facts, case splits, and the conditions that they leave."""
