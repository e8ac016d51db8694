"""Computes the IPD and ILD tables of an average head."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.ndimage import uniform_filter1d

from ...dsp.arrays import Float32Array, copy_as_float32
from ...dsp.geometry import Geometry
from .corpus import load_heads
from .loop import Run

SMOOTHING_BIN_COUNT = 5


def write_average_head(corpus_root: Path, run: Run) -> Path:
    geometries = [Geometry.from_hrirs("head", head) for head in load_heads(corpus_root)]
    tables = {
        "phase": _compute_symmetric_median([geometry.phase for geometry in geometries]),
        "level": _compute_symmetric_median([geometry.level for geometry in geometries]),
    }
    run.directory.mkdir(parents=True, exist_ok=True)
    save_file(tables, run.weights_path)
    return run.weights_path


def _compute_symmetric_median(tables: list[Float32Array]) -> Float32Array:
    """Over the heads and their mirror images. A median is robust to phase-unwrapping errors."""
    median = np.median([*tables, *(-table[::-1] for table in tables)], axis=0)
    return copy_as_float32(uniform_filter1d(median, SMOOTHING_BIN_COUNT, mode="nearest"))
