"""Trials with one arm or two, and any number of looks: the chance of each way to stop."""
