"""Calls that send something: navigation, API requests, typing and uploads."""
