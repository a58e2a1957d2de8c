"""Arrays to Matplotlib figures."""

from kerasgroup.plots.images import reconstructions, traversals

__all__ = ["reconstructions", "traversals"]
