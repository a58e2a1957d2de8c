"""A run's page, from the files in its folder."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageSequence

from kerasgroup import plots
from kerasgroup.datasets.description import as_flag
from kerasgroup.evaluation import model_metrics, verdicts
from kerasgroup.report import glossary, page
from kerasgroup.report.page import Image, Section, Traversal
from kerasgroup.runs import Run, history, scores

# Of a traversal, one way.
STEPS = 15
FRAME_MILLISECONDS = 120
# Their predictors are tested on other rows than they were fitted to.
_WITH_TEST_ROWS = ("dci", "sap", "r2", "explicitness", "downstream", "covariate_shift", "readout")


def _curves(run: Run, steps: int) -> list[Image]:
    """Drawn once, since the history of a finished model doesn't change."""
    columns = history.read(run, steps)
    images = [
        Image(run.figures / f"curve_{name}.svg", name, caption=glossary.LOSSES.get(name, ""))
        for name in list(columns)[1:-1]
        if not name.startswith("val_")
    ]
    for image in images:
        if not image.path.exists():
            page.save(plots.curve(columns, image.description), image.path)
    return images


def _traversal(path: Path, proportions: float | None) -> Traversal:
    """From the first half of an animation, in which equal frames may have become one."""
    with PIL.Image.open(path) as animation:
        frames = []
        for frame in ImageSequence.Iterator(animation):
            picture = np.asarray(frame.convert("RGB"))
            frames += [picture] * round(frame.info.get("duration", 1e4) / FRAME_MILLISECONDS)
    PIL.Image.fromarray(np.hstack(frames[:STEPS])).save(stream := io.BytesIO(), "PNG")
    strip = f"data:image/png;base64,{page.base64_of(stream.getvalue())}"
    title = f"latent {int(path.stem.removeprefix('latent_'))}"
    return Traversal(title, strip, STEPS, proportions or picture.shape[1] / picture.shape[0])


def _measured_on(metric: str, config: dict[str, Any]) -> str:
    if not config.get("holds_out", True):
        return "Data that training may have seen"
    if metric in model_metrics.NAMES:
        return (
            "Held-out pairs"
            if config["settings"].get("k") is None
            else "New pairs of training data"
        )
    return "Training data" + "; the predictor on held-out rows" * (metric in _WITH_TEST_ROWS)


def _scores(run: Run, content: dict[str, Any], config: dict[str, Any]) -> Section:
    if not content["scores"]:
        return Section("Scores", [f"None yet. Run: kerasgroup evaluate --run={run.path}"])
    table = [["Metric", "Score", "Meaning", "Measured on"]]
    meanings = glossary.PARTS | glossary.LOSSES
    for name, result in content["scores"].items():
        on = _measured_on(name, config)
        booster = f" By the {result['booster']} booster." if "booster" in result else ""
        score = f"{result['score']:.3f}".removesuffix(".000" * (name == "active_latents"))
        table.append([name, score, glossary.SCORES.get(name, "") + booster, on])
        for key, value in result.items():
            if isinstance(value, float) and value != result["score"]:
                table.append([f"{name}: {key}", f"{value:.3f}", meanings.get(key, ""), on])
        for title, each in result.get("per_label", {}).items():
            r2 = f"{each['r2']:.3f}" if "r2" in each else ""
            table.append([f"{name}: {title}", r2, each["finding"], on])
    text = "Held-out data was kept from training. A score on training data may flatter the model."
    return Section("Scores", [text], table=table)


def _verdict(run: Run) -> list[Section]:
    if (found := run.verdict()) is None:
        return []
    text = [found["reason"], f"Next: {found['next_step']}"]
    if found["measures"]:
        text.append(verdicts.LEGEND)
    title = f"Verdict: {found['verdict']}"
    return [Section(title, text, table=verdicts.table(found["measures"]))]


def write(run: Run, steps: int) -> Path:
    """`steps` are the saved model's. The settings have more while an extension is unfinished."""
    config = run.finished_config()
    settings = config["settings"] | {"steps": steps}
    content = scores.read(run.scores_file)
    if dci := content["scores"].get("dci"):
        names = dci.get("factor_names") or content["settings"]["dci"]["factor_names"]
        figure = plots.factor_matrix(dci["importance"], names, "DCI's importance")
        page.save(figure, run.figures / "importance.svg")
    animations = sorted(run.figures.glob("latent_*.png"))
    traversals = [_traversal(path, config.get("proportions")) for path in animations]
    pictured = {
        "Latents over time": (
            "From the start of the data, training and held-out frames alike. A useful latent "
            "rests while its cause rests. `kerasgroup signals` shows them beside the frames.",
            [Image(run.figures / "over_time.png", "Latents over time", "sheet")],
        ),
        "What each latent does": (
            "From a typical training frame, one latent moves through the values that it takes in "
            "the data, and the others stay. The decoder draws these; sd is a standard deviation.",
            [Image(run.traversals, "Traversals", "sheet")],
        ),
        "Factors by latents": (
            "Each number is how much a latent says about a factor, on training data. A "
            "disentangled latent has one dark cell in its row.",
            [Image(run.figures / f"{name}.svg", name) for name in ("information", "importance")],
        ),
        "What changes within pairs": (
            "Training pairs from left to right, and the latents that change in each.",
            [
                Image(run.figures / "pairs.png", "Pairs", "sheet"),
                Image(run.figures / "changes.svg", "Changes"),
            ],
        ),
        "Reconstructions": (
            "Each training input above what the decoder makes of its code.",
            [Image(run.reconstructions, "Reconstructions", "sheet")],
        ),
        "Training": (
            "Measured on training pairs, unless a curve says validation. Each point is a mean over "
            "the steps since the one before.",
            _curves(run, steps),
        ),
    }
    summary = f"{settings['method']} on {settings['data']}, after {steps:,} steps."
    if config["settings"]["steps"] > steps:
        summary += " An extension is unfinished, and nothing here shows it."
    if not config.get("holds_out", True):
        summary += " It is not known which data it was kept from, so it gets no verdict."
    sections = [Section("", [summary, *config.get("data_notes", ())])]
    sections += [*_verdict(run), _scores(run, content, config)]
    for title, (text, images) in pictured.items():
        if drawn := [image for image in images if image.path.exists()]:
            moving = traversals if drawn[0].path == run.traversals else ()
            sections.append(Section(title, [text], drawn, traversals=moving))
    given = [
        (name, f"{as_flag(value)}\n{glossary.SETTINGS.get(name, '')}".strip())
        for name, value in settings.items()
        if value is not None
    ]
    sections.append(Section("Settings", table=[("Name", "Value"), *given]))
    return page.write(run.report_file, f"Run {run.path.resolve().name}", sections)
