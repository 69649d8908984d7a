"""Distributions: each holds a plain law, and the labels of its batch."""
