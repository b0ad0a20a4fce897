"""The layer that needs no detection: where an agent may go, and what it may take there."""
