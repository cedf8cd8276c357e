"""A small synthetic tick sample with a planted edge, its generator, and example configs."""

from pathlib import Path

_HERE = Path(__file__).parent

SAMPLE = _HERE / "sample.parquet"
"""Forty days of synthetic trades, with quotes, in three made-up symbols. AURUM has a planted edge."""

EXAMPLE_CONFIGS = {path.stem: path for path in sorted(_HERE.glob("*.toml"))}
"""The example configs by name. Each gives labels on the sample."""
