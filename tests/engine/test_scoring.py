"""Scoring with detectors that the fake does not cover by itself."""

import hashlib
from types import SimpleNamespace

import pytest
from pictures import picture, saved
from samples import HARMLESS

from browsesafe_guard import Guard
from browsesafe_guard.testing import BLOCK, FakeDetector


@pytest.mark.parametrize(("score", "action"), [(BLOCK, "block"), (0.2, "allow")])
def test_an_image_model_scores_the_pixels_and_leaves_nothing_to_redact(score, action):
    detector, data = FakeDetector(), saved(picture({20: HARMLESS}))
    detector.image = SimpleNamespace(score=lambda appearances, deadline: (score, False))
    verdict = Guard("tolerant", detector).scan(data, "screenshot")
    assert (verdict.action, verdict.score) == (action, score)
    expected = [("pixels", hashlib.sha256(data).hexdigest()[:16], None)] * (action == "block")
    assert [(f.carrier, f.fingerprint, f.box) for f in verdict.findings] == expected


@pytest.mark.parametrize("reloads", [False, True])
def test_cached_scores_go_when_a_service_changes_its_model(reloads):
    detector = FakeDetector()
    guard = Guard(model=detector)
    assert guard.scan(HARMLESS, "text").action == "allow"
    vars(detector).update(vars(FakeDetector({HARMLESS: BLOCK})))
    if reloads:
        guard.reload("balanced")
    assert guard.scan(HARMLESS, "text").action == "block"
