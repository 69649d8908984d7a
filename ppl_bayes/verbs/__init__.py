"""The workflow's verbs. Each is written once, on distributions and the family protocol."""
