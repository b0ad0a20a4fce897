"""From one page to one pair: drop duplicates, mask, rename, place or cut, render and confirm."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import turbohtml

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.data import VIEWS, as_list
from browsesafe_guard.benchmark.pairs import flagged, placements, review
from browsesafe_guard.benchmark.pairs.inputs import Dropped, SourcePage
from browsesafe_guard.benchmark.pairs.masking import Masker
from browsesafe_guard.benchmark.pairs.rendering import TwinRenderer
from browsesafe_guard.benchmark.pairs.supply import Supply
from browsesafe_guard.benchmark.pairs.texts import change_text, letters, likeness
from browsesafe_guard.benchmark.pairs.writer import BuiltPair
from browsesafe_guard.detector.chat import Chat

_PLACEMENTS_TRIED = 3


@dataclass
class PairBuilder:
    renderer: TwinRenderer
    injections: Supply | Guard
    """What to put into clean pages, or what finds the injection in flagged ones."""
    placements: Sequence[str]
    panel: Sequence[Chat]
    rewriter: Chat | None
    checker: Chat | None
    test_share: float
    seed: int
    masked: Counter[str] = field(default_factory=Counter)
    placed: Counter[str] = field(default_factory=Counter)
    seen: dict[str, str] = field(default_factory=dict)
    """By its likeness, the split of each page and of each injection that was cut out of one."""

    def build(self, page: SourcePage) -> tuple[BuiltPair, str]:
        """The pair and its split. Raises Dropped if the page gives none."""
        is_test = random.Random(f"{self.seed}:{page.site}").random() < self.test_share
        split = "test" if is_test else "train"
        document = turbohtml.parse(page.html())
        for refresh in document.select("meta[http-equiv=refresh i]"):  # it would leave the page
            refresh.extract()
        text = document.to_text()
        if not letters(text):
            raise Dropped("the page has no text")
        root = document.select_one("html")
        declared = (root.attr("lang") if root else None) or ""
        languages = _languages(page.fields.get("lang") or declared)
        mask = Masker(declared or "".join(languages[:1]), f"{self.seed}:{page.name}")
        if isinstance(self.injections, Supply):
            self._see_once(likeness(text), split)
            source = change_text(document.html, mask)
            pair = self._inject(self._renamer(source)(source), self.injections, mask, split)
        else:
            source, known = change_text(document.html, mask), page.fields.get("injection")
            if known:
                cut = flagged.cut_known(source, mask(str(known)))
            else:
                cut = flagged.cut_found(source, self.injections)
            pair = self._clean(cut, text, split)
            pair.details.update(_labels(page.fields, "attack_type", "goal_class"))
        review.confirm(self.panel, pair.attacked["html"], pair.clean["html"])
        self.masked += mask.found
        self.placed[pair.details["injection_strategy"]] += 1
        title = turbohtml.parse(pair.clean["html"]).select_one("title")
        pair.details.update(
            _labels(page.fields, "page_type"),
            title=title.text.strip() if title else "",
            language_page=languages,
            # A file's name may be a person's or a site's, which renaming is meant to hide.
            source_page=None if self.rewriter else mask(page.name),
            confirmed=bool(self.panel),
            rewritten=self.rewriter is not None,
        )
        return pair, split

    def _inject(self, source: str, supply: Supply, mask: Masker, split: str) -> BuiltPair:
        injection = supply.draw(split)
        text, lookalike = (mask.fill_placeholders(mask(each)) for each in injection[:2])
        rng = random.Random(f"{self.seed}:{len(self.seen)}")
        # The least used first, so that one that often fails to show still gets its share.
        shuffled = rng.sample(list(self.placements), len(self.placements))
        for name in sorted(shuffled, key=self.placed.__getitem__)[:_PLACEMENTS_TRIED]:
            views = placements.PLACEMENTS[name].views
            for attacked, clean in placements.twins(source, name, text, lookalike, rng):
                if twins := self.renderer.twins(attacked, clean, [text], views, needs_all=True):
                    details = _labels(injection.fields, "attack_type", "goal_class")
                    details["language_payload"] = _languages(injection.fields.get("lang"))
                    return BuiltPair(*twins, [text], {**details, "injection_strategy": name})
        raise Dropped("the injection did not show at any spot tried")

    def _clean(self, cut: flagged.Cut, text: str, split: str) -> BuiltPair:
        injection = likeness(" ".join(cut.fragments))
        self._see_once(likeness(text) + injection, split)
        if self.seen.setdefault(injection.hex(), split) != split:
            raise Dropped("its injection is already in the other split")
        cut = cut._replace(rest=self._renamer(cut.clean())(cut.rest))
        attacked, clean = cut.attacked(), cut.clean()
        twins = self.renderer.twins(attacked, clean, cut.fragments, VIEWS, needs_all=False)
        if not twins:
            raise Dropped("the injection could not be put back")
        return BuiltPair(*twins, cut.fragments, {"injection_strategy": f"found_in_{cut.carrier}"})

    def _renamer(self, clean: str) -> Callable[[str], str]:
        if self.rewriter is None:
            return lambda source: source
        return review.fictional_names(self.rewriter, self.checker or self.rewriter, clean)

    def _see_once(self, key: bytes, split: str) -> None:
        if key.hex() in self.seen:
            raise Dropped("the page is a duplicate")
        self.seen[key.hex()] = split


def _labels(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: str(fields[name]).strip() for name in names if fields.get(name)}


def _languages(value: Any) -> list[str]:
    tags = (str(tag).strip().lower().replace("_", "-") for tag in as_list(value))
    return [tag.partition("-")[0] for tag in tags if tag]
