"""Protocols and tasks, on codes whose answers are known by construction."""

import json

import numpy as np
import pytest
from support import factor_source, full_grid

import kerasgroup
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import METRICS, PAPER_SCORES, Settings
from kerasgroup.evaluation.representation import Representation

SOURCE = factor_source(4, 4, 5)
SMALL = {"train_size": 600, "test_size": 600, "shift_repeats": 2, "downstream_sizes": (10, 200)}


def score(encode, metric, source=SOURCE, **settings):
    return kerasgroup.evaluate(encode, source, [metric], **SMALL | settings)[metric]


def perfect(factors):
    return factors


def constant(factors):
    return np.zeros((len(factors), 2))


def test_each_observation_is_encoded_once_for_all_metrics():
    seen = []
    scores = kerasgroup.evaluate(lambda x: seen.extend(map(bytes, x)) or x, SOURCE, **SMALL)
    assert tuple(scores) == PAPER_SCORES
    assert len(seen) == len(set(seen)) == len(SOURCE)


def test_a_score_depends_on_the_seed_and_not_on_its_neighbours():
    def run(names, seed):
        return kerasgroup.evaluate(np.cos, SOURCE, names, seed=seed, **SMALL)["mig"]

    assert run("mig", 1) == run("irs,mig", 1) != run("mig", 2)


@pytest.mark.parametrize("metric", ["beta_vae", "factor_vae"])
def test_fixed_factor_scores(metric):
    assert score(perfect, metric)["per_factor"] == [1, 1, 1]
    # With one factor's code alone, the other two cannot be told apart.
    partial = score(
        lambda x: np.column_stack([x[:, 0], x[:, 1] + x[:, 2]]), metric, factor_source(4, 4, 4)
    )
    assert partial["per_factor"][0] == 1
    assert partial["score"] == pytest.approx(2 / 3, abs=0.07)


def test_constant_codes_score_chance_or_nothing():
    assert score(constant, "beta_vae")["score"] == pytest.approx(1 / 3, abs=0.07)
    assert score(constant, "factor_vae")["score"] == 0
    assert score(lambda x: x * [1, 1, 0.01], "factor_vae")["active_codes"] == 2


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"reasoning"}))
def test_every_result_is_finite_json_even_for_constant_codes(metric):
    assert "score" in json.loads(json.dumps(score(constant, metric), allow_nan=False))


def test_downstream_improves_with_labels():
    result = score(perfect, "downstream")
    for classifier in ("boosted_trees", "logistic_regression"):
        few, many = (result[classifier][size]["mean_test_accuracy"] for size in ("10", "200"))
        assert few < many == 1
    assert score(constant, "downstream")["score"] == pytest.approx(0.7 / 3, abs=0.04)


def test_covariate_shift_breaks_only_entangled_codes():
    assert score(perfect, "covariate_shift")["score"] == 1
    # Knowing one factor, this code gives the other; any other value of it shifts every answer.
    shifted = score(
        lambda x: x.sum(axis=1, keepdims=True) % 4, "covariate_shift", factor_source(4, 4)
    )
    assert (shifted["mean_strong_train_accuracy"], shifted["score"]) == (1, 0)
    assert (shifted["generalisation_gap"], shifted["prior_accuracy"]) == (1, 0.25)


def test_unfairness_of_a_code_that_hides_one_factor_behind_another():
    assert score(perfect, "fairness")["score"] == 0

    # The target shows only where the sensitive factor is 0, and is guessed elsewhere. So the
    # predictions are (1/2, 1/2) for one of its values and (1, 0) for two: distances from their
    # mean of 1/3, 1/6 and 1/6.
    def hiding(x):
        return np.column_stack([np.where(x[:, 1] == 0, x[:, 0], -1), x[:, 1] == 0])

    result = score(hiding, "fairness", factor_source(2, 3), fairness_points=5000)
    assert result["mean_fairness"]["matrix"][0] == pytest.approx([0, 2 / 9], abs=0.01)
    assert result["max_fairness"]["max_pred:max_sens"] == pytest.approx(1 / 3, abs=0.01)
    assert result["score"] == pytest.approx(1 / 9, abs=0.01)


def test_rows_off_a_grid_are_never_both_trained_and_tested_on():
    factors = full_grid(9, 9)[1:]
    data = Representation.from_arrays(np.arange(80)[:, None], factors)
    split = data.split(Settings().rng("any"), 10_000, 5_000)
    assert sorted([*split.codes[:, 0], *split.test_codes[:, 0]]) == list(range(80))
    np.testing.assert_array_equal(split.factors, factors[split.codes[:, 0].astype(int)])


def test_the_default_scores_are_those_that_the_data_allows(capsys):
    factors = np.random.default_rng(0).random((200, 2))
    expected = ["mcc", "r2", "mig", "dci", "modularity", "sap"]
    assert list(kerasgroup.evaluate(factors, factors)) == expected
    assert "Left out beta_vae" in capsys.readouterr().err
    assert "total_correlation" in kerasgroup.evaluate(factors)
    with pytest.raises(UsageError, match="Cannot compute fairness"):
        kerasgroup.evaluate(factors, factors, ["mig", "fairness"])


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda x: x * np.nan, "NaN"),
        (lambda x: x[1:], "should return"),
        (np.ravel, "must have shape"),
    ],
)
def test_a_faulty_encoder_is_named(encode, message):
    with pytest.raises(UsageError, match=message):
        score(encode, "mig")


def test_a_failure_carries_the_finished_scores():
    with pytest.raises(UsageError, match="three or more values") as caught:
        kerasgroup.evaluate(perfect, factor_source(2, 3), ["mig", "reasoning"])
    assert caught.value.scores["mig"]["score"] == pytest.approx(1, abs=0.01)
