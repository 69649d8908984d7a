"""One quantity's distribution, or several together, on plain arrays: no labels, no models."""
