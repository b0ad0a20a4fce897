"""What to do about a score or a request: the policy file, its rules and its thresholds."""
