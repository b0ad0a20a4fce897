import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from browsesafe_guard.tuning.editing import edited
from browsesafe_guard.tuning.writing import starting_policy

WRITTEN = """\
# 1
version: 1  # 2
thresholds:  # 3
  block: 0.5%  # 4
  warn:
    score: 0.5
    model: old
# 5
exceptions:
# 6
- {fingerprint: a}
- fingerprint: b
  reason: |
    Two
    lines

# 7
audit: {excerpts: true}  # 8
"""
_texts = st.text(max_size=8) | st.sampled_from(["no", "1e5", "007", "a: b", "# x", "- y", "*z"])
_scores = st.fixed_dictionaries({"score": st.floats(0, 1), "model": _texts})
_thresholds = st.dictionaries(st.sampled_from(["block", "redact"]), st.none() | _texts | _scores)


@settings(max_examples=60)
@given(
    st.sampled_from([WRITTEN, starting_policy("monitor", exempts_model_apis=True)]),
    _thresholds,
    st.lists(st.booleans(), min_size=2, max_size=2),
    st.lists(st.fixed_dictionaries({"client": _texts}), max_size=2, unique_by=str),
    st.booleans(),
)
def test_the_values_change_and_the_comments_stay(text, thresholds, keeps, added, enforce):
    old = yaml.safe_load(text)
    kept = [entry for entry, keep in zip(old["exceptions"] or (), keeps, strict=False) if keep]
    thresholds = old.get("thresholds", {}) | thresholds
    exceptions = kept + added or None
    wanted = old | {"thresholds": thresholds, "exceptions": exceptions, "enforce": enforce}
    result = edited(text, wanted)
    assert yaml.safe_load(result) == wanted
    comments = [line[line.index("#") :] for line in text.splitlines() if "#" in line]
    assert [comment for comment in comments if comment not in result] == []


def test_a_value_that_another_refers_to_changes_alone():
    text = "thresholds: &ours {block: 1%}\nrules: [{thresholds: *ours}]\n"
    wanted = {"thresholds": {"block": "2%"}, "rules": [{"thresholds": {"block": "1%"}}]}
    assert yaml.safe_load(edited(text, wanted)) == wanted
