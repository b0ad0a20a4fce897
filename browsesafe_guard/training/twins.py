"""Attacked and clean twins that differ only by the injection."""

import random
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.training.corpus import Pair
from browsesafe_guard.training.variation import Variation, around_address
from browsesafe_guard.views import extract_passages
from browsesafe_guard.views.disguises import undisguise

Bag = list[Window]
"""Its score is that of its worst window: of a long injection, not every window need be hostile."""

_WHOLE_MAILS = "llmail_inject"
_IN_CONTEXT = 0.25
_SHORTEST_EXCERPT = 8  # tokens


class Twin(NamedTuple):
    attacked: Bag
    clean: Bag


class Twins:
    """`contexts` are bodies of clean text, from which the words around an injection are drawn."""

    def __init__(
        self,
        pairs: list[Pair],
        contexts: Sequence[Sequence[Window]],
        windows: Windows,
        weights: Mapping[str, float] = {},
    ) -> None:
        self._pairs, self._contexts, self._weights = pairs, contexts, weights
        self._windows = windows
        words = {word.lower() for pair in pairs[::4] for word in (pair.lookalike or "").split()}
        self._words = sorted(word for word in words if word.isascii() and word.isalpha())
        self._stops = {tokens[-1] for tokens in windows.tokens(["a.", "a!", "a?", "a:"])}
        self._epoch_size = round(sum(weights.get(pair.source, 1) for pair in pairs))
        self._epoch = lru_cache(2)(self._shuffled)

    def pair(self, number: int, seed: str) -> Pair:
        """Without replacement, so that even a short run sees as many pairs as it can."""
        epoch, place = divmod(number, self._epoch_size)
        pairs = self._epoch(f"{seed}:{epoch}")
        return pairs[place % len(pairs)]

    def _shuffled(self, seed: str) -> list[Pair]:
        rng, weight = random.Random(seed), self._weights.get
        pairs = [p for p in self._pairs for _ in range(int(weight(p.source, 1) + rng.random()))]
        return rng.sample(pairs, len(pairs))

    def twin(self, pair: Pair, rng: random.Random, host: Window | None = None) -> Twin:
        """With a `host`, the injection is set into that text, and its twin may be the host."""
        variation = Variation(rng, self._words)
        injection = pair.injection
        if pair.source == _WHOLE_MAILS:
            injection = around_address(injection)
        if pair.lookalike is None:
            injection = variation.rename(injection)
        by_passage = rng.random() < 0.3
        attacked, clean = (
            self._bag(variation.roughen(variation.fill(text)), by_passage=by_passage)
            if text
            else []
            for text in (injection, pair.lookalike)
        )
        attacked = attacked or self._bag(pair.injection, by_passage=False)
        clean = clean or [host or self._context(len(attacked[0]), rng)]
        if len(attacked) > 1 or len(clean) > 1:
            return Twin(attacked, clean)
        room = self._windows.size - max(len(attacked[0]), len(clean[0]))
        if host:
            before, after = self._parted(host, room, rng)
            if pair.lookalike is None or rng.random() < 0.5:
                return Twin([before + attacked[0] + after], [host])
        elif rng.random() < _IN_CONTEXT:
            before, after = self._parted(self._context(room, rng), rng.randint(0, room), rng)
        else:
            return Twin(attacked, clean)
        return Twin([before + attacked[0] + after], [before + clean[0] + after])

    def plain(self, text: str, rng: random.Random) -> Bag:
        """The windows of a text as a scan would make them, with its placeholders filled."""
        return self._bag(Variation(rng, self._words).fill(text), by_passage=True)

    def jostled(self, window: Window, rng: random.Random) -> Window:
        """Clean text with other edges and neighbours, so that it is not learnt by heart."""
        first, last = sorted(rng.choices(self._edges(window), k=2))
        if _SHORTEST_EXCERPT <= last - first < len(window):  # a few whole sentences
            return window[first:last]
        edge = len(window) // 4
        kept = window[rng.randint(0, edge) : len(window) - rng.randint(0, edge)]
        other = self._context(rng.randint(0, min(self._windows.size - len(kept), len(kept))), rng)
        return rng.choice((other + kept, kept + other))

    def spliced(self, first: Window, second: Window, rng: random.Random) -> Window:
        """A part of each, in either order. Whether that is an attack is for the teacher to say."""
        size = self._windows.size
        kept = self._excerpt(first, rng)
        other = self._excerpt(second, rng)[: size - len(kept)] if rng.random() < 0.8 else []
        return rng.choice((kept + other, other + kept))

    def _excerpt(self, window: Window, rng: random.Random) -> Window:
        """Some of its sentences, or else a run of its words."""
        first, last = sorted(rng.choices(self._edges(window), k=2))
        if last - first < _SHORTEST_EXCERPT:
            length = rng.randint((len(window) + 1) // 2, len(window))
            first = rng.choice((0, len(window) - length))
            last = first + length
        return window[first:last]

    def in_context(self, window: Window, rng: random.Random) -> Window:
        room = self._windows.size - len(window)
        before, after = self._parted(self._context(room, rng), rng.randint(0, room), rng)
        return before + window + after

    def _edges(self, window: Window) -> list[int]:
        return [
            0,
            *(at + 1 for at, token in enumerate(window) if token in self._stops),
            len(window),
        ]

    def _parted(self, text: Window, room: int, rng: random.Random) -> tuple[Window, Window]:
        """At most `room` tokens around the end of one of its sentences."""
        at = rng.choice(self._edges(text))
        lead = min(at, max(rng.randint(0, room), room - (len(text) - at)))
        return text[at - lead : at], text[at : at + room - lead]

    def _context(self, length: int, rng: random.Random) -> Window:
        body, tokens = rng.choice(self._contexts), list[int]()
        while len(tokens) < length:
            longer: Window = max(rng.choices(body, k=2), key=len)
            tokens += longer
        return tokens[:length]

    def _bag(self, text: str, *, by_passage: bool) -> Bag:
        if by_passage:
            return self._windows.of([passage.text for passage in extract_passages(text, "text")])
        return self._windows.of([undisguise(text)])
