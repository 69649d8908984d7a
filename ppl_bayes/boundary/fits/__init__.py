"""A model with data. A fit hands its prior and posterior to the verbs."""
