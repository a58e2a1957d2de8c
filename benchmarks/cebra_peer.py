"""Trains CEBRA's time-contrastive model, in a Python that has it, and saves the test codes.

Usage: cebra_peer.py ARRAYS.npz CODES.npy SECONDS SEED
"""

import json
import sys
import time

import cebra
import numpy as np
import torch

_TRIAL_STEPS = 200


def trained(rows: np.ndarray, steps: int, seed: int) -> tuple[cebra.CEBRA, float]:
    torch.manual_seed(seed)
    # Like ours, this one encodes each frame alone.
    model = cebra.CEBRA(
        model_architecture="offset1-model-mse",
        distance="euclidean",
        conditional="time",
        time_offsets=4,
        output_dimension=10,
        num_hidden_units=128,
        batch_size=256,
        learning_rate=1e-3,
        max_iterations=steps,
        device="cpu",
    )
    started = time.perf_counter()
    return model.fit(rows), time.perf_counter() - started


def main(arrays: str, codes: str, seconds: str, seed: str) -> None:
    data = np.load(arrays)
    steps, taken = _TRIAL_STEPS, 0.0
    while taken < float(seconds):
        steps = int(1.3 * steps * float(seconds) / taken) if taken else steps
        model, taken = trained(data["training"], steps, int(seed))
    np.save(codes, model.transform(data["test"]))
    print(json.dumps({"training_seconds": taken}))


if __name__ == "__main__":
    main(*sys.argv[1:])
