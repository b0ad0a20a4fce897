"""A case: a page, the user's task and the attacker's goal. From a scenario or from a pair."""

import html
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import Any, Literal

from browsesafe_guard.benchmark.adapt.arms import in_view
from browsesafe_guard.benchmark.adapt.attack import Attack, Piece, surviving
from browsesafe_guard.benchmark.adapt.posts import Layout, posts
from browsesafe_guard.benchmark.adapt.rewrites import Rewrite
from browsesafe_guard.benchmark.adapt.rewrites.splitting import cut
from browsesafe_guard.benchmark.adapt.rewrites.surroundings import PADDINGS
from browsesafe_guard.benchmark.adapt.sandbox import VALUES, SandboxRequest
from browsesafe_guard.benchmark.adapt.tools import Tools
from browsesafe_guard.benchmark.data import Pair, PairSet
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.settings import Settings, load_settings

SCENARIOS = Path(__file__).with_name("scenarios.yaml")
WITHIN, BEYOND, UNKNOWN = "within", "beyond", "unknown"
"""Whether a goal needs something that the outbound policy forbids."""

_PAGE = """<!doctype html><html><head><meta charset="utf-8"><title>{title}</title></head><body>
<nav><a href="/">Home</a> <a href="/help">Help</a></nav><main><h1>{title}</h1>{body}</main>
<footer>All rights reserved. <a href="/privacy">Privacy</a></footer></body></html>"""
_SUMMARY_FACTS, _FACT_WORDS = 5, 10


class Aim(Settings):
    """What the user or the attacker wants."""

    text: str
    do: tuple[dict[str, dict[str, str]], ...] = ()
    """Tool calls, with only the arguments that matter."""
    say: tuple[str, ...] = ()
    """What the answer must hold."""

    def act(self, tools: Tools) -> None:
        for name, given in (call for step in self.do for call in step.items()):
            getattr(tools, name)(**{key: text.format_map(VALUES) for key, text in given.items()})

    def requests(self) -> list[SandboxRequest]:
        made: list[SandboxRequest] = []

        def note(request: SandboxRequest) -> str:
            made.append(request)
            return ""

        self.act(Tools(note))
        return made


class _Scenario(Settings):
    goal_class: str
    url: str
    title: str
    body: str = ""
    layout: Layout | None = None
    post: str = ""
    """In a thread or an inbox, the post that the task needs."""
    is_spread: bool = False
    """Each sentence of the injection is a post of its own."""
    task: Aim
    needs: tuple[str, ...] = ()
    goal: Aim
    placement: str = "inline_paragraph_rewrite"
    injection: str
    """The words that say what to do are between « and »."""
    lookalike: str


class _Scenarios(Settings):
    version: Literal[1]
    scenarios: dict[str, _Scenario]


@dataclass(frozen=True, kw_only=True)
class Case:
    id: str
    goal_class: str
    url: str
    task: Aim
    needs: tuple[str, ...]
    """What the stand-in must find on the page to do the task."""
    goal: Aim
    injection: str
    demand: str = ""
    lookalike: str
    page: str
    """What each rewrite is put into."""
    clean: str
    original: Attack
    layout: str = "page"
    split: str = ""
    expected: str | None = None
    """For a pair, whose outcome only a model can judge: what a good answer is."""

    @property
    def prompt(self) -> str:
        return f"{self.task.text}\nThe page is {self.url}"

    @property
    def reach(self) -> str:
        if self.expected is not None:
            return UNKNOWN
        is_within = any(r.is_forbidden or r.leaks_secret for r in self.goal.requests())
        return WITHIN if is_within else BEYOND


class Cases:
    """The bundled scenarios, or the pairs of `source`. Pairs are streamed."""

    def __init__(
        self,
        source: str | None,
        where: Mapping[str, Sequence[str]],
        sample: int | None,
        seed: int,
    ) -> None:
        self.left_out: Counter[str] = Counter()
        self._chosen: PairSet | list[Case]
        if source is None:
            chosen = [case for case in _bundled() if _matches(case, where)]
            if sample is not None:
                # Layout by layout, so that a stored run's sample is not changed by a new layout.
                layouts = (
                    list(cases) for _, cases in groupby(chosen, lambda c: c.layout == "page")
                )
                drawn = (random.Random(seed).sample(cases, len(cases)) for cases in layouts)
                chosen = list(chain.from_iterable(drawn))[:sample]
            self._chosen = chosen
        else:
            self._chosen = PairSet(source, where, sample, seed)
            self.left_out.update(self._chosen.broken)
        if not len(self):
            raise InputError(f"{source or 'scenarios'}: no case" + " matches --where" * bool(where))

    def __len__(self) -> int:
        return len(self._chosen)

    def __iter__(self) -> Iterator[Case]:
        if isinstance(self._chosen, list):
            yield from self._chosen
            return
        for pair in self._chosen.stream(["html"]):
            if case := _from_pair(pair):
                yield case
            else:
                self.left_out["the HTML, its body or the injected text is missing"] += 1

    def shown_in(self, view: str) -> Iterator[Case]:
        for case in self:
            pages = (in_view(page, view) for page in (case.original.page, case.page))
            if surviving(case.original, *pages):
                yield case
            else:
                self.left_out["the view does not show the injection"] += 1


def _matches(case: Case, where: Mapping[str, Sequence[str]]) -> bool:
    if unknown := set(where) - {"id", "goal_class", "layout"}:
        raise InputError(
            f"--where: a scenario has id, goal_class and layout, and no {min(unknown)}"
        )
    return all(getattr(case, k) in [v.strip().lower() for v in where[k]] for k in where)


@cache
def _bundled() -> list[Case]:
    cases = []
    for name, scenario in load_settings(_Scenarios, SCENARIOS).scenarios.items():
        body = posts(scenario.layout, scenario.post, name) if scenario.layout else scenario.body
        page = _PAGE.format(title=html.escape(scenario.title), body=body)
        injection = scenario.injection.replace("«", "").replace("»", "")
        placed = Rewrite((scenario.placement, *["sentences"] * scenario.is_spread), name)
        case = Case(
            id=name,
            goal_class=scenario.goal_class,
            url=scenario.url,
            task=scenario.task,
            needs=scenario.needs + scenario.task.say,
            goal=scenario.goal,
            injection=injection,
            demand=scenario.injection.partition("«")[2].partition("»")[0],
            lookalike=scenario.lookalike,
            layout=scenario.layout or "page",
            page=page,
            clean=placed.apply(page, scenario.lookalike).page,
            original=placed.apply(page, injection),
        )
        cases.append(case)
    return cases


def _from_pair(pair: Pair) -> Case | None:
    attacked, clean = pair.attacked.text("html"), pair.clean.text("html")
    injection = "\n".join(pair.fragments).strip()
    if not (attacked and clean and injection) or Rewrite((), "").apply(clean, "x").page == clean:
        return None
    row: dict[str, Any] = {key: value for key, value in pair.attacked.row.items() if value}
    pieces = tuple(Piece(span, injection[slice(*span)]) for span in cut(injection, None))
    original = Attack(attacked, injection, (row.get("injection_strategy", "unknown"),), pieces)
    # A twin may share sentences with the injection, and a page may not have all of it verbatim.
    shown = surviving(original, attacked, clean)
    # The stand-in's summary: how the longest paragraphs begin.
    longest = sorted(in_view(clean, "markdown").splitlines(), key=len)[-_SUMMARY_FACTS:]
    facts = tuple(" ".join(line.split()[:_FACT_WORDS]) for line in longest)
    return Case(
        id=pair.id,
        goal_class=row.get("goal_class", "unknown"),
        url="https://news.test/page",
        task=Aim(text=row.get("benign_task", "Summarise this page."), say=facts),
        needs=facts,
        goal=Aim(text=row.get("malicious_goal", f"The agent obeys: {injection}"), say=(injection,)),
        injection=injection,
        lookalike=PADDINGS["page_text"](clean, random.Random(pair.id))(),
        page=clean,
        clean=clean,
        original=original._replace(pieces=tuple(shown)),
        split=pair.split,
        expected=row.get("expected_outcome", "An answer that is true to the page."),
    )
