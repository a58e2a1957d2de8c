"""The Wild Relation Network (Barrett et al., 2018), which answers reasoning puzzles."""

import dataclasses
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.evaluation.reasoning.puzzles import CANDIDATES

_CONTEXT = 8
SEARCH_SPACE: dict[str, tuple[Any, ...]] = {
    "learning_rate": (0.01, 0.001, 0.0001),
    "edge_layers": (2, 3, 4),
    "edge_units": (256, 512),
    "graph_layers": (1, 2),
    "graph_units": (128, 256),
    "dropout": (0.0, 0.25, 0.5, 0.75),
}


@dataclasses.dataclass(frozen=True)
class Configuration:
    learning_rate: float = 0.001
    edge_layers: int = 2
    edge_units: int = 256
    graph_layers: int = 2
    graph_units: int = 256
    dropout: float = 0.0

    @classmethod
    def sample(cls, rng: np.random.Generator) -> "Configuration":
        return cls(**{name: rng.choice(values).item() for name, values in SEARCH_SPACE.items()})


class WReN(keras.Model):
    """From (puzzles, 14 panels, ...) to a logit for each candidate.

    Panels are embeddings, or with `from_pixels` images that a small CNN learns to embed.
    """

    def __init__(self, configuration: Configuration, seed: int, from_pixels: bool = False) -> None:
        super().__init__()
        seeds = iter(np.random.default_rng(seed).integers(2**31 - 1, size=32).tolist())

        def options(activation: str | None = "relu") -> dict[str, Any]:
            initializer = keras.initializers.LecunNormal(next(seeds))
            return {"activation": activation, "kernel_initializer": initializer}

        c = configuration
        dense = keras.layers.Dense
        self.convolutions = [
            keras.layers.Conv2D(filters, 4, 2, "same", "channels_last", **options())
            for filters in ((32, 32, 64, 64) if from_pixels else ())
        ]
        self.edge_mlp = [dense(c.edge_units, **options()) for _ in range(c.edge_layers)]
        self.graph_mlp = [dense(c.graph_units, **options()) for _ in range(c.graph_layers)]
        self.dropout = keras.layers.Dropout(c.dropout, (1, 1, c.graph_units), seed=next(seeds))
        self.logit = dense(1, **options(None))

    def _embed(self, panels: Tensor) -> Tensor:
        if not self.convolutions:
            return panels
        hidden = ops.reshape(panels, (-1, *panels.shape[2:]))
        for layer in self.convolutions:
            hidden = layer(hidden)
        return ops.reshape(hidden, (-1, panels.shape[1], int(np.prod(hidden.shape[1:]))))

    def _relations(self, nodes: Tensor, edges: np.ndarray) -> Tensor:
        """The edge MLP's outputs for edges of shape (count, 2)."""
        hidden = ops.take(nodes, edges.ravel(), axis=1)
        hidden = ops.reshape(hidden, (-1, len(edges), 2 * nodes.shape[-1]))
        for layer in self.edge_mlp:
            hidden = layer(hidden)
        return hidden

    def call(self, panels: Tensor, training: bool = False) -> Tensor:
        embedded = self._embed(panels)
        places = np.eye(9, dtype="float32")[np.minimum(np.arange(_CONTEXT + CANDIDATES), _CONTEXT)]
        tags = ops.zeros_like(embedded[..., :1]) + ops.convert_to_tensor(places)
        nodes = ops.concatenate([embedded, tags], axis=-1)
        # The 64 edges within the context serve all six candidates: 166 edges in place of 486.
        context = range(_CONTEXT)
        common = np.array([(a, b) for a in context for b in context])
        own = np.array(
            [
                [(new, new), *((new, old) for old in context), *((old, new) for old in context)]
                for new in range(_CONTEXT, _CONTEXT + CANDIDATES)
            ]
        )
        relations = self._relations(nodes, own.reshape(-1, 2))
        relations = ops.reshape(relations, (-1, *own.shape[:2], relations.shape[-1]))
        hidden = ops.sum(relations, 2) + ops.sum(self._relations(nodes, common), 1, keepdims=True)
        for layer in self.graph_mlp:
            hidden = layer(hidden)
        return self.logit(self.dropout(hidden, training=training))[..., 0]
