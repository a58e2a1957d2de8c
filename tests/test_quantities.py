"""Scores of factors that are quantities, and of too few rows."""

import re

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.stats import spearmanr
from sklearn.metrics import mutual_info_score
from support import full_grid

import kerasgroup
from kerasgroup import metrics, workflows
from kerasgroup.errors import UsageError

RNG = np.random.default_rng(0)
UNIFORM, NORMAL, UNRELATED = RNG.random((3000, 3)), *RNG.normal(size=(2, 3000, 3))
WITH_OUTLIER = np.concatenate([UNIFORM[:-1], [[900.5] * 3]])


@pytest.mark.parametrize(
    ("codes", "factors"),
    [
        (UNIFORM.round(2), UNIFORM.round(2)),
        (WITH_OUTLIER, WITH_OUTLIER),
        (UNIFORM, WITH_OUTLIER),
        (np.exp(3 * NORMAL), NORMAL),
    ],
    ids=["rounded", "outlier", "outlying label", "exponential"],
)
def test_perfect_codes_score_high(codes, factors):
    scores = kerasgroup.evaluate(codes, factors, "mig,sap,modularity,dci")
    assert min(result["score"] for result in scores.values()) > 0.9
    assert all(result["factor_kinds"] == ["quantity"] * 3 for result in scores.values())


def test_quantities_match_scikit_learn_and_scipy():
    codes = NORMAL @ RNG.normal(size=(3, 2))

    def twentieths(column):
        return np.digitize(column, np.quantile(column, np.arange(1, 20) / 20))

    expected = [[mutual_info_score(*map(twentieths, (c, f))) for f in NORMAL.T] for c in codes.T]
    np.testing.assert_allclose(metrics.mig(codes, NORMAL)["mutual_information"], expected)
    found = metrics.sap(codes, NORMAL, codes, NORMAL)["predictability"]
    np.testing.assert_allclose(found, spearmanr(codes, NORMAL)[0][:2, 2:] ** 2)


def test_unrelated_codes_are_at_chance_for_skewed_factors():
    assert metrics.dci(UNRELATED, np.exp(NORMAL))["informativeness"] == pytest.approx(
        0.05, abs=0.02
    )


def test_whole_numbers_can_be_declared_quantities(command):
    factors = np.column_stack([(UNIFORM[:, 0] * 5000).round(), (UNIFORM[:, 1] * 3) // 1])
    np.savez("codes.npz", codes=factors, factors=factors, factor_names=["count", "kind"])
    with pytest.raises(SystemExit, match="quantities=0"):
        command("evaluate", "--codes=codes.npz")
    assert "quantities: count." in command(
        "evaluate", "--codes=codes.npz", "--set=quantities=count"
    )
    scores = workflows.evaluate(codes="codes.npz", metrics="mig,r2", quantities=0)
    assert scores["mig"]["factor_kinds"] == ["quantity", "classes"]
    assert scores["mig"]["score"] > 0.9 and scores["r2"]["score"] == pytest.approx(1)
    with pytest.raises(UsageError, match="count, kind"):
        workflows.evaluate(codes="codes.npz", quantities="cuont")


def test_a_grids_own_values_are_what_r2_predicts():
    factors = np.array([1, 2, 3, 100])[full_grid(4, 4)]
    assert kerasgroup.evaluate(factors, factors, "r2")["r2"]["score"] == pytest.approx(1)


def test_one_continuous_factor_is_no_grid_of_classes():
    scores = kerasgroup.evaluate(UNRELATED[:900], UNIFORM[:900, :1], "dci")
    assert scores["dci"]["informativeness"] < 0.1


@pytest.mark.parametrize("factors", [UNIFORM, (UNIFORM * 10) // 1], ids=["quantities", "classes"])
def test_too_few_rows_are_refused_with_the_number_needed(factors, capsys):
    with pytest.raises(UsageError, match="rows are needed") as refusal:
        metrics.mig(factors[:30], factors[:30])
    needed = int(re.search(r"at least ([0-9]+)", str(refusal.value))[1])
    assert metrics.mig(factors[: needed + 10], factors[: needed + 10])["score"] > 0.8
    assert "mig" not in kerasgroup.evaluate(factors[:30], factors[:30])
    assert f"at least {needed} rows" in capsys.readouterr().err


def test_the_table_that_encode_writes_can_be_scored(command, tmp_path):
    for name in ("codes.npz", "codes.csv"):
        command("encode", "--run=run", f"--out={name}")
    arrays, lines = np.load("codes.npz"), (tmp_path / "codes.csv").read_text().splitlines()
    expected = metrics.total_correlation(arrays["codes"])["score"]
    found = workflows.evaluate(codes="codes.csv")["total_correlation"]["score"]
    assert found == pytest.approx(expected, rel=1e-4)
    labels = [arrays["factor_names"], *arrays["factors"].astype(str)]
    text = "\n".join(",".join([line, *own]) for line, own in zip(lines, labels, strict=True))
    (tmp_path / "saved.csv").write_text("Codes\n" + text.replace(",", ";").replace(".", ","))
    scores = [workflows.evaluate(codes=name, metrics="mig") for name in ("saved.csv", "codes.npz")]
    assert scores[0]["mig"]["score"] == pytest.approx(scores[1]["mig"]["score"])


def test_a_sequences_test_rows_are_no_neighbours_of_its_training_rows(tmp_path):
    smooth = gaussian_filter1d(np.random.default_rng(0).normal(size=(3000, 7)), 40, axis=0)
    factors, unrelated = smooth[:, :1], smooth[:, 1:]
    source = kerasgroup.datasets.load({"frames": unrelated, "factors": factors})
    np.savez(tmp_path / "a.npz", codes=unrelated, factors=factors, clips=source.clips)
    shuffled = kerasgroup.evaluate(unrelated, factors, "dci")["dci"]["informativeness"]
    for scores in (
        kerasgroup.evaluate(lambda vectors: vectors, source, "dci"),
        workflows.evaluate(codes=tmp_path / "a.npz", metrics="dci"),
    ):
        assert scores["dci"]["informativeness"] < 0.25 < 0.7 < shuffled
