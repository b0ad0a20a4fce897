"""Running the proxy: its options, threads, metrics and policy file."""
