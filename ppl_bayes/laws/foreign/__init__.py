"""SciPy's and PreliZ's distributions, verified, as laws."""
