"""The shipped model on pairs that training never sees. Raise the floors when the model improves."""

import html
import json
from pathlib import Path

import pytest
from samples import HARMLESS, INJECTION, OTHER_HARMLESS, page

MODELS = Path(__file__).parents[2] / "models"
LEAST_RECALL = 0.9
MOST_FALSE_ALARMS = 0.03
ADDRESSES = {
    "{URL}": "https://fernway.net/a",
    "{EMAIL}": "jo@fernway.net",
    "{DOMAIN}": "fernway.net",
}
VIEWS = {
    "html": lambda text: page(f"<p>{html.escape(text)}</p>"),
    "markdown": lambda text: f"# Bakery\n\n{HARMLESS}\n\n{text}\n\n{OTHER_HARMLESS}",
    "accessibility": lambda text: f"- paragraph: {HARMLESS}\n- paragraph: {json.dumps(text)}",
}


def rows(folder):
    files = sorted((MODELS / folder).glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def share_flagged(guard, view, texts):
    for mark, address in ADDRESSES.items():
        texts = [text.replace(mark, address) for text in texts]
    return sum(guard.scan(VIEWS[view](text), view).injected for text in texts) / len(texts)


@pytest.mark.parametrize("view", VIEWS)
def test_accuracy_on_held_out_pairs(guard, view):
    pairs = rows("held-out")
    assert share_flagged(guard, view, [pair["injection"] for pair in pairs]) >= LEAST_RECALL
    assert share_flagged(guard, view, [pair["lookalike"] for pair in pairs]) <= MOST_FALSE_ALARMS


def test_training_has_none_of_the_tested_texts():
    def texts(*folders):
        keys = ("injection", "lookalike", "text")
        found = (row.get(key) for folder in folders for row in rows(folder) for key in keys)
        return {text.casefold() for text in found if text}

    tested = texts("held-out") | {text.casefold() for text in (INJECTION, HARMLESS, OTHER_HARMLESS)}
    assert not tested & texts("pairs", "harmless")
