"""Running the proxy: its options, its health checks, its start and its end."""
