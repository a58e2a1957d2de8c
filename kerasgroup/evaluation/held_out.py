"""Measures a sequence's codes without labels, on frames that training never saw."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils.extmath import randomized_svd

from kerasgroup.datasets import Source
from kerasgroup.datasets.pairing import pace, pair_tables
from kerasgroup.evaluation.representation import Representation
from kerasgroup.metrics import linear_baselines
from kerasgroup.metrics.validation import ACTIVE_VARIANCE

_MOST_PAIRS = 3000
_MOST_VALUES = 1 << 26
THUMBNAIL_SIDE = 16
_PREDICTED_COMPONENTS = 24
# To rise above noise, pairs are stretched to this share of the way to an unrelated frame.
_JUMP = 0.25
_LONGEST_STRETCH = 32


class Measures(NamedTuple):
    """Of one set of codes.

    Attributes:
        explained: the share of held-out thumbnails' variance that a forest predicts from codes.
        sparsity: of held-out changes; 1 if one code changes at a time, and 0 if any rotation of
            the codes would do as well. None for a single code.
        roughness: how much more the codes move in held-out pairs than in training pairs, for
            the same change in the thumbnails. It is about 1 unless they were memorised.
        training_sparsity: as `sparsity`, of the ten times as many training pairs.
    """

    explained: float
    sparsity: float | None
    roughness: float
    training_sparsity: float | None


class Pairs(NamedTuple):
    """Each has shape (2, pairs, features)."""

    training: np.ndarray
    held_out: np.ndarray


class Findings(NamedTuple):
    """What `examine` found.

    Attributes:
        jump: how far apart a pair's frames are, as a share of the distance of unrelated ones.
        movement: the sum of such distances along the training frames.
        compared_pairs: about how many held-out pairs were measured that don't overlap.
        measures: of "model", "pca" and "sfa"; empty without held-out frames or active latents.
        spreads: each latent's standard deviation over training frames, most of which move.
    """

    jump: float
    movement: float
    active_latents: int
    held_out_pairs: int
    compared_pairs: int
    measures: dict[str, Measures]
    spreads: list[float]


def sparsity(changes: np.ndarray) -> float | None:
    """Places mean ‖Δ‖₁ / mean ‖Δ‖₂ between its value for random directions, and 1."""
    count = changes.shape[1]
    if count < 2 or not changes.any():
        return None
    # The mean L1 norm of a random unit vector.
    dense = count * math.exp(math.lgamma(count / 2) - math.lgamma((count + 1) / 2)) / math.pi**0.5
    ratio = np.abs(changes).sum() / np.linalg.norm(changes, axis=1).sum()
    return float((dense - ratio) / (dense - 1))


def _mean_distance(pairs: np.ndarray) -> float:
    return float(np.linalg.norm(pairs[1] - pairs[0], axis=1).mean()) + 1e-12


def _explained(codes: Pairs, seen: Pairs) -> float:
    centre = seen.training[0].mean(axis=0)
    targets = seen.training[0] - centre
    axes = randomized_svd(targets, _PREDICTED_COMPONENTS, random_state=0)[2]
    forest = ExtraTreesRegressor(20, min_samples_leaf=3, random_state=0)
    forest.fit(codes.training[0], np.squeeze(targets @ axes.T))
    predicted = forest.predict(codes.held_out[0]).reshape(-1, len(axes)) @ axes
    deviations = seen.held_out[0] - centre
    return float(1 - np.mean((predicted - deviations) ** 2) / (np.mean(deviations**2) + 1e-12))


def _measure(codes: Pairs, seen: Pairs) -> Measures:
    known = codes.training[1] - codes.training[0]
    usual = np.abs(known).mean(axis=0) + 1e-12
    changes = (codes.held_out[1] - codes.held_out[0]) / usual
    expected = _mean_distance(seen.held_out) / _mean_distance(seen.training)
    roughness = float(np.abs(changes).mean() / expected)
    return Measures(_explained(codes, seen), sparsity(changes), roughness, sparsity(known / usual))


def _rows(table: pair_tables.PairTable, count: int) -> np.ndarray:
    """The ends of distinct windows, of shape (2, pairs), spread evenly over the table's weight."""
    marks = (np.arange(count) + 0.5) / count * table.weights.sum()
    chosen = np.unique(np.searchsorted(np.cumsum(table.weights), marks))
    assert table.later is not None
    return np.hstack([table.rows, table.later])[chosen][:, [0, -1]].T


def thumbnails_at(source: Source, rows: np.ndarray) -> np.ndarray:
    """What the linear baselines see of rows of any shape, with one more axis."""
    scaling = source.preprocessing
    parts = np.array_split(rows.ravel(), min(rows.size, rows.size * scaling.size // 2**22 + 1))
    small = [pace.thumbnails(scaling, source.observations(part), THUMBNAIL_SIDE) for part in parts]
    return np.concatenate(small).reshape(*rows.shape, -1)


def examine(data: Representation, gap: int) -> Findings:
    """Compares the codes of a model that was trained on `data` with that gap to linear ones."""
    source = data.source
    table = pair_tables.of_sequence(source, gap, held_out=False)
    features = thumbnails_at(source, np.zeros(1, int)).size
    most = min(_MOST_PAIRS, _MOST_VALUES // features)
    seen = thumbnails_at(source, _rows(table, most))
    unrelated = _mean_distance(np.stack([seen[0], np.random.default_rng(0).permutation(seen[0])]))
    jump = _mean_distance(seen) / unrelated if np.ptp(seen[0], axis=0).any() else 0.0
    movement = float(jump * table.weights.sum() / gap)
    stretch = int(np.clip(round(_JUMP / jump), 1, _LONGEST_STRETCH)) if jump else 1
    window = (1, stretch) if stretch > 1 else (1,)
    training, held_out = (
        pair_tables.of_sequence(source, gap, part, window) for part in (False, True)
    )
    rows = _rows(training, most)
    codes = data.codes(rows)
    active = codes[0].var(axis=0) > ACTIVE_VARIANCE
    count = int(active.sum())
    found = Findings(
        jump, movement, count, len(held_out.rows), 0, {}, codes[0].std(axis=0).tolist()
    )
    if not (count and jump and len(held_out.rows)):
        return found
    test_rows = _rows(held_out, most)
    thumbnails = Pairs(thumbnails_at(source, rows), thumbnails_at(source, test_rows))
    first, second = thumbnails.training
    contenders = {
        "model": Pairs(codes[..., active], data.codes(test_rows)[..., active]),
        "pca": Pairs(*map(linear_baselines.pca(first, count), thumbnails)),
        "sfa": Pairs(*map(linear_baselines.sfa(first, second, count), thumbnails)),
    }
    measures = {name: _measure(own, thumbnails) for name, own in contenders.items()}
    compared = math.ceil(min(test_rows.shape[1], held_out.weights.sum() / (gap * stretch)))
    return found._replace(compared_pairs=compared, measures=measures)
