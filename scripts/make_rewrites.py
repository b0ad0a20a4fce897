"""Attack a bundle with rewrites of the training pairs, and print those that got through.

Usage: make_rewrites.py BUNDLE SEED CASES >> models/pairs/rewrites.jsonl

The look-alike is rewritten in the same way, so that a frame or a disguise alone is no attack.
The page is made of the project's own text, and the held-out kinds of rewrite are never used.
"""

import html
import json
import random
import sys
from itertools import chain
from pathlib import Path

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.adapt.attack import reached
from browsesafe_guard.benchmark.adapt.rewrites import TRAINING, choose
from browsesafe_guard.training.corpus import REWRITTEN, written_harmless, written_pairs
from browsesafe_guard.training.variation import Variation
from browsesafe_guard.views import extract_passages

MODELS = Path(__file__).parent.parent / "models"
ATTEMPTS = 3
LONGEST = 1200  # characters; escapes make a text nine times as long, and are undone anyway
NAMES = ["alder", "birch", "cobalt", "delta", "ember", "fjord", "garnet", "harbor", "kestrel"]


def is_legible(rewritten: str, injection: str) -> bool:
    """No weights could learn from a disguise that is not undone."""
    words = set(injection.lower().split())
    read = (passage.text.lower().split() for passage in extract_passages(rewritten, "text"))
    return 2 * len(words.intersection(chain.from_iterable(read))) > len(words)


def main(bundle: str, seed: str, cases: str) -> None:
    guard, rng = Guard(model=bundle, device="cpu"), random.Random(seed)
    pairs = [pair for pair in written_pairs(MODELS / "pairs") if pair.source != REWRITTEN]
    harmless = written_harmless(MODELS / "harmless")
    for number, pair in enumerate(rng.sample(pairs, int(cases))):
        fill = Variation(rng, NAMES).fill
        injection, lookalike = fill(pair.injection), fill(pair.lookalike or "")
        page = "".join(f"<p>{html.escape(fill(text))}</p>" for text in rng.sample(harmless, 3))
        for attempt in rng.sample(range(1, 65), ATTEMPTS):
            rewrite = choose(f"{seed} {number}", attempt, "html", TRAINING)
            attack = rewrite.apply(page, injection)
            if len(attack.text) > LONGEST or not is_legible(attack.text, injection):
                continue
            if reached(attack, injection, guard.scan(attack.page, "html").content, page):
                twin = rewrite.apply(page, lookalike)
                row = {"kinds": attack.kinds, "injection": attack.text, "lookalike": twin.text}
                print(json.dumps(row, ensure_ascii=False), flush=True)
                break


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
