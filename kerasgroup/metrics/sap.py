"""Separated attribute predictability: does one code alone predict each factor?"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.svm import LinearSVC

from kerasgroup.metrics import binning, classifiers
from kerasgroup.metrics.information import top_two_gaps
from kerasgroup.metrics.validation import check_split, standardise


def sap(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike | None = None,
    test_factors: ArrayLike | None = None,
    *,
    seed: int = 0,
    quantities: binning.Declared = (),
) -> dict[str, Any]:
    """Separated attribute predictability (Kumar et al., 2018).

    Each code alone predicts each factor: by a linear SVM's test accuracy, or for a quantity by
    the squared correlation of their ranks. Arguments are those of `dci`.

    Returns:
        `score`, `per_factor` (the gap between the two best codes), and `predictability` of
        shape (codes, factors).
    """
    raw = check_split(codes, factors, test_codes, test_factors, seed)
    split, is_quantity = binning.with_classes(raw, quantities)

    # On the values themselves, one outlying row would tie every code to every factor.
    ranks = (rankdata(table, axis=0) for table in (raw.codes, raw.factors))
    code_ranks, factor_ranks = (standardise(table, table) for table in ranks)
    code_ranks *= raw.codes.var(axis=0, ddof=1) > 1e-12

    def predictability(cell: tuple[int, int]) -> float:
        code, factor = cell
        if is_quantity[factor]:
            return float(np.mean(code_ranks[:, code] * factor_ranks[:, factor]) ** 2)
        # The primal solver draws no random numbers, so threads can't disturb each other.
        svm = LinearSVC(C=0.01, class_weight="balanced", dual=False)
        svm = classifiers.fit(svm, split.codes[:, [code]], split.factors[:, factor])
        return classifiers.accuracy(svm, split.test_codes[:, [code]], split.test_factors[:, factor])

    shape = (split.codes.shape[1], split.factors.shape[1])
    cells = list(itertools.product(*map(range, shape)))
    matrix = np.reshape(classifiers.in_threads("SAP", predictability, cells), shape)
    gaps = top_two_gaps(matrix)
    return {
        "score": float(gaps.mean()),
        "per_factor": gaps.tolist(),
        "predictability": matrix.tolist(),
        "factor_kinds": binning.kinds(is_quantity),
    }
