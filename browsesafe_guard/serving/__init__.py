"""What the proxy and the service share: turns for scans, metrics, and the policy file."""
