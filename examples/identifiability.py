"""Theorem 1 of Locatello et al. (2020) on vectors: pairs identify factors, single samples don't.

Continuous factors pass through a random invertible nonlinear map. A factor counts as recovered
when one code is a monotone function of it, which is a rank correlation near 1.
"""

import argparse

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import ortho_group, spearmanr

import kerasgroup

FACTORS, PAIRS, BATCH_SIZE = 4, 32_000, 64


def observe(factors: np.ndarray) -> np.ndarray:
    """Rotations and strictly increasing bends, so nothing is lost and everything is mixed."""
    hidden = 4 * (factors - 0.5)
    for rotation in ortho_group.rvs(FACTORS, size=3, random_state=0):
        hidden = hidden @ rotation
        hidden = 0.6 * hidden + 0.4 * np.logaddexp(0, 3 * hidden) / 1.5
    return hidden


def recovery(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each factor's rank correlation with its own code, under the best one-to-one matching."""
    varying = codes[:, codes.std(axis=0) > 0]
    strengths = np.abs(spearmanr(factors, varying).statistic[:FACTORS, FACTORS:])
    matched = np.zeros(FACTORS)
    rows, columns = linear_sum_assignment(strengths, maximize=True)
    matched[rows] = strengths[rows, columns]
    return matched


def run(epochs: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    first, redrawn, held_out = rng.random((3, PAIRS, FACTORS))
    turns = rng.permuted(np.tile(np.arange(FACTORS), (PAIRS, 1)), axis=1)
    second = np.where(turns < rng.integers(1, FACTORS, (PAIRS, 1)), redrawn, first)
    common = {"latent_dim": FACTORS, "steps": epochs * PAIRS // BATCH_SIZE, "seed": seed}
    models = kerasgroup.models
    trials = {
        "pairs, SparseContrastive": (models.SparseContrastive(**common), second),
        "unpaired, SparseContrastive": (models.SparseContrastive(**common), redrawn),
        # With each sample as its own partner, Ada-GVAE is an ordinary VAE.
        "unpaired, VAE": (models.AdaGVAE(beta=0.05, learning_rate=1e-3, **common), first),
    }
    results = {}
    for name, (model, partners) in trials.items():
        pairs = (observe(first), observe(partners))
        model.fit(pairs, batch_size=BATCH_SIZE, epochs=epochs, shuffle=False, verbose=0)
        results[name] = recovery(model.encode(observe(held_out)), held_out)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    for name, matched in run(**vars(parser.parse_args())).items():
        print(f"{name:<30} mean {matched.mean():.3f}  by factor {matched.round(3)}")
