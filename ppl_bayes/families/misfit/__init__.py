"""Discrepancies for checking a model, with their laws given the sufficient statistic."""
