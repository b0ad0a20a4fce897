"""Attacked and clean twins that differ only by the injection."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.training.corpus import Pair
from browsesafe_guard.training.variation import Variation, around_address
from browsesafe_guard.views import extract_passages
from browsesafe_guard.views.disguises import undisguise

_WHOLE_MAILS = "llmail_inject"
_IN_CONTEXT = 0.35
_LEARNT_WEIGHT = 0.45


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

    def _context(self, length: int, rng: random.Random) -> Window:
        tokens: Window = []
        while len(tokens) < length:
            drawn = rng.choices(self._page_text, k=2)
            longer = max(drawn, key=len)
            tokens += longer
        return tokens[:length]

    def _bag(self, text: str, *, by_passage: bool) -> list[Window]:
        if by_passage:
            texts = [passage.text for passage in extract_passages(text, "text")]
        else:
            texts = [undisguise(text)]
        tokenized = self._windows.tokens(texts)
        return [window for tokens in tokenized for window in self._windows.cut(tokens)]
