"""Times the paper's Ada-GVAE step in disent, or in a plain PyTorch loop; prints JSON.

This runs under an interpreter that has disent, and does not import kerasgroup.

    python benchmarks/peers.py disent|pytorch GRID.npz WARM_UP STEPS
"""

import itertools
import json
import math
import sys
import time
import timeit
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

PAIRS, LATENTS = 64, 10
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ENCODED_VALUES = 4800 * 64 * 64 * 3
Measured = dict[str, float]


def _step(times: list[float], warm_up: int) -> Measured:
    return {"step": 1000 * float(np.median(np.diff(times[warm_up:])))}


def time_disent(grid: np.ndarray, warm_up: int, steps: int) -> Measured:
    import lightning
    from disent.dataset import DisentDataset
    from disent.dataset.data import ArrayGroundTruthData
    from disent.dataset.sampling import GroundTruthPairOrigSampler
    from disent.dataset.transform import ToImgTensorF32
    from disent.frameworks.vae import AdaVae
    from disent.model import AutoEncoder
    from disent.model.ae import DecoderConv64, EncoderConv64

    sizes, shape = grid.shape[:3], grid.shape[3:]
    data = ArrayGroundTruthData(grid.reshape(-1, *shape), tuple(map(str, sizes)), sizes)
    pairs = DisentDataset(data, GroundTruthPairOrigSampler(p_k=1), transform=ToImgTensorF32())
    networks = AutoEncoder(
        EncoderConv64(data.x_shape, LATENTS, z_multiplier=2), DecoderConv64(data.x_shape, LATENTS)
    )
    config = AdaVae.cfg(optimizer="adam", optimizer_kwargs={"lr": 1e-4}, recon_loss="bce", beta=1)
    times = []

    class Clock(lightning.Callback):
        def on_train_batch_end(self, *_: Any) -> None:
            times.append(time.perf_counter())

    lightning.Trainer(
        max_steps=warm_up + steps,
        accelerator=DEVICE,
        devices=1,
        callbacks=[Clock()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    ).fit(AdaVae(networks, cfg=config), torch.utils.data.DataLoader(pairs, PAIRS, shuffle=True))
    return _step(times, warm_up)


def _perceptron(*widths: int) -> list[nn.Module]:
    layers = [
        part for a, b in itertools.pairwise(widths) for part in (nn.Linear(a, b), nn.ReLU(True))
    ]
    return layers[:-1]


def _networks(shape: tuple[int, ...]) -> tuple[nn.Module, ...]:
    """The layers that kerasgroup builds for that shape."""
    if len(shape) == 1:
        encoder = _perceptron(shape[0], 256, 256, 256, 2 * LATENTS)
        decoder = _perceptron(LATENTS, 256, 256, 256, shape[0])
        return tuple(nn.Sequential(*layers).to(DEVICE) for layers in (encoder, decoder))
    channels = [shape[2], 32, 32, 64, 64, 64][: int(math.log2(shape[0])) - 1]
    widths = list(itertools.pairwise(channels))
    down = [part for a, b in widths for part in (nn.Conv2d(a, b, 4, 2, 1), nn.ReLU(True))]
    up = [part for a, b in widths[::-1] for part in (nn.ReLU(), nn.ConvTranspose2d(b, a, 4, 2, 1))]
    encoder = [*down, nn.Flatten(), *_perceptron(1024, 256, 2 * LATENTS)]
    decoder = [*_perceptron(LATENTS, 256, 1024), nn.Unflatten(1, (64, 4, 4)), *up]
    layout = torch.channels_last
    return tuple(
        nn.Sequential(*part).to(DEVICE, memory_format=layout) for part in (encoder, decoder)
    )


def _scaled(observations: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(observations).to(DEVICE)
    return (tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor) / 255


def _time_encoder(encoder: nn.Module, rows: np.ndarray) -> Measured:
    @torch.inference_mode()
    def encode(part: np.ndarray) -> None:
        for start in range(0, len(part), 256):
            encoder(_scaled(part[start : start + 256])).cpu().numpy()

    def milliseconds(part: np.ndarray, repeats: int) -> float:
        encode(part)
        return 1000 * float(
            np.median(timeit.repeat(lambda: encode(part), number=1, repeat=repeats))
        )

    rows = rows[: ENCODED_VALUES // rows[0].size]
    bulk = 1000 * len(rows) / milliseconds(rows, 3)
    return {
        "encode": bulk,
        "one": milliseconds(rows[:1], 100),
        "batch": milliseconds(rows[:256], 10),
    }


def time_pytorch(grid: np.ndarray, warm_up: int, steps: int) -> Measured:
    sizes, shape, rng = grid.shape[:3], grid.shape[3:], np.random.default_rng(0)
    encoder, decoder = _networks(shape)
    likelihood: Any = (
        functional.binary_cross_entropy_with_logits if shape[1:] else functional.mse_loss
    )
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 1e-4)
    times = []
    for _ in range(warm_up + steps):
        first, redrawn = rng.integers(sizes, size=(2, PAIRS, len(sizes)))
        moves = np.arange(len(sizes)) == rng.integers(len(sizes), size=(PAIRS, 1))
        factors = np.concatenate([first, np.where(moves, redrawn, first)])
        images = _scaled(grid[tuple(factors.T)])
        mean, log_variance = encoder(images).view(2, PAIRS, 2, LATENTS).unbind(2)
        variance = log_variance.exp()
        delta = (variance[0] + (mean[0] - mean[1]) ** 2) / variance[1] + log_variance.diff(dim=0)[0]
        shared = delta < (delta.amax(1, keepdim=True) + delta.amin(1, keepdim=True)) / 2
        mean, variance = (torch.where(shared, each.mean(0), each) for each in (mean, variance))
        logits = decoder((mean + variance.sqrt() * torch.randn_like(mean)).flatten(0, 1))
        reconstruction = likelihood(logits, images, reduction="sum")
        kl = (mean**2 + variance - variance.log() - 1).sum() / 2
        optimizer.zero_grad()
        ((reconstruction + kl) / len(images)).backward()
        optimizer.step()
        times.append(time.perf_counter())
    return _step(times, warm_up) | _time_encoder(encoder, grid.reshape(-1, *shape))


if __name__ == "__main__":
    peer, path, warm_up, steps = sys.argv[1:]
    with np.load(path) as arrays:
        images = arrays["images"]
        grid = images.reshape(*(arrays["factors"][-1] + 1), *images.shape[1:])
    timer = {"disent": time_disent, "pytorch": time_pytorch}[peer]
    print(json.dumps(timer(grid, int(warm_up), int(steps))))
