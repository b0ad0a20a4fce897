"""Build attacked and clean twins in the BrowseSafe++ layout."""
