"""Timings, each beside its baseline from the same run: `python -m benchmarks [CASE...] [--quick]`."""
