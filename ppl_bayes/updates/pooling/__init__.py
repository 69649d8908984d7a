"""Groups whose parameters are normal on the link's scale, around a mean and a spread with priors."""
