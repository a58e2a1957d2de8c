"""Trains a relation network to answer puzzles from frozen codes, or from a baseline."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from scipy.special import log_softmax

from kerasgroup.errors import UsageError
from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.reasoning.puzzles import PuzzleMaker
from kerasgroup.evaluation.reasoning.wren import Configuration, WReN
from kerasgroup.evaluation.representation import Representation
from kerasgroup.utils import progress

_BATCH_SIZE = 32
_Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def _embed(
    kind: str, panels: np.ndarray, maker: PuzzleMaker, representation: Representation
) -> np.ndarray:
    if kind == "factors":
        return panels / (maker.sizes - 1) - 0.5
    if kind == "one_hot":
        parts = [np.eye(size)[panels[..., factor]] for factor, size in enumerate(maker.sizes)]
        return np.concatenate(parts, axis=-1)
    source = representation.source
    rows = source.require_grid("reasoning").rows(maker.on_full_grid(panels))
    if kind == "codes":
        return representation.codes(rows)
    if source.preprocessing.kind == "vector":
        raise UsageError("The cnn embedding needs images.")
    scaled = source.preprocessing.scaled(source.observations(rows.ravel()))
    return scaled.reshape(*rows.shape, *source.preprocessing.shape)


def _measure(model: WReN, draw: _Draw, rng: np.random.Generator, batches: int) -> dict[str, float]:
    correct = []
    losses = []
    for panels, answers in (draw(rng) for _ in range(batches)):
        # A diverged network guesses, which keeps its scores finite.
        logits = np.nan_to_num(model.predict_on_batch(panels), posinf=0, neginf=0).astype(float)
        correct.append(logits.argmax(axis=1) == answers)
        losses.append(-log_softmax(logits, axis=1)[np.arange(len(answers)), answers])
    return {"accuracy": float(np.mean(correct)), "loss": float(np.mean(losses))}


def _trial(
    configuration: Configuration, draw: _Draw, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    model = WReN(configuration, int(rng.integers(2**31)), settings.reasoning_embedding == "cnn")
    model.compile(
        keras.optimizers.Adam(configuration.learning_rate, epsilon=1e-8),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    rounds = []
    steps = settings.reasoning_steps
    with progress.bar("Reasoning", steps, "step") as bar:
        for step in range(1, steps + 1):
            model.train_on_batch(*draw(rng))
            bar.update()
            if step % settings.reasoning_round == 0 or step == steps:
                measured: dict[str, Any] = {
                    f"{part}_{name}": value
                    for part in ("validation", "test")
                    for name, value in _measure(
                        model, draw, rng, settings.reasoning_test_batches
                    ).items()
                }
                rounds.append({"step": step} | measured)
                bar.set_postfix(accuracy=measured["validation_accuracy"], refresh=False)
    best = max(rounds, key=lambda measured: measured["validation_accuracy"])
    return {"configuration": dataclasses.asdict(configuration), "best": best, "rounds": rounds}


def reasoning(
    representation: Representation, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """The headline is the test accuracy of each trial's best round, averaged over trials."""
    grid = representation.source.require_grid("reasoning")
    maker = PuzzleMaker(grid.sizes, settings.reasoning_rules, settings.reasoning_distractors)

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        puzzles = maker(rng, _BATCH_SIZE)
        panels = _embed(settings.reasoning_embedding, puzzles.panels, maker, representation)
        return panels.astype(np.float32), puzzles.answers.astype(np.int32)

    sampled = [Configuration.sample(rng) for _ in range(settings.reasoning_search)]
    trials = [_trial(each, draw, settings, rng) for each in sampled or [Configuration()]]
    score = np.mean([trial["best"]["test_accuracy"] for trial in trials])
    return {"score": float(score), "trials": trials}
