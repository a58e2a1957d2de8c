"""The paired ELBO, which the paper's four weakly-supervised models all maximise."""

from typing import Any, ClassVar

from keras import ops

from kerasgroup import gaussians, networks, replicas
from kerasgroup.backend import Logs, Tensor
from kerasgroup.errors import UsageError, check_integer, check_number
from kerasgroup.gaussians import Gaussian
from kerasgroup.layers import GaussianSampling
from kerasgroup.models import contrast
from kerasgroup.models.base import PairModel

# Contrastive codes spread about this much wider than the prior.
_CONTRASTIVE_SCALE = 5.0


class PairedVAE(PairModel):
    """loss = reconstruction + beta · KL, each a mean over both halves of the pairs.

    Both terms use the posteriors after `merge` has averaged their shared latents.

    Args:
        beta: the weight of the KL term.
        contrastive_steps: for this many first steps the contrastive loss leads the encoder,
            while the decoder learns as usual. This is not in the paper.
    """

    logged = ("reconstruction_loss", "kl_loss", "elbo", "shared_latents")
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

    def __init__(self, *, beta: float = 1.0, contrastive_steps: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_number("beta", beta)
        check_integer("contrastive_steps", contrastive_steps, 0)
        self.beta, self.contrastive_steps = beta, contrastive_steps
        self.sampling = GaussianSampling(self.seed)

    def merge(self, first: Gaussian, second: Gaussian, batch: Logs) -> tuple[Any, ...]:
        """Both posteriors after averaging, and the mask of the latents that were averaged."""
        raise NotImplementedError

    def check_networks(self, encoded: Logs, decoded: Tensor, shape: tuple[int, ...]) -> None:
        if "log_variance" not in encoded:
            raise UsageError("The encoder of a VAE must return (mean, log_variance).")
        super().check_networks(encoded, decoded, shape)

    def compute_losses(self, batch: Logs, training: bool) -> Logs:
        observations = ops.concatenate([batch["first"], batch["second"]])
        encoded = networks.run_encoder(self.encoder, observations, training)
        means, log_variances = (ops.split(encoded[name], 2) for name in ("mean", "log_variance"))
        first, second, shared = self.merge(
            (means[0], log_variances[0]), (means[1], log_variances[1]), batch
        )
        # One draw a half keeps each pair's noise the same however the batch is split up.
        latents = ops.concatenate([self.sampling(first), self.sampling(second)])
        decoded = self.decoder(latents, training=training)
        reconstruction = ops.mean(self.reconstruction_losses(observations, decoded))
        both_kls = gaussians.kl_to_prior(first) + gaussians.kl_to_prior(second)
        kl = ops.mean(ops.sum(both_kls, axis=1)) / 2
        loss = reconstruction + self.beta * kl
        if training and self.contrastive_steps:
            loss = loss + self._contrastive_start(means)
        return {
            "loss": loss,
            "reconstruction_loss": reconstruction,
            "kl_loss": kl,
            "elbo": -(reconstruction + kl),
            "shared_latents": ops.mean(ops.sum(ops.cast(shared, "float32"), axis=1)),
        }

    def _contrastive_start(self, means: list[Tensor]) -> Tensor:
        progress = ops.cast(self.step, "float32") / self.contrastive_steps
        first, second = (replicas.gather_batch(_CONTRASTIVE_SCALE * mean) for mean in means)
        weights, tolerance = ops.ones((self.latent_dim,)), contrast.tolerance_at(progress)
        contrastive, dependence = contrast.partner_terms(first, second, weights, tolerance)
        loss = contrastive + contrast.INDEPENDENCE * dependence
        # The ELBO is a sum over pixels; this weight outpulls it wherever both have a say.
        return ops.where(progress < 1, self.ready().size * loss, 0.0)


def with_doubled_product(presets: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The presets of an ML-VAE, whose variance the released code doubles."""
    return presets | {"reference": presets["reference"] | {"averaging": "doubled_product"}}
