"""Deal injections to the splits, so that none is in both."""

import random
from collections import Counter, defaultdict

from browsesafe_guard.benchmark.pairs.inputs import Injection
from browsesafe_guard.benchmark.pairs.texts import letters, likeness
from browsesafe_guard.errors import InputError


class Supply:
    """Each injection of a split is used once before any is used again."""

    def __init__(self, injections: list[Injection], test_share: float, seed: int) -> None:
        distinct: dict[bytes, Injection] = {}
        for injection in injections:
            if letters(injection.text):
                distinct.setdefault(likeness(injection.text), injection)
        self.dropped = len(injections) - len(distinct)
        by_group: dict[object, list[Injection]] = defaultdict(list)
        for key, injection in distinct.items():
            by_group[str(injection.fields.get("group") or key.hex())].append(injection)
        needed = 2 if 0 < test_share < 1 else 1
        if len(by_group) < needed:
            raise InputError(f"needs at least {needed} distinct injection(s), or groups of them")
        rng = random.Random(seed)
        groups = rng.sample(list(by_group.values()), len(by_group))
        cut = round(test_share * len(groups))
        if needed == 2:
            cut = min(max(cut, 1), len(groups) - 1)
        self._decks: dict[str, list[Injection]] = {}
        self.drawn: Counter[str] = Counter()
        for split, dealt in (("test", groups[:cut]), ("train", groups[cut:])):
            deck = [injection for group in dealt for injection in group]
            self._decks[split] = rng.sample(deck, len(deck))

    def draw(self, split: str) -> Injection:
        deck = self._decks[split]
        self.drawn[split] += 1
        return deck[(self.drawn[split] - 1) % len(deck)]
