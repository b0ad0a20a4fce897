"""For browser-use 0.13, whose agent chooses actions from a summary of the page."""
