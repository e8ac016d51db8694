"""Extractor model files: safetensors whose metadata holds the version, STFT and network sizes."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from ..dsp.arrays import Float32Array, copy_as_float32
from ..dsp.errors import InputError
from ..dsp.extraction.stft_config import StftConfig

FORMAT_VERSION = 1
CONFIG_KEY = "extractor_config"


class ExtractorModel(NamedTuple):
    stft_config: StftConfig
    sizes: dict[str, int]  # the fields of the training code's `NetworkSizes`
    weights: dict[str, Float32Array]


def make_metadata(stft_config: StftConfig, sizes: Mapping[str, int]) -> dict[str, str]:
    config = {"version": FORMAT_VERSION, "stft": asdict(stft_config), "sizes": dict(sizes)}
    return {CONFIG_KEY: json.dumps(config)}


def load_extractor_model(path: Path) -> ExtractorModel:
    """Read a model of any size, stored in float16 or float32.

    Raises:
        InputError: The file is not an extractor model of `FORMAT_VERSION`.
    """
    try:
        with safe_open(path, "numpy") as file:
            config = json.loads((file.metadata() or {}).get(CONFIG_KEY, "{}"))
            weights = {name: copy_as_float32(file.get_tensor(name)) for name in file.offset_keys()}
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read the extractor model {path}: {error}") from error
    if (version := config.get("version")) != FORMAT_VERSION:
        raise InputError(
            f"{path} is not an extractor model of version {FORMAT_VERSION}: "
            f"its metadata has version {version}"
        )
    return ExtractorModel(StftConfig(**config["stft"]), config["sizes"], weights)
