"""The `paper` step, bulk encoding and serving, beside disent and plain PyTorch."""

import collections
import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import INPUTS, WARM_UP, Bench, header, row
from kerasgroup.utils.environment import BACKENDS, is_installed

Times = dict[str, dict[str, float]]
_FIND_DISENT = "import importlib.util as u; print(bool(u.find_spec('disent')))"


def _contenders(bench: Bench, grid: Path, steps: int) -> Times:
    arguments = (grid, WARM_UP, steps)
    times = {"PyTorch": bench.script(bench.options.peer_python, "peers.py", "pytorch", *arguments)}
    times["train"] = {"step": bench.train_step(grid, steps)}
    for name in filter(is_installed, BACKENDS):
        times[name] = bench.script(sys.executable, "probe.py", *arguments, KERAS_BACKEND=name)
    return times


def paper_step(bench: Bench) -> None:
    """Contenders take turns, so that a machine's changing speed affects them alike."""
    grid, steps, python = bench.grid("64 px colour"), bench.options.steps, bench.options.peer_python
    has_disent = "True" in bench.run(python, "-c", _FIND_DISENT).printed
    rounds = collections.defaultdict(list)
    for _ in range(bench.options.rounds):
        times: Times = {}
        if has_disent:
            times["disent"] = bench.script(python, "peers.py", "disent", grid, WARM_UP, steps)
        times |= _contenders(bench, grid, steps)
        times["train, bfloat16"] = {
            "step": bench.train_step(grid, steps, precision="mixed_bfloat16")
        }
        for name, measured in times.items():
            rounds[name].append(measured)
    medians = {
        name: {key: float(np.median([each[key] for each in own])) for key in own[0]}
        for name, own in rounds.items()
    }
    peer = next(iter(medians))
    header("The paper's step, on 64 pairs", ["Contender", "ms", f"Against {peer}", "Each round"])
    for name, own in medians.items():
        each = ", ".join(f"{measured['step']:.3g}" for measured in rounds[name])
        label = f"fit on {name}" if name in BACKENDS else name
        row(label, own["step"], medians[peer]["step"] / own["step"], each)
    _tables({"64 px colour": medians})


def _tables(by_input: dict[str, Times]) -> None:
    for title, key, less_is_better in (
        ("A step, in ms", "step", True),
        ("Bulk encode, in observations a second", "encode", False),
        ("The SavedModel at batch 1, in ms", "one", True),
        ("The SavedModel at batch 256, in ms", "batch", True),
    ):
        first = next(iter(by_input.values()))
        names = [name for name in ("PyTorch", "train", *BACKENDS) if key in first.get(name, {})]
        header(f"{title} (and speed against plain PyTorch)", ["Input", *names])
        for label, times in by_input.items():
            peer, *ours = (times[name][key] for name in names)
            ratios = (peer / own if less_is_better else own / peer for own in ours)
            digits = 0 if peer > 100 else 2
            row(
                label,
                peer,
                *(f"{v:,.{digits}f} ({r:.2f})" for v, r in zip(ours, ratios, strict=True)),
            )


def other_inputs(bench: Bench) -> None:
    by_input = {}
    for name, (shape, _) in list(INPUTS.items())[1:]:
        # About as long for each.
        steps = int(np.clip(bench.options.steps * 64 * 64 * 3 / np.prod(shape), 10, 400))
        by_input[name] = _contenders(bench, bench.grid(name), steps)
    _tables(by_input)
