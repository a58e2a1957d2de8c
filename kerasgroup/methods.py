"""The built-in methods by name. This imports no Keras, so that a typo is caught at once."""

from kerasgroup.errors import check_choice

# Each with its module and class in `kerasgroup.models`.
CLASSES = {
    "ada_gvae": ("adaptive", "AdaGVAE"),
    "ada_mlvae": ("adaptive", "AdaMLVAE"),
    "gvae": ("labelled", "GVAE"),
    "mlvae": ("labelled", "MLVAE"),
    "sparse_contrastive": ("sparse_contrastive", "SparseContrastive"),
    "sparse_motion": ("sparse_motion", "SparseMotion"),
    "slow_vae": ("slow_vae", "SlowVAE"),
    "beta_vae": ("beta_vae", "BetaVAE"),
    "annealed_vae": ("annealed_vae", "AnnealedVAE"),
    "factor_vae": ("factor_vae", "FactorVAE"),
    "beta_tcvae": ("beta_tcvae", "BetaTCVAE"),
    "dip_vae_i": ("dip_vae", "DIPVAE"),
    "dip_vae_ii": ("dip_vae", "DIPVAEII"),
}
DEFAULT = "ada_gvae"
DEFAULT_FOR_SEQUENCES = "sparse_motion"
PRESETS = ("paper", "reference", "fast")


def check(method: str, preset: str | None = None) -> None:
    """A `module:Class` passes, since it may have presets of its own."""
    if ":" not in method:
        check_choice("method", method, [*CLASSES, "module:Class"])
        if preset is not None:
            check_choice("preset", preset, PRESETS)
