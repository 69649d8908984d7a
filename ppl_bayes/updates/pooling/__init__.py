"""Groups whose effects are normal on the link's scale, with priors on their mean and spread."""
