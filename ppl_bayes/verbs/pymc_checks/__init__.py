"""Checks for any PyMC model: prior-data conflict, posterior prediction and calibration."""
