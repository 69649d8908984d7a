"""Results: frozen values whose numbers are floats for one data set and arrays for a batch."""
