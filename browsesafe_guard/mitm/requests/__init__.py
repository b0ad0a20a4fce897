"""What a client sends: where it may go, and what it may hold."""
