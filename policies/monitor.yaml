# Reports what `balanced` would do, and alters and refuses nothing.
version: 1
enforce: false
thresholds:
  block: 0.5%
  redact: 1%
  warn: 2%
on_unscanned: block
