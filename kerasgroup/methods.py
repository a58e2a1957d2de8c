"""The built-in methods by name. This imports no Keras, so that a typo is caught at once."""

from typing import Any

from kerasgroup.errors import UsageError, check_choice

# Each is also the name of its class's module in `kerasgroup.models`.
CLASSES = {
    "ada_gvae": "AdaGVAE",
    "ada_mlvae": "AdaMLVAE",
    "gvae": "GVAE",
    "mlvae": "MLVAE",
    "sparse_contrastive": "SparseContrastive",
    "sparse_motion": "SparseMotion",
    "slow_vae": "SlowVAE",
    "beta_vae": "BetaVAE",
    "annealed_vae": "AnnealedVAE",
    "factor_vae": "FactorVAE",
    "beta_tcvae": "BetaTCVAE",
    "dip_vae_i": "DIPVAE",
    "dip_vae_ii": "DIPVAEII",
}
DEFAULT = "ada_gvae"
DEFAULT_FOR_SEQUENCES = "sparse_motion"
PRESETS = ("paper", "reference", "fast")


def name_of(method: Any) -> str:
    """A method's name, given that or its class. Runs and workers find a class by its name."""
    if isinstance(method, str):
        return method
    if not isinstance(method, type):
        raise UsageError(f"A method is a name, module:Class or a class; got {method!r}.")
    module = method.__module__
    name = method.__qualname__
    for known, own_name in CLASSES.items():
        if (module, name) == (f"kerasgroup.models.{known}", own_name):
            return known
    if module == "__main__" or "." in name:
        raise UsageError(
            f"Other processes could not import {method.__name__}. Define it at the top level of a "
            f"file such as mine.py, and import it from there or write 'mine:{method.__name__}'."
        )
    return f"{module}:{name}"


def check(method: str, preset: str | None = None) -> None:
    """A `module:Class` passes, since it may have presets of its own."""
    if ":" not in method:
        check_choice("method", method, [*CLASSES, "module:Class"])
        if preset is not None:
            check_choice("preset", preset, PRESETS)
