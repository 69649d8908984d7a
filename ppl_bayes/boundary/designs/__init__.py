"""Designs as users state them, and the tables, results and report that they give."""
