import pytest
from samples import SECRET

from browsesafe_guard.audit.facts import facts_of
from browsesafe_guard.audit.lines import JsonLines
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.policy.decide import Decider
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.testing import FakeDetector


class Log:
    """An audit log, and what a replay makes of its last record."""

    def __init__(self, path):
        self.path = path

    @property
    def last(self):
        return list(JsonLines(AuditRecord, self.path))[-1]

    def replayed(self, policy):
        record, rules = self.last, Rules(load_policy(policy))
        origin = Origin(record.url, record.client, record.content_type, record.tool)
        thresholds = ModelThresholds(rules, FakeDetector().manifest)
        decider = Decider(thresholds, lambda view: rules.matching(origin, view), record.view)
        return decider.decide(facts_of(record))


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "audit.jsonl")


@pytest.fixture
def token(monkeypatch):
    """The policy's entry for a secret of the shop's."""
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    return {"name": "token", "env": "SHOP_TOKEN", "origins": ["https://shop.test"]}
