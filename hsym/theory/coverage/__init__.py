"""How well a predictive region covers the future value, by the criteria of Bjørnstad (1990)."""
