"""Laws of one quantity, or of a few together. They know nothing of models or data."""
