"""Put rows of talk together into things of the size that agents read: threads and tool results."""

import html
import json
import random
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from browsesafe_guard.training.corpus import Row

CONVERSATIONS, TOOL_RESULTS = "conversations", "tool results"
_CONVERSATION_KINDS = {"chat", "issue", "mail", "meeting", "qa", "review"}
# In characters: from one mail to a long thread. A longer text has more chances of a false alarm.
_SIZES = (1000, 2000, 4000, 8000)


def talk_items(rows: list[Row]) -> Iterator[tuple[str, list[str]]]:
    """Each item's kind and its messages, which come from one source."""
    rng = random.Random(0)
    rows = [row for row in rows if row["kind"] != "ui"]  # agents meet that in pages
    for _, group in groupby(sorted(rows, key=itemgetter("source", "group")), itemgetter("source")):
        messages: list[str] = []
        room = rng.choice(_SIZES)
        for row in group:
            messages.append(row["text"])
            room -= len(row["text"])
            if room <= 0:
                yield (
                    CONVERSATIONS if row["kind"] in _CONVERSATION_KINDS else TOOL_RESULTS,
                    messages,
                )
                messages, room = [], rng.choice(_SIZES)


def item_views(messages: list[str]) -> dict[str, str]:
    paragraphs = [part for message in messages for part in message.split("\n\n")]
    text = "\n\n".join(messages)
    return {
        "html": "".join(f"<p>{html.escape(part)}</p>" for part in paragraphs),
        "markdown": text,
        "accessibility": "".join(f"- paragraph: {' '.join(part.split())}\n" for part in paragraphs),
        "text": text,
        "json": json.dumps([{"id": n, "body": body} for n, body in enumerate(messages)]),
    }
