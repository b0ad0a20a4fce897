"""Paired data in the BrowseSafe++ layout: reading it, scoring detectors on it, and timing."""
