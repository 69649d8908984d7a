"""All that needs PyMC, nutpie or ArviZ. It loads on first use, and never calls the exact update."""
