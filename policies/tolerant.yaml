# For inboxes and forums, where one hostile post must not cost the page.
version: 1
thresholds:
  redact: 1%
  warn: 2%
on_unscanned: block
