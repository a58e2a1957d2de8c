"""What was read, in words."""

import numpy as np

from kerasgroup.datasets.grid import value_indices
from kerasgroup.datasets.pairing import pair_tables
from kerasgroup.datasets.pairing.samplers import PairSampler, TableSampler
from kerasgroup.datasets.readers import cuts
from kerasgroup.datasets.sources import Source
from kerasgroup.preprocessing.scaling import WHITE

_SAMPLED_PAIRS = 256
_LISTED = 40


def as_flag(value: object) -> str:
    """A setting as one would type it."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def summary(source: Source, sampler: PairSampler | None = None) -> list[str]:
    """Lines on the observations, their labels or clips, and any pairs drawn from them."""
    shape = "x".join(map(str, source.preprocessing.shape))
    kind = {"image": "images", "binary": "binary images", "vector": "vectors"}
    resized = ", resized" if source.image_size else ""
    lines = [
        f"{source.name}: {len(source):,} {kind[source.preprocessing.kind]} of {shape}{resized}"
    ]
    if source.as_recorded:
        lines.append(f"As recorded: {source.as_recorded}")
    if chosen := source.excerpt.chosen:
        lines.append(f"Read with: {' '.join(f'--{k}={as_flag(v)}' for k, v in chosen.items())}")
    if titles := source.preprocessing.columns:
        lines.append(f"Channels: {', '.join(titles[:_LISTED])}{', ...' * (len(titles) > _LISTED)}")
        if usual := cuts.usual_step(source.seconds):
            lines.append(f"Time: a row every {usual:g} seconds, up to {source.seconds.max():,.1f}")
    if levels := source.preprocessing.value_range:
        lines.append(f"Values: {levels[0]:g} is black, and {levels[1]:g} white")
    if source.preprocessing.background != WHITE:
        lines.append(f"Transparency: shown as grey level {source.preprocessing.background}")
    if source.factor_names:
        rows = np.arange(len(source))
        sizes = source.grid.sizes if source.grid else value_indices(source.factors(rows)).max(0) + 1
        factors = ", ".join(f"{n} ({s})" for n, s in zip(source.factor_names, sizes, strict=True))
        lines.append(f"Factors, {'a' if source.grid else 'not a'} full grid: {factors}")
    if source.clips is not None:
        lengths = np.bincount(source.clips)
        span = " to ".join(f"{length:,}" for length in sorted({lengths.min(), lengths.max()}))
        lines.append(f"Clips: {len(lengths):,}, of {span} frames")
    if isinstance(sampler, TableSampler) and source.pairing != "factors":
        count = len(sampler.table.rows)
        weights = sampler.table.weights
        lines.append(f"Training pairs: {count:,}")
        if (still := weights < 1).any():
            share = weights[still].sum() / weights.sum()
            lines[-1] += f"; {still.mean():.0%} are still, and make {share:.0%} of a batch"
    return lines


def held_out(source: Source, gap: int | None) -> str:
    if source.pairing == "listed":
        table = pair_tables.of_list(source, held_out=True)
    else:
        table = pair_tables.of_sequence(source, gap or 1, held_out=True)
    return f"Pairs held out for evaluation: {len(table.rows):,}"


def warnings(source: Source, sampler: PairSampler | None = None) -> list[str]:
    """What the reader left out, and signs that the data is not what its user thinks."""
    found = list(source.notes)
    rng = np.random.default_rng(0)
    if isinstance(sampler, TableSampler) and source.pairing != "factors":
        table = sampler.table
        rows = table.rows[rng.choice(len(table.rows), _SAMPLED_PAIRS, p=sampler.chances)]
        first, second = (source.preprocessing.scaled(source.observations(h)) for h in rows.T)
        within = np.abs(first - second).mean()
        across = np.abs(first - second[::-1]).mean()
        if pair_tables.largest_changes(source, rows).max() == 0:
            found.append("Nothing changes within the pairs, so there is nothing to learn from.")
        elif within > 0.95 * across:
            found.append("The pairs differ as much as unrelated observations. Are they in order?")
    return found
