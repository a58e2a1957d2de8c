"""The figure that every plot returns."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """Shows in a notebook without pyplot, whose global list would keep every figure alive."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, layout="constrained")

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png")
        return stream.getvalue()


def plain(text: object) -> str:
    """Matplotlib would read a user's name with dollar signs as a formula."""
    return str(text).replace("$", r"\$")
