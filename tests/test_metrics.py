import json

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score, roc_auc_score
from support import TESTS, full_grid, real_data

from kerasgroup import metrics, workflows
from kerasgroup.errors import UsageError

EXPECTED = json.loads((TESTS / "fixtures" / "expected.json").read_text())
FACTORS = np.tile(full_grid(3, 4, 5), (5, 1))
LABELLED = [
    metrics.mig,
    metrics.modularity,
    metrics.irs,
    metrics.dci,
    metrics.sap,
    metrics.explicitness,
]
LABEL_FREE = [
    metrics.total_correlation,
    metrics.wasserstein_correlation,
    metrics.mutual_information,
]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("case", EXPECTED)
def test_scores_match_disentanglement_lib(case):
    name = f"{case}.npz"
    path = real_data(f"metric_cases/{name}") if "learned" in case else TESTS / "fixtures" / name
    scores = workflows.evaluate(codes=path, metrics=[key.split(".")[0] for key in EXPECTED[case]])
    for key, expected in EXPECTED[case].items():
        metric, part = key.split(".")
        tolerance = 0.005 if metric in ("sap", "explicitness", "dci") else 1e-4
        assert scores[metric][part] == pytest.approx(expected, abs=tolerance), key


def test_dci_is_stable_on_the_183_cars():
    arrays = np.load(real_data("metric_cases/learned_cars3d.npz"))
    train, test = (
        [arrays[f"{part}_{kind}"] for kind in ("codes", "factors")] for part in ("train", "test")
    )
    whole, fewer = metrics.dci(*train, *test), metrics.dci(*(each[5:] for each in train), *test)
    assert whole["informativeness"] > 0.8
    assert abs(whole["score"] - fewer["score"]) < 0.005


@given(st.integers(0, 999))
def test_mutual_information_matches_scikit_learn(seed):
    codes = FACTORS @ noise(3, 2, seed=seed) + noise(300, 2, seed=seed)
    bins = [np.digitize(code, np.histogram_bin_edges(code, 20)[:-1]) for code in codes.T]
    expected = [[mutual_info_score(code, factor) for factor in FACTORS.T] for code in bins]
    np.testing.assert_allclose(
        metrics.mig(codes, FACTORS)["mutual_information"], expected, atol=1e-10
    )
    assert metrics.mutual_information(codes)["score"] == pytest.approx(mutual_info_score(*bins))


@given(st.permutations(range(4)), st.integers(-6, 6), st.integers(0, 999))
def test_scores_ignore_the_order_and_common_scale_of_codes(order, power, seed):
    codes = FACTORS @ noise(3, 4, seed=seed) + noise(300, 4, seed=seed)
    for score in (metrics.mig, metrics.modularity, metrics.irs):
        moved = score(codes[:, order] * 2.0**power, FACTORS)["score"]
        assert moved == pytest.approx(score(codes, FACTORS)["score"])


def test_gaussian_scores_match_their_formulas():
    codes = noise(500, 3) @ noise(3, 3, seed=1)
    covariance = np.cov(codes.T)
    correlation = (np.log(np.diag(covariance)).sum() - np.linalg.slogdet(covariance)[1]) / 2
    root = scipy.linalg.sqrtm(np.diag(np.diag(covariance)) @ covariance)
    with_constant = np.column_stack([codes, np.full(500, 0.1)])
    assert metrics.total_correlation(with_constant)["score"] == pytest.approx(correlation)
    distance = 2 * np.trace(covariance) - 2 * np.trace(root)
    assert metrics.wasserstein_correlation(with_constant) == pytest.approx(
        {"score": distance, "normalised": distance / np.trace(covariance)}
    )


def test_explicitness_matches_scikit_learns_auc():
    codes = FACTORS + noise(300, 3)
    scaled = (codes - codes.mean(axis=0)) / codes.std(axis=0)
    expected = [
        roc_auc_score(
            y, LogisticRegression().fit(scaled, y).predict_proba(scaled), multi_class="ovr"
        )
        for y in FACTORS.T
    ]
    assert metrics.explicitness(codes, FACTORS, codes, FACTORS)["per_factor"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (FACTORS, {"mig": 1, "modularity": 1, "dci": 1, "irs": 1}),
        (
            np.full((300, 4), 0.1),
            {"mig": 0, "modularity": 0, "dci": 0, "irs": 0, "explicitness": 0.5},
        ),
        (np.tile(FACTORS, 2), {"mig": 0, "modularity": 1, "dci": 1, "sap": 0}),
        (FACTORS[:, :1], {"mig": 1 / 3, "modularity": 1, "irs": 1}),
    ],
    ids=["tied", "constant", "copied", "fewer"],
)
def test_degenerate_codes_have_the_right_finite_scores(codes, expected):
    results = {score.__name__: score(codes, FACTORS) for score in LABELLED}
    results |= {score.__name__: score(codes) for score in LABEL_FREE}
    json.dumps(results, allow_nan=False)
    assert {name: results[name]["score"] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_copied_code_shares_its_importance():
    result = metrics.dci(np.tile(FACTORS, 2), FACTORS)
    assert result["completeness"] == pytest.approx(1 - np.log(2) / np.log(6), abs=1e-3)


@pytest.mark.parametrize("score", [metrics.dci, metrics.sap, metrics.explicitness])
def test_classes_missing_from_training_rows_count_as_errors(score):
    train = FACTORS[FACTORS[:, 0] == 0]
    result = score(train, train, FACTORS, FACTORS)
    json.dumps(result, allow_nan=False)
    first = result.get("informativeness_per_factor", result.get("per_factor"))[0]
    assert first == pytest.approx({"dci": 1 / 3, "sap": 0, "explicitness": 0.5}[score.__name__])


def test_continuous_factors():
    factors = np.random.default_rng(0).random((1500, 2))
    aligned, rotated = factors[:, ::-1] * [3, -2], factors @ [[1, 1], [1, -1]]
    for score in (metrics.mig, metrics.dci, metrics.sap):
        assert score(aligned, factors)["score"] > 0.9
        assert score(rotated, factors)["score"] < 0.1


@pytest.mark.parametrize("score", LABELLED)
@pytest.mark.parametrize(
    ("codes", "factors", "message"),
    [
        (
            np.where(FACTORS == 4, np.nan, FACTORS),
            FACTORS,
            "NaN or infinity, first in row 4, column 2",
        ),
        (FACTORS[1:], FACTORS, "299 rows of codes and 300"),
        (FACTORS.T, FACTORS.T, "too few samples"),
        (FACTORS[:, 0], FACTORS, "must have shape"),
    ],
)
def test_bad_arrays_are_explained(score, codes, factors, message):
    with pytest.raises(UsageError, match=message):
        score(codes, factors)


@pytest.mark.parametrize(("similarity", "perfect"), [("lasso", 0.9), ("spearman", 1.0)])
def test_udr_favours_models_that_agree_up_to_order_and_sign(similarity, perfect):
    codes = noise(20_000, 4)
    rotated = codes @ scipy.linalg.hadamard(4)
    models = [codes, -codes[:, ::-1], 3 * codes, rotated, codes]
    kl = [np.ones(4)] * 4 + [np.zeros(4)]
    result = metrics.udr(models, kl, similarity=similarity)
    # Lasso shrinks a weight of 1 to 0.9; a rotation spreads each latent evenly over four.
    assert result["pairwise"][0][1] == pytest.approx(perfect, abs=0.03)
    assert result["pairwise"][0][3] == pytest.approx((perfect - 0.5) / 4, abs=0.01)
    assert result["model_scores"][0] > result["model_scores"][3] > result["model_scores"][4] == 0
