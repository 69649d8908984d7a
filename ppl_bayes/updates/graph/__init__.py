"""The exact posterior of a PyMC model, found by reading its graph."""
