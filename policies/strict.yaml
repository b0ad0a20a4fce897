# For agents that can pay, send or delete.
version: 1
thresholds:
  block: 2%
  warn: 5%
on_unscanned: block
on_illegible: block
on_blocked_record: block
allow_binary: never
second_opinion:
  may_clear: false
outbound:
  refuse_flagged: true
