"""The objectives in float64 PyTorch, written from the paper's formulas and sharing no code."""

import itertools
import math

import torch
from torch.distributions import Normal, kl_divergence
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


def judge(weights, latents):
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        latents = functional.leaky_relu(latents @ kernel + bias, 0.2)
    return latents @ weights[-2] + weights[-1]


def dip_penalty(mean, variance, lambda_od, second_kind):
    covariance = torch.cov(mean.T, correction=0) + second_kind * torch.diag(variance.mean(0))
    diagonal = covariance.diagonal()
    off_diagonal = (covariance**2).sum() - (diagonal**2).sum()
    return lambda_od * (off_diagonal + (1 if second_kind else 10) * ((diagonal - 1) ** 2).sum())


def baseline(method, networks, halves, noises, order, beta=1.0, gamma=10.0, **settings):
    """The losses at step 2, and the gradients of all networks in one list."""
    networks = [
        [torch.tensor(weight, dtype=torch.float64, requires_grad=True) for weight in weights]
        for weights in networks
    ]
    count = 2 if method == "slow_vae" else 1
    images = torch.tensor(halves[:count], dtype=torch.float64).flatten(0, 1) / 255
    mean, variance = encode(networks[0], images)
    posterior = Normal(mean, variance.sqrt())
    latents = mean + posterior.scale * torch.cat(list(map(torch.tensor, noises[:count])))
    logits = decode(networks[1], latents)
    loss = functional.binary_cross_entropy_with_logits(logits, images, reduction="sum") / len(mean)
    kl = kl_divergence(posterior, Normal(0.0, 1.0)).sum(1).mean()
    losses, of_judge = {"reconstruction_loss": loss, "kl_loss": kl}, []
    if method == "beta_vae":
        loss = loss + beta * kl
    elif method == "annealed_vae":
        loss = loss + gamma * (kl - settings["capacity"] * 2 / settings["annealing_steps"]).abs()
    elif method == "beta_tcvae":
        densities = torch.stack([posterior.log_prob(sample) for sample in latents]).exp()
        ratios = densities.prod(2).sum(1) / densities.sum(1).prod(1)
        loss = loss + kl + (beta - 1) * ratios.log().mean()
    elif method.startswith("dip_vae"):
        loss = loss + kl + dip_penalty(mean, variance, settings["lambda_od"], method.endswith("ii"))
    elif method == "factor_vae":
        real, fake = (
            judge(networks[2], z) for z in (latents, latents.gather(0, torch.tensor(order)))
        )
        loss = loss + kl + gamma * (real[:, 0] - real[:, 1]).mean()
        truth = torch.arange(2).repeat_interleave(len(real))
        losses["discriminator_loss"] = functional.cross_entropy(torch.cat([real, fake]), truth)
        of_judge = torch.autograd.grad(losses["discriminator_loss"], networks[2], retain_graph=True)
    else:
        change, scale = (mean[:6] - mean[6:]).repeat(2, 1), posterior.scale
        standard = Normal(0.0, 1.0)
        # The mean of a folded normal.
        distance = 2 * scale * standard.log_prob(change / scale).exp()
        distance = distance + change * (1 - 2 * standard.cdf(-change / scale))
        cross_entropy = (6 * distance - math.log(3)).sum() / 6
        loss = 2 * loss + kl + gamma * (cross_entropy - posterior.entropy().sum(1).mean())
    gradients = [*torch.autograd.grad(loss, networks[0] + networks[1]), *of_judge]
    values = {name: value.item() for name, value in (losses | {"loss": loss}).items()}
    return values, [gradient.numpy() for gradient in gradients]


def contrastive_terms(first, second, weights, tolerance, alike=()):
    """InfoNCE, the dependence of codes and their redundancy, one comparison at a time."""
    codes, pairs = torch.cat([first, second]), len(first)
    rows = range(2 * pairs)

    def agree(a, b):
        return (1 + (tolerance - (codes[a] - codes[b]).abs()).exp()).log()

    def correlations(samples, floor):
        covariance = torch.cov(torch.stack(samples).T, correction=0)
        scales = (covariance.diagonal() + floor).sqrt()
        return covariance / torch.outer(scales, scales)

    info_nce = 0
    for a in rows:
        answers = [weights @ agree(a, b) for b in rows if b != a and {a, b} not in alike]
        right = weights @ agree(a, (a + pairs) % (2 * pairs))
        info_nce += (torch.stack(answers).logsumexp(0) - right) / len(rows)
    unrelated = [(a, b) for a in rows for b in rows if (a - b) % pairs and {a, b} not in alike]
    apart = correlations([agree(a, b) for a, b in unrelated], 1e-3)
    within = correlations([agree(a, a + pairs).detach() for a in range(pairs)], 1e-6)
    dependence = redundancy = 0
    for i, j in itertools.combinations(range(first.shape[1]), 2):
        dependence += apart[i, j] ** 2
        redundancy += within[i, j].relu() ** 4 * weights[i] * weights[j]
    return info_nce, dependence, redundancy
