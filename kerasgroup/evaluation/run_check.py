"""The check of a run on a sequence: making it once, and putting it into words."""

from threadpoolctl import threadpool_limits

from kerasgroup import runs
from kerasgroup.evaluation import held_out, verdicts
from kerasgroup.evaluation.representation import Representation


def ensure(run: runs.Run, data: Representation, steps: int) -> bool:
    """Writes the verdict if it is missing and `data` is the run's own sequence; True if so."""
    config = run.config()
    is_own = data.source.fingerprint == config["data_fingerprint"] and config.get("holds_out", True)
    if run.verdict_file.exists() or data.source.pairing != "sequence" or not is_own:
        return False
    settings = config["settings"] | {"steps": steps}
    # On a busy machine, the threads of these small matrix products would wait for each other.
    with threadpool_limits(1, "blas"):
        verdict = verdicts.judge(held_out.examine(data, settings["gap"]), settings)
    run.write_verdict(verdict)
    return True


def lines(run: runs.Run) -> list[str]:
    """The measures and the verdict; nothing for a run that has none."""
    if (found := run.verdict()) is None:
        return []
    rows = verdicts.table(found["measures"])
    table = [f"{name:<20}" + "".join(f"{cell:>11}" for cell in cells) for name, *cells in rows]
    return [
        *table,
        f"Verdict: {found['verdict']}. {found['reason']}",
        f"Next: {found['next_step']}",
    ]
