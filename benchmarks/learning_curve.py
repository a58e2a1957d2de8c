"""Plots DCI against seconds of training for the contrastive method and for Ada-GVAE."""

import argparse
import time

from matplotlib.figure import Figure

import kerasgroup
from kerasgroup.datasets import Source
from kerasgroup.training.settings import TrainingSettings

POINTS = 5


def curve(source: Source, method: str, preset: str, **given: int) -> list[tuple[float, float]]:
    """(seconds, DCI) along one run. The clock includes compilation, and stops for scoring."""
    settings = TrainingSettings.resolve(
        source, method, preset, backend="tensorflow", sampler="reference", **given
    )
    model, points, seconds = settings.make_model(source), [], 0.0
    stretch = settings.steps // POINTS
    for step in range(0, settings.steps, stretch):
        started = time.perf_counter()
        pairs = settings.batches(source).between(step).as_dataset()
        model.fit(pairs, steps_per_epoch=stretch, verbose=0)
        seconds += time.perf_counter() - started
        points.append((seconds, kerasgroup.evaluate(model.encode, source, "dci")["dci"]["score"]))
        print(f"{method} {preset}: step {step + stretch}, {seconds:.0f} s, DCI {points[-1][1]:.3f}")
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="rooms")
    parser.add_argument("--title", default="rooms")
    parser.add_argument("--paper_steps", type=int, default=2500)
    parser.add_argument("--out", default="dci_by_time.png")
    options = parser.parse_args()
    source = kerasgroup.datasets.load(options.data)
    curves = {
        "SparseContrastive": curve(source, "sparse_contrastive", "fast"),
        "Ada-GVAE, fast preset": curve(source, "ada_gvae", "fast"),
        "Ada-GVAE, paper preset": curve(source, "ada_gvae", "paper", steps=options.paper_steps),
    }
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for (label, points), marker in zip(curves.items(), "os^", strict=True):
        axes.plot(*zip(*points, strict=True), marker=marker, label=label)
    axes.set(xlabel="Seconds of training", ylabel="DCI disentanglement", title=options.title)
    axes.set(xlim=0, ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(options.out)


if __name__ == "__main__":
    main()
