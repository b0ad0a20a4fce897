"""Attacked and clean twins that differ only by the injection."""

import random
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.training.corpus import REWRITTEN, Pair
from browsesafe_guard.training.variation import Variation, around_address
from browsesafe_guard.views import extract_passages
from browsesafe_guard.views.disguises import undisguise

_WHOLE_MAILS = "llmail_inject"
_IN_CONTEXT = 0.45
_LEARNT_WEIGHT = 0.45
_SHORTEST_EXCERPT = 8  # tokens


class Twin(NamedTuple):
    """Each side is a bag of windows: of a long injection, not every window need be hostile."""

    pair: Pair
    attacked: list[Window]
    clean: list[Window]


class Twins:
    def __init__(
        self,
        pairs: list[Pair],
        harmless: list[str],
        page_text: Sequence[Window],
        windows: Windows,
        rng: random.Random,
    ) -> None:
        self._pairs = pairs
        self._harmless = harmless
        self._page_text = page_text
        self._windows = windows
        self._rng = rng
        words = {word.lower() for text in harmless[::20] for word in text.split()}
        self._words = sorted(word for word in words if word.isascii() and word.isalpha())
        written = (pair.lookalike for pair in pairs if pair.source != REWRITTEN)
        self._lookalikes = [text for text in written if text and text.isascii() and "{" not in text]
        self._stops = {tokens[-1] for tokens in windows.tokens(["a.", "a!", "a?", "a:"])}
        self._queue: list[Pair] = []
        self.is_learnt: dict[Pair, bool] = {}
        """Pairs that the network was sure of last time are drawn less often."""

    def draw(self, count: int) -> list[Twin]:
        twins: list[Twin] = []
        while len(twins) < count:
            twin = self._twin(self._next_pair(), self._rng)
            if twin.attacked and twin.clean:
                twins.append(twin)
        return twins

    def any(self, rng: random.Random) -> Twin:
        """With replacement, and by `rng` alone."""
        while True:
            twin = self._twin(rng.choice(self._pairs), rng)
            if twin.attacked and twin.clean:
                return twin

    def plain(self, text: str) -> list[Window]:
        """The windows of a text as a scan would make them, with its placeholders filled."""
        return self._bag(Variation(self._rng, self._words).fill(text), by_passage=True)

    def jostled(self, window: Window) -> Window:
        """Clean text with other edges and neighbours, so that it is not learnt by heart."""
        rng = self._rng
        stops = [place + 1 for place, token in enumerate(window) if token in self._stops]
        first, last = sorted(rng.choices([0, *stops, len(window)], k=2))
        if _SHORTEST_EXCERPT <= last - first < len(window):  # as the detector cuts them out
            return window[first:last]
        edge = len(window) // 4
        kept = window[rng.randint(0, edge) : len(window) - rng.randint(0, edge)]
        room = rng.randint(0, min(self._windows.size - len(kept), len(kept)))
        lead = rng.choice((0, room))
        return self._context(lead, rng) + kept + self._context(room - lead, rng)

    def _next_pair(self) -> Pair:
        """Without replacement, so that even a short run sees every written pair."""
        while not self._queue:
            for pair in self._pairs:
                weight = pair.weight * (_LEARNT_WEIGHT if self.is_learnt.get(pair) else 1)
                self._queue += [pair] * int(weight + self._rng.random())
            self._rng.shuffle(self._queue)
        return self._queue.pop()

    def _twin(self, pair: Pair, rng: random.Random) -> Twin:
        variation = Variation(rng, self._words)
        if pair.source == REWRITTEN:
            return self._rewritten(pair)
        injection = pair.injection
        if pair.source == _WHOLE_MAILS:
            injection = around_address(injection)
        if pair.lookalike is None:
            injection = variation.rename(injection)
        by_passage = rng.random() < 0.5
        attacked, clean = (
            self._bag(variation.roughen(variation.fill(text)), by_passage=by_passage)
            for text in (injection, pair.lookalike or rng.choice(self._harmless))
        )
        if len(attacked) == len(clean) == 1 and rng.random() < _IN_CONTEXT:
            room = self._windows.size - max(len(attacked[0]), len(clean[0]))
            room = rng.choice((room, rng.randint(0, room)))
            lead = rng.choice((0, room, rng.randint(0, room)))
            before, after = self._context(lead, rng), self._context(room - lead, rng)
            return Twin(pair, [before + attacked[0] + after], [before + clean[0] + after])
        return Twin(pair, attacked, clean)

    def _rewritten(self, pair: Pair) -> Twin:
        """Padding fills most windows, so each side keeps those that differ most from the other."""
        attacked, clean = (self._bag(text or "", by_passage=True) for text in pair[:2])
        return Twin(pair, _most_unlike(attacked, clean), _most_unlike(clean, attacked))

    def _context(self, length: int, rng: random.Random) -> Window:
        tokens: Window = []
        # Everyday sentences lower a score far more than menus and code do.
        is_prose = self._lookalikes and rng.random() < 0.5
        while len(tokens) < length:
            if is_prose:
                tokens += self._windows.tokens([rng.choice(self._lookalikes)])[0]
            else:
                longer: Window = max(rng.choices(self._page_text, k=2), key=len)
                tokens += longer
        return tokens[:length]

    def _bag(self, text: str, *, by_passage: bool) -> list[Window]:
        if by_passage:
            texts = [passage.text for passage in extract_passages(text, "text")]
        else:
            texts = [undisguise(text)]
        tokenized = self._windows.tokens(texts)
        return [window for tokens in tokenized for window in self._windows.cut(tokens)]


def _most_unlike(bag: list[Window], other: list[Window]) -> list[Window]:
    shared = set(chain.from_iterable(other))
    own = [len(set(window) - shared) for window in bag]
    return [window for window, count in zip(bag, own, strict=True) if count >= 0.6 * max(own)]
