"""What users hold: validation, labels, Dask, results and their display."""
