"""Marginal likelihoods of PyMC models, by bridge sampling."""
