"""Plumbing that every layer may use. Nothing here knows of scores, policies or verdicts."""
