"""What every variational method shares: posteriors, sampling, and the terms of the ELBO."""

from collections.abc import Sequence
from typing import Any, ClassVar

from keras import ops

from kerasgroup.backend import Encoded, Losses, Tensor, TensorBatch
from kerasgroup.backend.cpu import micro_batches
from kerasgroup.errors import UsageError
from kerasgroup.layers import GaussianSampling
from kerasgroup.losses import gaussians
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.base import PairModel

PUBLISHED_BETAS = ("beta", (1, 2, 4, 6, 8, 16))


class VAE(PairModel):
    logged: ClassVar[tuple[str, ...]] = ("reconstruction_loss", "kl_loss", "elbo")
    selected_by = "reconstruction_loss"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "reference": {"architecture": "reference", "sampler": "reference"},
        "fast": {
            "architecture": "compact",
            "update_rule": "muon",
            "learning_rate": 2e-3,
            "steps": 1500,
        },
    }

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sampling = GaussianSampling(self.seed)

    def check_networks(self, encoded: Encoded, decoded: Tensor, shape: tuple[int, ...]) -> None:
        if "log_variance" not in encoded:
            raise UsageError("The encoder of a VAE must return (mean, log_variance).")
        super().check_networks(encoded, decoded, shape)

    def posteriors(self, batch: TensorBatch, training: bool) -> tuple[list[Tensor], list[Gaussian]]:
        """The observations and the posteriors of each half that the method sees."""
        halves = [batch[half] for half in self.batch_keys[:2]]
        encoded = self.encode_parts(halves, training)
        parts = (ops.split(encoded[name], len(halves)) for name in ("mean", "log_variance"))
        return halves, list(zip(*parts, strict=True))

    def elbo_terms(
        self, observations: Sequence[Tensor], posteriors: Sequence[Gaussian], training: bool
    ) -> tuple[Losses, Tensor]:
        """Means over all observations, and the latents that were drawn."""
        # One draw a half keeps each pair's noise the same however the batch is split up.
        latents = [self.sampling(posterior) for posterior in posteriors]
        count = micro_batches.count(self, self.decoder)
        losses = [
            self.reconstruction_losses(targets, self.decoder(codes, training=training))
            for targets, codes in zip(
                micro_batches.cut(observations, count),
                micro_batches.cut(latents, count),
                strict=True,
            )
        ]
        reconstruction = ops.mean(ops.concatenate(losses))
        kl = ops.mean(ops.sum(sum(map(gaussians.kl_to_prior, posteriors)), axis=1)) / len(
            posteriors
        )
        terms = {"reconstruction_loss": reconstruction, "kl_loss": kl}
        return terms | {"elbo": -(reconstruction + kl)}, ops.concatenate(latents)


class UnpairedVAE(VAE):
    """A baseline that sees only the first observation of each pair, or bare observations.

    loss = reconstruction + `regulariser`
    """

    is_paired = False

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Losses:
        """Its value under "loss", and any further losses to log or to train with."""
        raise NotImplementedError

    def compute_losses(self, batch: TensorBatch, training: bool) -> Losses:
        observations, posteriors = self.posteriors(batch, training)
        terms, latents = self.elbo_terms(observations, posteriors, training)
        own = self.regulariser(posteriors[0], latents, terms["kl_loss"])
        return terms | own | {"loss": terms["reconstruction_loss"] + own["loss"]}
