"""The ways by which messages come and go. None of them looks at what a message says."""
