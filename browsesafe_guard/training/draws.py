"""The examples that each network of the default recipe learns from."""

import json
import random
from collections.abc import Callable, Sequence
from itertools import chain

from torch import nn

from browsesafe_guard.detector.windows import Window
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.training.lessons import SURE, Lesson
from browsesafe_guard.training.networks import score
from browsesafe_guard.training.recipe import Stage
from browsesafe_guard.training.run import Run
from browsesafe_guard.training.trainer import Batch
from browsesafe_guard.training.twins import Bag, Twins
from browsesafe_guard.training.validation import worst_first

_WRITTEN_HARMLESS_SHARE = 0.2
_JOSTLED_SHARE = 0.3
_LOOKALIKE_EVERY = 4
_MINED_SHARE = 0.1
_ATTACK_SHARE = 0.1
_LISTED = 600

Draw = Callable[[int], Batch]
Sources = list[Sequence[Window]]
"""Bodies of clean text. Each is drawn from equally often, so a short one is a weighty one."""


def _worst(network: nn.Module, windows: Sequence[Window]) -> list[Window]:
    most = int(len(windows) * _MINED_SHARE) + 1
    return [windows[at] for at in worst_first(network, windows, most)]


class Draws:
    """Makes twins, and mines false alarms to go with them."""

    def __init__(self, run: Run) -> None:
        self._run, self._recipe = run, run.recipe
        self._pools: Sources = [run.pools[name] for name in run.recipe.mined]
        pairs, weights = run.corpus.training_pairs(), run.recipe.data.weights
        self.twins = Twins(pairs, self._pools, run.windows, weights)
        self._rng = random.Random(run.recipe.seed)
        self._digests: dict[tuple[int, ...], str] = {}

    @cached_property
    def passed(self) -> Sources:
        """The clean windows of each pool that the screen scores highest; last, the worst of all."""
        passed: Sources = []
        for name, most in self._recipe.mined.items():
            pool = self._run.pools[name]
            places = worst_first(self._run.screen, pool, most)
            passed.append([pool[at] for at in places])
            self._digests |= {tuple(pool[at]): pool.digests[at].decode() for at in places}
            self._list(f"screen-{name}", passed[-1])
        return [*passed, [window for some in passed for window in some[: len(some) // 5 + 1]]]

    def false_alarms(self, number: int) -> list[Window]:
        """The judge's worst in one slice of those windows. Scoring them all would take too long."""
        step = self._recipe.judge.rounds
        worst = _worst(
            self._run.judge, [w for some in self.passed[:-1] for w in some[number::step]]
        )
        self._list(f"judge-{number}", worst)
        return worst

    def for_screen(self, *, is_mined: bool) -> Draw:
        """The screen is to rank attacks above the bulk of page text. Look-alikes may pass."""
        pages, harmless, talk = (self._run.pools[pool] for pool in ("pages", "harmless", "talk"))
        hard: Sources = [pages, talk]
        if is_mined:
            samples = (self._rng.sample(pool, len(pool) // 4 + 1) for pool in hard)
            hard = [_worst(self._run.screen, sample) for sample in samples]
        draw = self.of("screen", self._recipe.screen, [*[pages, hard[0]] * 3, harmless, hard[1]])

        def with_few_lookalikes(number: int) -> Batch:
            batch, other = draw(number), random.Random(number).choice(hard[0])
            return batch._replace(twins=[other]) if number % _LOOKALIKE_EVERY else batch

        return with_few_lookalikes

    def of(self, name: str, stage: Stage, sources: Sources) -> Draw:
        recipe, seed = self._recipe, f"{self._recipe.seed}:{name}"
        is_screen = stage is recipe.screen
        hosts = dict(zip(recipe.mined, self._pools if is_screen else self.passed, strict=False))
        written_share = 0 if is_screen else _WRITTEN_HARMLESS_SHARE

        def draw(number: int) -> Batch:
            rng = random.Random(f"{seed}/{number}")
            has_host = "talk" in hosts and rng.random() < recipe.talk_twins
            host = rng.choice(hosts["talk"]) if has_host else None
            attacked, twin = self.twins.twin(self.twins.pair(number, seed), rng, host)
            others = [self.clean(sources, written_share, rng) for _ in range(stage.clean_per_twin)]
            return Batch([self._one_of(attacked, rng)], [self._one_of(twin, rng)], others)

        return draw

    def of_lessons(self, rounds: Sequence[Sequence[Lesson]], teacher_share: float) -> Draw:
        """Three lessons of the last round, and one more window, which may need no teacher."""
        newest = self._rng.sample(rounds[-1], len(rounds[-1]))

        def draw(number: int) -> Batch:
            rng = random.Random(number)
            lessons = [newest[(3 * number + at) % len(newest)] for at in range(3)]
            if rng.random() < 0.5:
                lessons.append(rng.choice(rng.choice(rounds[:-1] or rounds)))
            else:
                lessons.append(Lesson(self.clean(self.passed, 0.5, rng), -1, -SURE))
            targets = [lesson.target(teacher_share) for lesson in lessons]
            return Batch(taught=[lesson.window for lesson in lessons], targets=targets)

        return draw

    def for_exits(self, lessons: Sequence[Lesson]) -> Draw:
        """What the screen passes, what left the judge unsure, and attacks. None needs a label."""
        windows = [*chain.from_iterable(self.passed[:-1]), *(lesson.window for lesson in lessons)]
        twins = self.of("exits", self._recipe.judge, self.passed)

        def draw(number: int) -> Batch:
            rng = random.Random(number)
            is_attack = rng.random() < _ATTACK_SHARE
            return Batch(taught=twins(number).attacked if is_attack else [rng.choice(windows)])

        return draw

    def clean(self, sources: Sources, written_share: float, rng: random.Random) -> Window:
        written = self._run.corpus.written_harmless
        if rng.random() < written_share and (bag := self.twins.plain(rng.choice(written), rng)):
            return rng.choice(bag)
        window = rng.choice(rng.choice(sources))
        return self.twins.jostled(window, rng) if rng.random() < _JOSTLED_SHARE else window

    def _one_of(self, bag: Bag, rng: random.Random) -> Window:
        """Not every window of a long injection is hostile, so the screen picks one."""
        if len(bag) == 1:
            return bag[0]
        logits = score(self._run.screen, bag) + [rng.gauss(0, 1) for _ in bag]
        return bag[int(logits.argmax())]

    def _list(self, name: str, windows: Sequence[Window]) -> None:
        """To be checked: real text does carry injections, and those must not be learnt as clean."""
        (folder := self._run.folder / "false-alarms").mkdir(exist_ok=True)
        rows = (
            {"digest": self._digests[tuple(window)], "text": self._run.decode(window)}
            for window in windows[:_LISTED]
        )
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (folder / f"{name}.jsonl").write_text("".join(lines), "utf-8")
