"""Write labels as the review page does."""

import datetime

from browsesafe_guard.audit.labels import Label
from browsesafe_guard.audit.lines import append, encode_line


def save_label(path, fingerprint, mark, text):
    now = datetime.datetime.now(datetime.UTC)
    label = Label(version=1, time=now, fingerprint=fingerprint, label=mark, text=text)
    append(path, encode_line(label))
