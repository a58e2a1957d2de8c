"""Arrays to Matplotlib figures."""

from kerasgroup.plots.images import pairs, reconstructions, traversals

__all__ = ["pairs", "reconstructions", "traversals"]
