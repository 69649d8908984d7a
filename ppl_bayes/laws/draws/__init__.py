"""The law that is known through draws."""
