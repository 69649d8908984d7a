"""The ways from a prior and a likelihood to a posterior. ``choose`` picks among the exact ones."""
