"""BrowseSafe-Adapt: an attacker that rewrites and retries, against an agent in a sandbox."""
