"""Calls, properties and events that hand page content to the program."""
