"""Times the paper's Ada-GVAE step in disent, or in a plain PyTorch loop; prints ms a step.

This runs under an interpreter that has disent, and does not import kerasgroup.

    python benchmarks/peers.py disent|pytorch GRID.npz WARM_UP STEPS
"""

import sys
import time
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

PAIRS, LATENTS = 64, 10


def time_disent(grid: np.ndarray, warm_up: int, steps: int) -> float:
    import lightning
    from disent.dataset import DisentDataset
    from disent.dataset.data import ArrayGroundTruthData
    from disent.dataset.sampling import GroundTruthPairOrigSampler
    from disent.dataset.transform import ToImgTensorF32
    from disent.frameworks.vae import AdaVae
    from disent.model import AutoEncoder
    from disent.model.ae import DecoderConv64, EncoderConv64

    sizes, shape = grid.shape[:-3], grid.shape[-3:]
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
        accelerator="cpu",
        callbacks=[Clock()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    ).fit(AdaVae(networks, cfg=config), torch.utils.data.DataLoader(pairs, PAIRS, shuffle=True))
    return times[-1] - times[warm_up - 1]


def _networks(channels: int) -> tuple[nn.Module, nn.Module]:
    widths = [(channels, 32), (32, 32), (32, 64), (64, 64)]
    down = [part for a, b in widths for part in (nn.Conv2d(a, b, 4, 2, 1), nn.ReLU())]
    up = [part for a, b in widths[::-1] for part in (nn.ReLU(), nn.ConvTranspose2d(b, a, 4, 2, 1))]
    to_latents = [nn.Flatten(), nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, 2 * LATENTS)]
    from_latents = [nn.Linear(LATENTS, 256), nn.ReLU(), nn.Linear(256, 1024)]
    encoder = nn.Sequential(*down, *to_latents)
    decoder = nn.Sequential(*from_latents, nn.Unflatten(1, (64, 4, 4)), *up)
    return tuple(net.to(memory_format=torch.channels_last) for net in (encoder, decoder))


def time_pytorch(grid: np.ndarray, warm_up: int, steps: int) -> float:
    sizes, rng = grid.shape[:-3], np.random.default_rng(0)
    encoder, decoder = _networks(grid.shape[-1])
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 1e-4)
    times = []
    for _ in range(warm_up + steps):
        first, redrawn = rng.integers(sizes, size=(2, PAIRS, len(sizes)))
        moves = np.arange(len(sizes)) == rng.integers(len(sizes), size=(PAIRS, 1))
        factors = np.concatenate([first, np.where(moves, redrawn, first)])
        images = torch.from_numpy(grid[tuple(factors.T)]).permute(0, 3, 1, 2) / 255
        mean, log_variance = encoder(images).view(2, PAIRS, 2, LATENTS).unbind(2)
        variance = log_variance.exp()
        delta = (variance[0] + (mean[0] - mean[1]) ** 2) / variance[1] + log_variance.diff(dim=0)[0]
        shared = delta < (delta.amax(1, keepdim=True) + delta.amin(1, keepdim=True)) / 2
        mean, variance = (torch.where(shared, each.mean(0), each) for each in (mean, variance))
        logits = decoder((mean + variance.sqrt() * torch.randn_like(mean)).flatten(0, 1))
        reconstruction = functional.binary_cross_entropy_with_logits(
            logits, images, reduction="sum"
        )
        kl = (mean**2 + variance - variance.log() - 1).sum() / 2
        optimizer.zero_grad()
        ((reconstruction + kl) / len(images)).backward()
        optimizer.step()
        times.append(time.perf_counter())
    return times[-1] - times[warm_up - 1]


if __name__ == "__main__":
    peer, path, warm_up, steps = sys.argv[1:]
    timer = {"disent": time_disent, "pytorch": time_pytorch}[peer]
    print(1000 * timer(np.load(path)["grid"], int(warm_up), int(steps)) / int(steps))
