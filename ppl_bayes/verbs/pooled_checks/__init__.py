"""The checks of a hierarchical model: each group against the rest, and all against the priors."""
