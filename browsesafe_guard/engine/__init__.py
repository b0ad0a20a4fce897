"""The one path from content to a verdict, and the Session through which adapters take it."""
