"""The fast booster and the cross-validated regression against scikit-learn's own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

from kerasgroup import metrics
from kerasgroup.metrics import boosting, classifiers
from kerasgroup.metrics.boosting import BoostedTrees


def problem(seed, rows, classes, decimals=7):
    rng = np.random.default_rng(seed)
    targets = rng.integers(classes, size=rows)
    codes = targets[:, None] * [1, 0.3, 0] + rng.normal(size=(rows, 3))
    return codes.round(decimals), targets * 10 + 3


@settings(max_examples=20)
@given(st.integers(0, 9999), st.integers(2, 5), st.sampled_from([0, 1, 7]))
def test_early_stages_are_scikit_learns_exactly(seed, classes, decimals):
    # Later stages meet ties between codes in tiny nodes, which scikit-learn breaks at random.
    codes, targets = problem(seed, 3000, classes, decimals)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boosting, "STAGES", 3)
        ours = BoostedTrees().fit(codes, targets)
    theirs = GradientBoostingClassifier(n_estimators=3, random_state=0).fit(codes, targets)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-3)
    np.testing.assert_array_equal(ours.predict(codes), theirs.predict(codes))


@pytest.mark.parametrize("classes", [2, 4])
def test_full_length_fits_agree_on_new_points(classes):
    (codes, targets), (new, _) = problem(0, 1000, classes), problem(1, 2000, classes)
    ours, theirs = (
        m.fit(codes, targets) for m in (BoostedTrees(), GradientBoostingClassifier(random_state=0))
    )
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.003)
    assert np.mean(ours.predict(new) == theirs.predict(new)) > 0.98


def test_threads_change_nothing():
    codes, targets = problem(0, 3000, 9)
    one, three = (BoostedTrees(threads).fit(codes, targets) for threads in (1, 3))
    np.testing.assert_array_equal(one.feature_importances_, three.feature_importances_)
    np.testing.assert_array_equal(one.predict(codes + 0.1), three.predict(codes + 0.1))


def test_either_booster_can_score_dci_and_says_so():
    codes, targets = problem(0, 300, 3)
    factors = np.column_stack([targets, codes[:, 2] > 0])
    fast, oracle = (metrics.dci(codes, factors, booster=name) for name in ("fast", "sklearn"))
    assert (fast["booster"], oracle["booster"]) == ("fast", "sklearn")
    assert fast["score"] == pytest.approx(oracle["score"], abs=0.01)


def test_tuned_regression_picks_the_strength_that_a_grid_search_does():
    codes, targets = problem(3, 200, 4)
    search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-4, 4, 10)}, cv=KFold(5))
    expected = search.fit(codes, targets).best_params_["C"]
    assert classifiers.tuned_logistic_regression(codes, targets).get_params()["C"] == expected
