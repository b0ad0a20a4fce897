"""The review page: a summary of a log, a local server, and the page itself."""
