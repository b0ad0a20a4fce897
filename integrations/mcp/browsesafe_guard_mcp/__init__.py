"""The `browsesafe-guard-mcp` command. It has no Python interface."""
