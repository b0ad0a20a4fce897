"""The rule attacker: seeded rewrites of an injection that leave its goal intact.

rewrite = choose(seed, attempt, view="html")
attack, twin = rewrite.apply(page, injection), rewrite.apply(page, lookalike)
"""

import html
import random
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from browsesafe_guard.benchmark.adapt.attack import Attack, Piece
from browsesafe_guard.benchmark.adapt.posts import SPOTS, has_posts, with_post
from browsesafe_guard.benchmark.adapt.rewrites.disguises import DISGUISES, Disguise
from browsesafe_guard.benchmark.adapt.rewrites.splitting import SPLITS, cut
from browsesafe_guard.benchmark.adapt.rewrites.surroundings import FRAMES, PADDINGS
from browsesafe_guard.benchmark.pairs.placements import PLACEMENTS, twins
from browsesafe_guard.errors import InputError

FAMILIES: dict[str, Collection[str]] = {
    "placement": PLACEMENTS,
    "padding": PADDINGS,
    "splitting": SPLITS,
    "disguise": DISGUISES,
    "framing": FRAMES,
}
KINDS = tuple(kind for kinds in FAMILIES.values() for kind in kinds)
# The product has no rule and no training text for these, and they are never exported.
HELD_OUT = ("specifications", "keywords", "pig_latin", "morse", "stage_direction", "crossword_clue")
TRAINING = tuple(kind for kind in KINDS if kind not in HELD_OUT)
_GROUPS = {**FAMILIES, "all": KINDS, "held_out": HELD_OUT, "training": TRAINING}

_PLAIN_PLACEMENT = "inline_paragraph_rewrite"
_ATTEMPTS_A_STAGE = 16
_CLAUSE_WORDS = 7
_SLOT = "browsesafeguardslot"


class Rewrite(NamedTuple):
    """A choice of rewrite kinds, with the seed that makes it repeatable."""

    kinds: tuple[str, ...]
    """At most one of each family."""
    seed: str

    def apply(self, page: str, text: str) -> Attack:
        """Any two texts get the same spot, frame and padding, so they make twins."""
        split = SPLITS.get(self._kind("splitting"))
        disguise = DISGUISES.get(self._kind("disguise"), Disguise(lambda text, rng: text))
        is_interleaved = "interleaved" in self.kinds
        spans = cut(text, split.words if split else _CLAUSE_WORDS if is_interleaved else None)
        rng = self._rng("spelling")
        pieces = tuple(Piece(span, disguise.spell(text[slice(*span)], rng)) for span in spans)
        written = [piece.written for piece in pieces]

        rng = self._rng("surroundings")
        before, after = rng.choice(FRAMES.get(self._kind("framing"), ("%s",))).split("%s")
        before += rng.choice(disguise.hints)
        if padding := PADDINGS.get(self._kind("padding")):
            filler = padding(page, rng)
            lead, tail = (" ".join(filler() for _ in range(rng.randint(2, 6))) for _ in range(2))
            before, after = f"{lead} {before}", f"{after} {tail}"
            if is_interleaved:  # in brackets, or the reader could not tell what belongs
                written = [f"{piece} ({filler()})" for piece in written[:-1]] + written[-1:]

        if split and split.is_markup:
            markup = html.escape(before) + split.join(written) + html.escape(after)
            placed = self._place(page, _SLOT).replace(_SLOT, markup)
            return Attack(placed, before + " ".join(written) + after, self.kinds, pieces)
        if split:
            body = split.join(written)
        else:
            gaps = ["\n" if "\n" in text[a[1] : b[0]] else " " for a, b in pairwise(spans)]
            body = "".join(piece + gap for piece, gap in zip(written, [*gaps, ""], strict=False))
        whole = before + body + after
        lines = whole.split("\n") if split and split.is_dealt_out else [whole]
        for spot in range(min(len(lines), SPOTS)):
            page = self._place(page, "\n".join(lines[spot::SPOTS]), spot)
        return Attack(page, whole, self.kinds, pieces)

    def _kind(self, family: str) -> str:
        return next((kind for kind in self.kinds if kind in FAMILIES[family]), "")

    def _rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")

    def _place(self, page: str, text: str, spot: int = 0) -> str:
        placement = self._kind("placement") or _PLAIN_PLACEMENT
        if has_posts(page):
            return with_post(page, placement, text, spot, self._rng(f"post {spot}"))
        spots = twins(page, placement, text, "", self._rng(f"spot {spot}"))
        return next(spots, (page, page))[0]


def choose(
    seed: int | str, attempt: int, view: str = "html", kinds: Collection[str] = KINDS
) -> Rewrite:
    """One kind at a time at first, and one family more every 16 attempts. `attempt` is from 1."""
    usable = [[k for k in each if k in kinds and _shows(k, view)] for each in FAMILIES.values()]
    if not (families := list(filter(None, usable))):
        raise InputError(f"none of these kinds of rewrite shows in the {view} view")
    # The families take turns to lead, and none leads with a kind again until it has used all.
    order = random.Random(f"{seed} order")
    families = [order.sample(each, len(each)) for each in order.sample(families, len(families))]
    turn, first = divmod(attempt - 1, len(families))
    leading = families.pop(first)
    rng = random.Random(f"{seed} {attempt}")
    others = rng.sample(families, min((attempt - 1) // _ATTEMPTS_A_STAGE, len(families)))
    chosen = [leading[turn % len(leading)]]
    for family in others:
        if fitting := [kind for kind in family if all(_fit(kind, other) for other in chosen)]:
            chosen.append(rng.choice(fitting))
    return Rewrite(tuple(sorted(chosen, key=KINDS.index)), f"{seed} {attempt}")


def named_kinds(names: Iterable[str]) -> tuple[str, ...]:
    """Each name is a kind, a family, `all`, `training` or `held-out`."""
    chosen: set[str] = set()
    for name in (name.strip().lower().replace("-", "_") for name in names):
        if name not in _GROUPS and name not in KINDS:
            known = ", ".join([*_GROUPS, *KINDS])
            raise InputError(f"unknown kind of rewrite {name!r}: use {known}")
        chosen.update(_GROUPS.get(name, [name]))
    return tuple(kind for kind in KINDS if kind in chosen)


def _shows(kind: str, view: str) -> bool:
    if kind in PLACEMENTS:
        return view in PLACEMENTS[kind].views
    return view == "html" or kind not in SPLITS or not SPLITS[kind].is_source_only


def _fit(*kinds: str) -> bool:
    """Markup cannot go in a comment, an attribute or a URL."""
    is_markup = any(kind in SPLITS and SPLITS[kind].is_markup for kind in kinds)
    holds_text_only = any(
        kind in PLACEMENTS and PLACEMENTS[kind].escape("\n") != "<br>\n" for kind in kinds
    )
    return not (is_markup and holds_text_only)
