"""The review page: an index of the log, the questions asked of it, a local server, the page."""
