"""The default model's scores, so that no change to the views or the runtime moves them unseen."""

import json
from pathlib import Path

import pytest

CASES = json.loads(Path(__file__).with_name("pinned_scores.json").read_bytes())
CPU_DIFFERENCE = 0.03  # int8 products are rounded differently with and without VNNI


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['view']} {case['content'][:30]}")
def test_a_score_is_as_pinned(guard, case):
    score = guard.scan(case["content"], case["view"]).score
    advice = "if the change is meant, run python scripts/pin_scores.py"
    assert score == pytest.approx(case["score"], abs=CPU_DIFFERENCE), advice
