"""The full-size Guards: a language model that reads a whole text view, or a screenshot."""
