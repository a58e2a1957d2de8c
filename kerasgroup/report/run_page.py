"""A run's page, from the files in its folder."""

from pathlib import Path
from typing import Any

from kerasgroup import plots
from kerasgroup.evaluation import verdicts
from kerasgroup.report import page
from kerasgroup.report.page import Image, Section
from kerasgroup.runs import Run, history, scores


def _curves(run: Run, steps: int) -> list[Image]:
    """Drawn once, since the history of a finished model doesn't change."""
    columns = history.read(run, steps)
    images = [Image(run.figures / f"curve_{name}.svg", name) for name in list(columns)[1:-1]]
    for image in images:
        if not image.path.exists():
            page.save(plots.curve(columns, image.description), image.path)
    return images


def _scores(run: Run, content: dict[str, Any]) -> Section:
    if not content["scores"]:
        return Section("Scores", [f"None yet. Run: kerasgroup evaluate --run={run.path}"])
    table: list[list[str]] = [["Metric", "Score", "Also"]]
    for name, result in content["scores"].items():
        further = {k: v for k, v in result.items() if isinstance(v, float) and v != result["score"]}
        also = [f"{key.replace('_', ' ')} {value:.3f}" for key, value in further.items()]
        if name == "dci":
            also.append(f"booster {content['settings'][name]['booster']}")
        table.append([name, f"{result['score']:.3f}", "\n".join(also)])
    return Section("Scores", table=table)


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
        names = content["settings"]["dci"]["factor_names"]
        figure = plots.factor_matrix(dci["importance"], names, "DCI's importance")
        page.save(figure, run.figures / "importance.svg")
    tiles = [
        Image(path, f"latent {int(path.stem.removeprefix('latent_'))}", "tile")
        for path in sorted(run.figures.glob("latent_*.png"))
    ]
    pictured = {
        "Latents over time": (
            "From the start of the data. A useful latent rests while its cause rests.",
            [Image(run.figures / "over_time.png", "Latents over time", "sheet")],
        ),
        "What each latent does": (
            "One latent moves through the values it takes in the data, and the others stay.",
            [*tiles, Image(run.traversals, "Traversals", "sheet")],
        ),
        "Factors by latents": (
            "A disentangled latent has one dark cell in its row.",
            [Image(run.figures / f"{name}.svg", name) for name in ("information", "importance")],
        ),
        "What changes within pairs": (
            "Sample pairs from left to right, and the latents that change in each.",
            [
                Image(run.figures / "pairs.png", "Pairs", "sheet"),
                Image(run.figures / "changes.svg", "Changes"),
            ],
        ),
        "Reconstructions": (
            "Each input above what the decoder makes of its code.",
            [Image(run.reconstructions, "Reconstructions", "sheet")],
        ),
        "Training": (
            "Each point is a mean over the steps since the one before.",
            _curves(run, steps),
        ),
    }
    summary = f"{settings['method']} on {settings['data']}, after {steps:,} steps."
    if config["settings"]["steps"] > steps:
        summary += " An extension is unfinished, and nothing here shows it."
    sections = [Section("", [summary, *config.get("data_notes", ())])]
    sections += [*_verdict(run), _scores(run, content)]
    for title, (text, images) in pictured.items():
        if drawn := [image for image in images if image.path.exists()]:
            sections.append(Section(title, [text], drawn))
    given = [(name, value) for name, value in settings.items() if value is not None]
    sections.append(Section("Settings", table=[("Name", "Value"), *given]))
    return page.write(run.report_file, f"Run {run.path.resolve().name}", sections)
