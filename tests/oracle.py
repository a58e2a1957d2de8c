"""The paired ELBO in float64 PyTorch, written from the paper's formulas and sharing no code."""

import torch
from torch.nn import functional


def encode(weights, images):
    """Two stride-2 convolutions, as for 16-pixel images, a dense layer and two heads."""
    hidden = images.permute(0, 3, 1, 2)
    for kernel, bias in (weights[0:2], weights[2:4]):
        hidden = functional.conv2d(hidden, kernel.permute(3, 2, 0, 1), bias, 2, 1).relu()
    hidden = (hidden.permute(0, 2, 3, 1).flatten(1) @ weights[4] + weights[5]).relu()
    return hidden @ weights[6] + weights[7], (hidden @ weights[8] + weights[9]).exp()


def decode(weights, latents):
    hidden = ((latents @ weights[0] + weights[1]).relu() @ weights[2] + weights[3]).relu()
    hidden = hidden.reshape(-1, 4, 4, 64).permute(0, 3, 1, 2)
    hidden = functional.conv_transpose2d(hidden, weights[4].permute(3, 2, 0, 1), weights[5], 2, 1)
    hidden = functional.conv_transpose2d(
        hidden.relu(), weights[6].permute(3, 2, 0, 1), weights[7], 2, 1
    )
    return hidden.permute(0, 2, 3, 1)


def paired_elbo(encoder, decoder, batch, noises, *, averaging, adaptive, beta):
    """Returns the logged losses, and the gradient for each encoder and decoder weight."""
    encoder, decoder = (
        [torch.tensor(weight, dtype=torch.float64, requires_grad=True) for weight in weights]
        for weights in (encoder, decoder)
    )
    images = [torch.tensor(batch[half], dtype=torch.float64) / 255 for half in ("first", "second")]
    (m1, v1), (m2, v2) = (encode(encoder, half) for half in images)
    if adaptive:
        delta = (v1 / v2 + (m1 - m2) ** 2 / v2 - 1 + v2.log() - v1.log()) / 2
        shared = delta < (delta.amax(1, keepdim=True) + delta.amin(1, keepdim=True)) / 2
    else:
        shared = torch.arange(m1.shape[1]) != torch.tensor(batch["changed_index"])[:, None]
    if averaging == "mean":
        merged_mean, merged_variance = (m1 + m2) / 2, (v1 + v2) / 2
    else:
        merged_mean = (m1 * v2 + m2 * v1) / (v1 + v2)
        merged_variance = {"product": 1, "doubled_product": 2}[averaging] * v1 * v2 / (v1 + v2)
    reconstruction = kl = 0
    for image, mean, variance, noise in zip(images, (m1, m2), (v1, v2), noises, strict=True):
        mean = torch.where(shared, merged_mean, mean)
        variance = torch.where(shared, merged_variance, variance)
        on = decode(decoder, mean + variance.sqrt() * torch.tensor(noise)).sigmoid()
        likelihood = image * on.log() + (1 - image) * (1 - on).log()
        reconstruction -= likelihood.sum((1, 2, 3)).mean() / 2
        kl += (mean**2 + variance - variance.log() - 1).sum(1).mean() / 4
    losses = {
        "loss": reconstruction + beta * kl,
        "reconstruction_loss": reconstruction,
        "kl_loss": kl,
        "elbo": -reconstruction - kl,
        "shared_latents": shared.sum(1).double().mean(),
    }
    gradients = torch.autograd.grad(losses["loss"], encoder + decoder)
    return {name: loss.item() for name, loss in losses.items()}, [g.numpy() for g in gradients]
