"""Likelihoods. A family knows no prior; each is one module, and the verbs know none of them."""
