"""The update by draws: all that needs PyMC or nutpie. It never calls an exact update."""
