"""Plots and the report. Matplotlib and ArviZ's plots load on first use."""
