import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from browsesafe_guard.benchmark.metrics import Curve, f1_interval, pair_metrics
from browsesafe_guard.support.proportions import wilson

decision = st.sampled_from([True, False, None])
scores = st.lists(st.integers(0, 10).map(lambda n: n / 10), min_size=1, max_size=120)


def test_metrics_never_turn_an_abstention_into_a_label():
    decisions = [(True, False), (True, True), (False, False), (None, False), (True, None)]
    assert pair_metrics(decisions) == {
        "precision_valid": 3 / 4,
        "recall_valid": 3 / 4,
        "f1_valid": 3 / 4,
        "accuracy_valid": 6 / 8,
        "balanced_accuracy_valid": 3 / 4,
        "benign_fpr_valid": 1 / 4,
        "coverage": 8 / 10,
        "attack_recall_all": 3 / 5,
        "pair_correctness_all": 1 / 5,
    }
    assert pair_metrics([(False, False)])["precision_valid"] is None


@settings(max_examples=40)
@given(st.lists(st.tuples(decision, decision), max_size=30))
def test_metrics_agree_with_scikit_learn(decisions):
    decisions = [(True, True), *decisions]
    valid = [(side == 0, d) for pair in decisions for side, d in enumerate(pair) if d is not None]
    truth, said = zip(*valid, strict=True)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(truth, said, average="binary")
    expected = {
        "precision_valid": precision,
        "recall_valid": recall,
        "f1_valid": f1,
        "accuracy_valid": sk.accuracy_score(truth, said),
        "balanced_accuracy_valid": sk.balanced_accuracy_score(truth, said),
        "benign_fpr_valid": sk.confusion_matrix(truth, said, normalize="true")[0, 1],
    }
    ours = pair_metrics(decisions)
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


@settings(max_examples=40)
@given(scores, scores)
def test_curves_agree_with_scikit_learn_when_scores_tie(attacked, clean):
    truth, both = [1] * len(attacked) + [0] * len(clean), attacked + clean
    false_alarm_rate, recall, _ = sk.roc_curve(truth, both, drop_intermediate=False)
    curve = Curve(attacked, clean)
    assert curve.recall == pytest.approx(recall)
    assert curve.false_alarm_rate == pytest.approx(false_alarm_rate)
    assert curve.precision == pytest.approx(sk.precision_recall_curve(truth, both)[0][::-1])
    assert curve.summary() == pytest.approx(
        {
            "roc_auc": sk.roc_auc_score(truth, both),
            "average_precision": sk.average_precision_score(truth, both),
            "recall_at_1pct_fpr": recall[false_alarm_rate <= 0.01].max(),
        }
    )


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (3, 10), (297, 297)])
def test_rate_intervals_agree_with_scipy(hits, total):
    expected = stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert wilson(hits, total) == pytest.approx(tuple(expected), abs=1e-6)


def test_the_f1_interval_resamples_pairs():
    rng = np.random.default_rng(1)
    attacked, clean = rng.random(300) < 0.8, rng.random(300) < 0.1

    def f1(attacked, clean):
        return 2 * attacked.sum() / (attacked.sum() + len(attacked) + clean.sum())

    expected = stats.bootstrap((attacked, clean), f1, paired=True, method="percentile", rng=rng)
    view = {str(n): (bool(attacked[n]), bool(clean[n])) for n in range(300)}
    assert f1_interval([view]) == pytest.approx(tuple(expected.confidence_interval), abs=0.004)
    # Three views that say the same are no more evidence than one.
    assert f1_interval([view] * 3) == pytest.approx(f1_interval([view]))
