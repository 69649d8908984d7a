"""Questions put to priors, posteriors and predictives, whatever their family or their update."""
