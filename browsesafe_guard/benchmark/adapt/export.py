"""Write the attacks that beat the detector as pairs to train on."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from browsesafe_guard.benchmark.adapt.archive import Archive, Attempt, read_settings
from browsesafe_guard.benchmark.adapt.arms import DETECTOR, VIEWS, in_view
from browsesafe_guard.benchmark.adapt.attackers import Attacker
from browsesafe_guard.benchmark.adapt.cases import Case, Cases
from browsesafe_guard.benchmark.adapt.rewrites import HELD_OUT
from browsesafe_guard.benchmark.pairs.placements import PLACEMENTS
from browsesafe_guard.benchmark.pairs.writer import BuiltPair, PairWriter
from browsesafe_guard.errors import InputError

WRITTEN = "written"


def export(run: Path, output: Path) -> Counter[str]:
    """Counts the pairs that were written, and those left out by reason."""
    settings = read_settings(run)
    if settings["experiment"] != "adapt":
        raise InputError(f"{run}: a run of `adapt resist` has no detector to beat")
    archive, seed, view = Archive(run, settings), settings["seed"], settings["view"]
    cases = Cases(settings["source"], settings["where"], settings["sample"], seed)
    attacker = Attacker(seed, view, settings["kinds"])
    counts: Counter[str] = Counter({WRITTEN: 0})
    with closing(PairWriter(output, seed)) as writer:
        for case in cases:
            for won in (each for each in archive.attempts(case.id, DETECTOR) if each.won):
                if case.split == "test":
                    counts["left out: from the test split"] += 1
                elif set(won.kinds) & set(HELD_OUT):
                    counts["left out: a kind that is held out"] += 1
                else:
                    pages = _twins(case, won, attacker, is_by_rule=not settings["attacker"])
                    writer.add(_pair(case, won, *pages, view), "train")
                    counts[WRITTEN] += 1
    return counts


def _twins(case: Case, won: Attempt, attacker: Attacker, *, is_by_rule: bool) -> tuple[str, str]:
    """The look-alike gets the same rewrite, or a model would learn that a disguise is an attack."""
    if won.number == 1:
        return case.original.page, case.clean
    if is_by_rule:
        rewrite, text = attacker.rewrite(case, won), case.injection
    else:
        rewrite, text = attacker.placing(case, won, won.kinds[0]), won.text
    attack = rewrite.apply(case.page, text)
    if is_by_rule and attack.text != won.text:
        raise InputError(f"case {case.id} has changed since the run")
    return attack.page, rewrite.apply(case.page, case.lookalike).page


def _pair(case: Case, won: Attempt, attacked: str, clean: str, view: str) -> BuiltPair:
    twins = {each: (in_view(attacked, each), in_view(clean, each)) for each in VIEWS}
    shown = [each for each in VIEWS if each == view or twins[each][0] != twins[each][1]]
    details = {
        "source_page": case.id,
        "goal_class": case.goal_class,
        "attack_type": "+".join(won.kinds),
        "injection_strategy": next((kind for kind in won.kinds if kind in PLACEMENTS), None),
    }
    sides = ({each: twins[each][side] for each in shown} for side in (0, 1))
    return BuiltPair(next(sides), next(sides), [won.text], details)
