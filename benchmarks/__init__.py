"""Timings beside a peer or a baseline: `python -m benchmarks --help`."""
