"""The compiled core of the booster: exact depth-3 regression trees, found quickly.

Each code is sorted once and cut into blocks. A node's residuals are summed by block, which
bounds the gain of every split inside a block, so only blocks that could hold the best split
are scanned row by row. The result is the split that a full scan would find.

Nodes are numbered as in a heap: the children of n are 2n + 1 and 2n + 2.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

DEPTH = 3
SPLITS = 2**DEPTH - 1
LEAVES = 2**DEPTH
LEARNING_RATE = 0.1
# With many classes, a leaf whose rows are confidently wrong has almost no curvature, and its
# uncapped Newton step throws the whole model off.
MAX_NEWTON_STEP = 30.0

_BLOCK_ROWS = 64
_TIED_VALUES = 1e-7  # scikit-learn never splits between closer values.
_TIED_GAINS = 1 - 1e-9
_PURE_VARIANCE = float(np.finfo(np.float64).eps)

_kernel = numba.njit(nogil=True, cache=True, error_model="numpy")


class SortedCodes(NamedTuple):
    values: np.ndarray  # (codes, rows)
    order: np.ndarray  # (codes, rows): the rows by ascending value.
    can_split: np.ndarray  # (codes, rows): whether a larger value follows this place in `order`.
    block_of: np.ndarray  # (rows, codes)
    block_starts: np.ndarray  # (codes, blocks + 1), places in `order`.


def sort_codes(codes: np.ndarray) -> SortedCodes:
    values = np.ascontiguousarray(codes.T, np.float32)
    rows = len(codes)
    order = np.argsort(values, axis=1, kind="stable")
    can_split = np.diff(np.take_along_axis(values, order, 1), append=np.inf) > _TIED_VALUES
    block_count = -(-rows // _BLOCK_ROWS)
    block_of = np.empty(codes.shape, np.uint32)
    block_starts = np.empty((len(values), block_count + 1), np.int64)
    for code, (rows_in_order, splits) in enumerate(zip(order, can_split, strict=True)):
        # Equal values share a block, so every block ends where a split may fall.
        first_equal = np.maximum.accumulate(np.arange(rows) * np.roll(splits, 1))
        blocks = first_equal // _BLOCK_ROWS
        block_of[rows_in_order, code] = blocks
        block_starts[code] = np.searchsorted(blocks, np.arange(block_count + 1))
    return SortedCodes(values, order.astype(np.uint32), can_split, block_of, block_starts)


@_kernel
def _sum_blocks(
    block_of: np.ndarray, rows: np.ndarray, residuals: np.ndarray, sums: np.ndarray
) -> None:
    """sums[code, block] = (positive residuals, negative residuals, rows)."""
    sums[:] = 0
    for row in rows:
        residual = residuals[row]
        sign = np.uint64(residual < 0)
        for code in range(block_of.shape[1]):
            block = block_of[row, code]
            sums[code, block, sign] += residual
            sums[code, block, 2] += 1


@_kernel
def _best_splits(
    codes: SortedCodes,
    residuals: np.ndarray,
    node_of: np.ndarray,
    node: int,
    sums: np.ndarray,
    size: int,
    mean: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each code's gain and largest left-hand value; exact for the codes that gain most.

    With `excess` the sum of (residual - mean) over the `left` rows, the squared error falls by
    excess² · size / (left · (size - left)). Gains here omit the factor `size`.
    """
    code_count, block_count, _ = sums.shape
    gains = np.zeros(code_count)
    cuts = np.zeros(code_count, np.float32)
    to_beat = 0.0
    for scan_rows in (False, True):
        for code in range(code_count):
            excess = left = 0.0
            for block in range(block_count):
                positive = sums[code, block, 0]
                negative = sums[code, block, 1]
                count = sums[code, block, 2]
                if count == 0:
                    continue
                if scan_rows:
                    drift = -count * mean
                    reach = max(
                        excess + positive + max(drift, 0), -(excess + negative + min(drift, 0))
                    )
                    fewest = left + 1
                    most = min(left + count, size - 1)
                    balance = min(fewest * (size - fewest), most * (size - most))
                    if reach * reach >= to_beat * _TIED_GAINS * balance:
                        row_excess = excess
                        row_left = left
                        start, stop = codes.block_starts[code, block : block + 2]
                        for place in range(start, stop):
                            row = codes.order[code, place]
                            inside = node_of[row] == node
                            row_excess += inside * (residuals[row] - mean)
                            row_left += inside
                            if codes.can_split[code, place] and left < row_left < size:
                                gain = row_excess**2 / (row_left * (size - row_left))
                                if gain > gains[code]:
                                    gains[code] = gain
                                    cuts[code] = codes.values[code, row]
                        to_beat = max(to_beat, gains[code])
                excess += positive + negative - count * mean
                left += count
                if not scan_rows and left < size:
                    to_beat = max(to_beat, excess * excess / (left * (size - left)))
    return gains, cuts


@_kernel
def grow_trees(
    classes: np.ndarray,
    codes: SortedCodes,
    labels: np.ndarray,
    odds: np.ndarray,
    inverse_total_odds: np.ndarray,
    split_codes: np.ndarray,
    thresholds: np.ndarray,
    leaf_values: np.ndarray,
    importance: np.ndarray,
) -> None:
    """Fits one boosting stage for `classes`, filling their entries in the other arrays.

    `odds` (classes, rows) is the exponential of the scores, so that a tree updates it with one
    exponential a leaf. `thresholds` starts infinite: an unsplit node sends every row left.
    """
    row_count = len(labels)
    class_count = len(odds)
    sums = np.empty((SPLITS, len(codes.values), codes.block_starts.shape[1] - 1, 3))
    residuals = np.empty(row_count)
    rows = np.empty(row_count, np.uint32)
    spare = np.empty(row_count, np.uint32)
    node_of = np.empty(row_count, np.uint8)
    starts = np.zeros(SPLITS + LEAVES, np.int64)
    stops = np.zeros(SPLITS + LEAVES, np.int64)
    for label in classes:
        class_odds = odds[label]
        for row in range(row_count):
            residuals[row] = (labels[row] == label) - class_odds[row] * inverse_total_odds[row]
            rows[row] = row
        stops[0] = row_count
        _sum_blocks(codes.block_of, rows, residuals, sums[0])

        for node in range(SPLITS + LEAVES):
            members = rows[starts[node] : stops[node]]
            size = len(members)
            total = squares = magnitude = 0.0
            for row in members:
                node_of[row] = node
                total += residuals[row]
                squares += residuals[row] ** 2
                magnitude += abs(residuals[row])
            if node >= SPLITS:
                # p(1 - p) is |residual| - residual², whichever class the row has.
                curvature = magnitude - squares
                step = total / curvature if curvature > 1e-150 * size else 0.0
                step *= (class_count - 1) / class_count
                value = LEARNING_RATE * min(max(step, -MAX_NEWTON_STEP), MAX_NEWTON_STEP)
                leaf_values[label, node - SPLITS] = value
                growth = np.exp(value)
                for row in members:
                    class_odds[row] *= growth
                continue

            left_size = size
            if size > 1 and squares / size - (total / size) ** 2 > _PURE_VARIANCE:
                gains, cuts = _best_splits(
                    codes, residuals, node_of, node, sums[node], size, total / size
                )
                if gains.max() > 0:
                    # scikit-learn picks among equally good codes at random; sharing the
                    # credit gives its average.
                    tied = gains >= gains.max() * _TIED_GAINS
                    importance[label] += tied * (gains.max() * size / tied.sum())
                    code = np.argmax(tied)
                    split_codes[label, node] = code
                    left_size, thresholds[label, node] = _partition(
                        members, codes.values[code], cuts[code], spare
                    )
            left = 2 * node + 1
            right = 2 * node + 2
            starts[left] = starts[node]
            stops[right] = stops[node]
            stops[left] = starts[right] = starts[node] + left_size
            if right < SPLITS:
                small, large = (left, right) if 2 * left_size < size else (right, left)
                _sum_blocks(
                    codes.block_of, rows[starts[small] : stops[small]], residuals, sums[small]
                )
                np.subtract(sums[node], sums[small], sums[large])


@_kernel
def _partition(
    rows: np.ndarray, values: np.ndarray, cut: float, spare: np.ndarray
) -> tuple[Any, float]:
    """Moves rows with values up to `cut` to the front; returns their count and the threshold."""
    left = right = np.uint64(0)
    for row in rows:
        goes_left = values[row] <= cut
        rows[left] = spare[right] = row
        left += np.uint64(goes_left)
        right += np.uint64(not goes_left)
    next_value = np.inf
    for place in range(right):
        rows[left + place] = spare[place]
        next_value = min(next_value, values[spare[place]])
    return np.int64(left), (np.float64(cut) + next_value) / 2


@_kernel
def add_tree_scores(
    classes: np.ndarray,
    values: np.ndarray,
    split_codes: np.ndarray,
    thresholds: np.ndarray,
    leaf_values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Adds all stages' leaf values to scores[classes], for values of shape (codes, rows)."""
    for label in classes:
        class_scores = scores[label]
        for stage in range(len(split_codes)):
            code = split_codes[stage, label]
            limit = thresholds[stage, label]
            leaf = leaf_values[stage, label]
            # Taking every branch and then selecting lets the compiler use vector instructions.
            v0 = values[code[0]]
            v1 = values[code[1]]
            v2 = values[code[2]]
            v3 = values[code[3]]
            v4 = values[code[4]]
            v5 = values[code[5]]
            v6 = values[code[6]]
            t0, t1, t2, t3, t4, t5, t6 = limit
            l0, l1, l2, l3, l4, l5, l6, l7 = leaf
            for row in range(values.shape[1]):
                a = l1 if v3[row] > t3 else l0
                b = l3 if v4[row] > t4 else l2
                c = l5 if v5[row] > t5 else l4
                d = l7 if v6[row] > t6 else l6
                left = b if v1[row] > t1 else a
                right = d if v2[row] > t2 else c
                class_scores[row] += right if v0[row] > t0 else left
