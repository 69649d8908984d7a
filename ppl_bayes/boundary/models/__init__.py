"""Models: each holds a family and a prior."""
