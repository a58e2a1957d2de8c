"""The paired ELBO, which the paper's four weakly-supervised models all maximise."""

from typing import Any

from keras import ops

from kerasgroup import replicas
from kerasgroup.backend import Losses, Tensor, TensorBatch
from kerasgroup.errors import check_integer, check_settings
from kerasgroup.losses import contrastive
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.vae import PUBLISHED_BETAS, VAE

# Contrastive codes spread about this much wider than the prior.
_CONTRASTIVE_SCALE = 5.0


class PairedVAE(VAE):
    """loss = reconstruction + beta · KL, each a mean over both halves of the pairs.

    Both terms use the posteriors after `merge` has averaged their shared latents.

    Args:
        beta: the weight of the KL term.
        contrastive_steps: for this many first steps the contrastive loss leads the encoder,
            while the decoder learns as usual. This is not in the paper.
    """

    logged = (*VAE.logged, "shared_latents")
    published_values = PUBLISHED_BETAS

    def __init__(self, *, beta: float = 1.0, contrastive_steps: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_settings(beta=beta)
        check_integer("contrastive_steps", contrastive_steps, 0)
        self.beta = beta
        self.contrastive_steps = contrastive_steps

    def merge(self, first: Gaussian, second: Gaussian, batch: TensorBatch) -> tuple[Any, ...]:
        """Both posteriors after averaging, and the mask of the latents that were averaged."""
        raise NotImplementedError

    def compute_losses(self, batch: TensorBatch, training: bool) -> Losses:
        observations, own = self.posteriors(batch, training)
        *merged, shared = self.merge(own[0], own[1], batch)
        terms, _ = self.elbo_terms(observations, merged, training)
        loss = terms["reconstruction_loss"] + self.beta * terms["kl_loss"]
        if training and self.contrastive_steps and not self.is_continued:
            terms["added_loss"] = self._contrastive_start([mean for mean, _ in own])
        shared_latents = ops.mean(ops.sum(ops.cast(shared, "float32"), axis=1))
        return terms | {"loss": loss, "shared_latents": shared_latents}

    def _contrastive_start(self, means: list[Tensor]) -> Tensor:
        progress = self.progress(self.contrastive_steps)
        first, second = (replicas.gather_batch(_CONTRASTIVE_SCALE * mean) for mean in means)
        weights = ops.ones((self.latent_dim,))
        tolerance = contrastive.tolerance_at(progress)
        info_nce, dependence = contrastive.info_nce_and_dependence(
            first, second, weights, tolerance
        )
        loss = info_nce + contrastive.INDEPENDENCE * dependence
        # The ELBO is a sum over pixels; this weight outpulls it wherever both have a say.
        return ops.where(progress < 1, self.ready().size * loss, 0.0)


def with_doubled_product(presets: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The presets of an ML-VAE, whose variance the released code doubles."""
    return presets | {"reference": presets["reference"] | {"averaging": "doubled_product"}}
