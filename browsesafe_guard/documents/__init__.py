"""One piece of content as read, and what can be made of it: a warned or a redacted copy."""

# Removing a passage gives its neighbours new neighbours, so the result is read again.
REDACTION_ROUNDS = 3
