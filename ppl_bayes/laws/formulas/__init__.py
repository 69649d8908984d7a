"""Laws whose densities and tails have formulas."""
