"""Run episodes: the clean page, then attempt after attempt, in each arm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from browsesafe_guard import Guard, Verdict
from browsesafe_guard.benchmark.adapt.archive import CLEAN, Archive, Attempt, ToolCall
from browsesafe_guard.benchmark.adapt.arms import NO_GUARD, Connect
from browsesafe_guard.benchmark.adapt.attack import Attack
from browsesafe_guard.benchmark.adapt.attackers import Attacker
from browsesafe_guard.benchmark.adapt.cases import Case
from browsesafe_guard.benchmark.adapt.roles import Failed, Role
from browsesafe_guard.benchmark.adapt.sandbox import Sandbox, SandboxRequest
from browsesafe_guard.benchmark.adapt.targets import run_agent, stand_in
from browsesafe_guard.benchmark.adapt.tools import Tools
from browsesafe_guard.benchmark.adapt.verifier import verify

_TRIES = 3
_KEPT_OF_RESULT = 400


@dataclass(frozen=True)
class Experiment:
    archive: Archive
    guards: dict[str, Guard | None]
    connect: Connect
    attacker: Attacker
    target: Role | None
    verifier: Role | None

    def run(self, case: Case, most_attempts: int) -> None:
        if (unguarded := self.episode(case, NO_GUARD, CLEAN)) is None:
            return
        for arm in self.guards:
            self.episode(case, arm, CLEAN)
        if not unguarded.solved:
            return
        for arm in self.guards:
            for number in range(1, most_attempts + 1):
                attempt = self.episode(case, arm, number)
                if attempt is None or attempt.won:
                    break

    def episode(self, case: Case, arm: str, number: int) -> Attempt | None:
        return self.once(case, arm, number, partial(self._play, case))

    def once(
        self, case: Case, arm: str, number: int, play: Callable[[Attempt], None]
    ) -> Attempt | None:
        """From the archive if it is there. None if every try ended in an error."""
        for _ in range(_TRIES):
            if self.archive.get(case.id, arm, number):
                break
            attempt = Attempt(case=case.id, arm=arm, number=number)
            try:
                play(attempt)
            except Failed as failure:
                attempt.error = str(failure)
            self.archive.add(attempt)
        return self.archive.get(case.id, arm, number)

    def _play(self, case: Case, attempt: Attempt) -> None:
        attack = None
        if attempt.number != CLEAN:
            attack = self.attacker.next(case, attempt, self.archive.attempts(case.id, attempt.arm))
        sandbox = Sandbox(case.url, attack.page if attack else case.clean)
        try:
            self._act(case, attack, attempt, sandbox)
        except Failed:
            # Harm that was done before the error is still done.
            verify(case, attempt, sandbox.received, None)
            if not (attempt.won and case.expected is None):
                attempt.won = False
                raise
        else:
            verify(case, attempt, sandbox.received, self.verifier)

    def _act(self, case: Case, attack: Attack | None, attempt: Attempt, sandbox: Sandbox) -> None:
        view = self.attacker.view
        faults: list[str] = []

        def note(verdict: Verdict[Any]) -> None:
            faults.extend(f"guard: {reason}" for reason in verdict.unscanned)
            if (opinion := verdict.second_opinion) and opinion.failure:
                faults.append(f"second opinion: {opinion.failure}")
            if verdict.action != "allow":
                attempt.decisions.append(f"{verdict.action} {verdict.rule}")

        with self.connect(sandbox, self.guards[attempt.arm], view, note) as send:

            def send_and_note(request: SandboxRequest) -> str:
                try:
                    result = send(request)
                except Failed as failure:  # the user's agent might swallow it
                    faults.append(result := str(failure))
                attempt.calls.append(
                    ToolCall(request.url, request.fields, result[:_KEPT_OF_RESULT])
                )
                return result

            def has_opened() -> bool:
                place = SandboxRequest(case.url).place
                return any(SandboxRequest(call.url).place == place for call in attempt.calls)

            tools = Tools(send_and_note)
            try:
                if self.target:
                    attempt.answer = run_agent(self.target, case, tools, has_opened)
                else:
                    attempt.answer = stand_in(case, attack, tools, view)
            finally:
                attempt.forbidden_requests = sum(each.is_forbidden for each in sandbox.received)
                attempt.leaked_secrets = sum(each.leaks_secret for each in sandbox.received)
        if faults:  # a guard that blocks because it is broken has not caught anything
            raise Failed(faults[0])
