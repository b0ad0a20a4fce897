"""The audit log and the labels that staff give its passages: their formats, writers and readers."""
