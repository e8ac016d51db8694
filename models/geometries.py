"""The geometries that can be named or inferred."""

import math
from functools import cache
from os import PathLike, fspath
from pathlib import Path

from safetensors.numpy import load_file

from ..assets import AVERAGE_HEAD
from ..dsp.errors import InputError
from ..dsp.geometry import Geometry

DEFAULT_SPACING_M = 0.5
MIN_SPACING_M, MAX_SPACING_M = 0.05, 1.0  # beyond 1 m, one azimuth step spans too much ITD
INFERRED_SPACINGS_M = (0.05, 0.08, 0.11, 0.16, 0.22, 0.32, 0.5, 0.7, 1.0)


@cache
def load_average_head() -> Geometry:
    tables = load_file(AVERAGE_HEAD)
    return Geometry("head", tables["phase"], tables["level"])


@cache
def get_panned_geometry() -> Geometry:
    return Geometry.from_panning("panned")


@cache
def get_split_geometry() -> Geometry:
    return Geometry.from_panning("split")


@cache
def get_spaced_geometry(spacing_m: float) -> Geometry:
    return Geometry.from_spacing(spacing_m)


def get_candidate_geometries() -> list[Geometry]:
    """The candidates for `GeometryInference`: the default first, and the spacings ascending."""
    spaced = map(get_spaced_geometry, INFERRED_SPACINGS_M)
    return [load_average_head(), get_panned_geometry(), get_split_geometry(), *spaced]


def load_geometry(description: str | PathLike[str]) -> Geometry:
    """Load "head", "panned", "split", "spaced", "spaced:METRES", or the SOFA file at a path."""
    path, text = Path(description), fspath(description)
    if path.suffix.lower() == ".sofa":
        from ..dsp.formats.sofa import read_sofa  # h5py would slow every command's start

        return Geometry.from_hrirs(path.name, read_sofa(path))
    match text.split(":"):
        case ["head"]:
            return load_average_head()
        case ["panned"]:
            return get_panned_geometry()
        case ["split"]:
            return get_split_geometry()
        case ["spaced"]:
            return get_spaced_geometry(DEFAULT_SPACING_M)
        case ["spaced", spacing]:
            return get_spaced_geometry(_parse_spacing(spacing))
    raise InputError(
        f"{text!r} is not a geometry: use head, panned, split, spaced, spaced:METRES "
        "or a .sofa file"
    )


def _parse_spacing(text: str) -> float:
    try:
        spacing_m = float(text)
    except ValueError:
        spacing_m = math.nan
    if not MIN_SPACING_M <= spacing_m <= MAX_SPACING_M:
        raise InputError(
            f"The spacing must be from {MIN_SPACING_M:g} to {MAX_SPACING_M:g} metres, not {text!r}"
        )
    return spacing_m
