"""The review page: a digest of a log, a local server, and the page itself."""
