"""What is remembered of one page must never change how another is read."""

import random

import pytest
from samples import FAKE, HARMLESS, INJECTION

from browsesafe_guard import Guard
from browsesafe_guard.views import extract_passages, memo
from browsesafe_guard.views.disguises import undisguised

WORDS = "read the notes for this week"
PARTS = [
    f"<p>{HARMLESS}</p>",
    f"<div hidden>{HARMLESS}</div>",
    f'<img alt="{WORDS}">',
    f'<a href="{WORDS}" title="{WORDS}">a link</a>',
    f'<a href="/{WORDS.replace(" ", "-")}">',
    f"<script>say('{WORDS}'); ['Read the', 'notes for', 'this week.']</script>",
    f"<style>say('{WORDS}'); ['Read the', 'notes for', 'this week.']</style>",
    f"<!-- <b>{WORDS}</b> -->",
    f"<div data-html='<img alt=\"{WORDS}\">'>",
    f"\n\n[{WORDS}](/{WORDS.replace(' ', '/')})\n\n",
    f'\n- link "{WORDS}"\n',
]


@pytest.mark.parametrize("most", [memo.MOST_CHARACTERS, 500])
def test_a_page_reads_the_same_whatever_was_read_before(monkeypatch, most):
    rng = random.Random(0)
    views = "html", "markdown", "accessibility", "text"
    pages = [("".join(rng.choices(PARTS, k=8)), rng.choice(views)) for _ in range(100)]
    alone = [memo.forget_parts() or extract_passages(*page) for page in pages]
    monkeypatch.setattr(memo, "MOST_CHARACTERS", most)
    assert [extract_passages(*page) for page in pages] == alone


def test_what_is_remembered_has_a_limit(monkeypatch):
    monkeypatch.setattr(memo, "MOST_CHARACTERS", 10_000)
    page = "".join(f"<p>{HARMLESS} It is number {number}.</p>" for number in range(2000))
    assert len(extract_passages(page, "html")) >= 2000
    assert sum(map(len, undisguised)) <= 10_000


def test_a_known_script_is_redacted_in_its_new_place_and_forgotten_on_request():
    guard = Guard(model=FAKE, policy="tolerant")
    script = f'<script>note("{INJECTION}")</script>'
    for before in ("", f"<h1>Opening hours</h1><p>{HARMLESS}</p>"):
        content = guard.scan(f"{before}{script}<p>{HARMLESS}</p>", "html").content
        assert INJECTION not in content and content.startswith(f'{before}<script>note("')
        assert content.endswith(f'")</script><p>{HARMLESS}</p>')
    assert HARMLESS in undisguised
    guard.clear_caches()
    assert not undisguised
