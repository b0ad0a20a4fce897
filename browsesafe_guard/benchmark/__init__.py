"""Paired data in the BrowseSafe++ layout, its metrics, and timing."""
