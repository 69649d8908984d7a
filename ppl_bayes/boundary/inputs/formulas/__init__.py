"""From a formula and a table to a response and a design matrix, through formulaic."""
