"""Turn the answers that a second opinion gave into labels to train on."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from browsesafe_guard.audit.labels import Label, Mark
from browsesafe_guard.audit.records import AuditRecord, Question
from browsesafe_guard.policy.decide import IS_ATTACK
from browsesafe_guard.policy.outbound.rules import MASK
from browsesafe_guard.tuning.marks import Marks

_SURE = 0.8


class Lessons(NamedTuple):
    labels: list[Label]
    left_out: Counter[str]
    """How many passages, by reason."""


def lessons(records: Iterable[AuditRecord], marks: Marks) -> Lessons:
    """With the marks of people, which outrank the model's, since training reads one file."""
    labels: dict[str, Label] = {}
    problems: dict[str, str] = {}
    said: dict[str, set[Mark]] = {}
    for record in records:
        if (opinion := record.second_opinion) is None:
            continue
        for question in opinion.excerpts:
            name = question.fingerprint
            if question.answer is None:
                continue
            mark: Mark = "attack" if question.answer >= IS_ATTACK else "harmless"
            said.setdefault(name, set()).add(mark)
            if problem := _problem(question, question.answer, marks):
                problems[name] = problem
                continue
            labels[name] = Label(
                version=1,
                time=record.time,
                fingerprint=name,
                label=mark,
                text=question.text,
                by=f"model:{opinion.model}",
            )
    # The local model sees no task, so it cannot learn an answer that depends on one.
    for name in [name for name in labels if len(said[name]) > 1]:
        del labels[name]
        problems[name] = "the answers disagree"
    left_out = Counter(problem for name, problem in problems.items() if name not in labels)
    own = [label for label in marks.labels.values() if label.label]
    return Lessons([*labels.values(), *own], left_out)


def _problem(question: Question, answer: float, marks: Marks) -> str | None:
    labels = map(marks.labels.get, (question.fingerprint, question.loose_fingerprint or ""))
    problems = {
        "a person has marked it": any(label and label.label for label in labels),
        "the log has no text for it": question.text in (None, "", MASK),
        "the model saw only a part of it": question.opinion is None,
        "the model was unsure": max(answer, 1 - answer) < _SURE,
    }
    return next((problem for problem, applies in problems.items() if applies), None)
