# Removes what is flagged, also outside a record, and blocks only what it cannot edit.
version: 1
thresholds:
  redact: 1%
  warn: 2%
on_unscanned: block
