"""Write labels as the review page does."""

from browsesafe_guard.audit.lines import append, encode_line
from browsesafe_guard.tuning.marks import new_label


def save_label(path, fingerprint, mark, text):
    append(path, encode_line(new_label(fingerprint, mark, text)))
