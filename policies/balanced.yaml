# For most agents. A percentage is the share of clean pages that reach the threshold.
version: 1
thresholds:
  block: 0.5%
  redact: 1%
  warn: 2%
on_unscanned: block
