import numpy as np
import pytest
from safetensors.numpy import load_file
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from cocktail_listener.assets import OUTPUT_EXTRACTORS, TRACK_EXTRACTOR
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.models.extractor_model import load_extractor_model
from cocktail_listener.models.geometries import load_average_head
from cocktail_listener.models.training.extractor import train, validation


@pytest.fixture
def run_recipe(corpus_directory, tmp_path, monkeypatch):
    """Run `cocktail train` for two steps, and return the path that it prints."""
    monkeypatch.setattr(train, "CPU_BATCHES", train.BatchConfig(2, 1, 2, 2))
    monkeypatch.setattr(validation, "SCENE_COUNT", 1)
    monkeypatch.setattr(validation, "CASES", dict([next(iter(validation.CASES.items()))]))

    def run(*arguments):
        options = ["--corpus", corpus_directory, "--runs", tmp_path, "--steps", 2]
        command = ["train", *map(str, [*arguments, *options])]
        result = CliRunner().invoke(commands, command, catch_exceptions=False)
        return result.output.rpartition("Wrote ")[2].strip()

    return run


@pytest.mark.parametrize(
    ("name", "initial_path", "expected_units"),
    [
        ("extractor", OUTPUT_EXTRACTORS["small"], 48),
        ("large-extractor", OUTPUT_EXTRACTORS["small"], 96),
        ("track-extractor", TRACK_EXTRACTOR, 32),
    ],
)
def test_recipe_fine_tunes_a_shipped_model(run_recipe, name, initial_path, expected_units):
    initial = load_extractor_model(initial_path)
    trained = load_extractor_model(run_recipe(name, "--start-from", initial_path))
    assert trained.stft_config == initial.stft_config
    assert trained.sizes["subband_units"] == expected_units
    assert 0 < np.abs(trained.weights["decode.bias"] - initial.weights["decode.bias"]).max() < 0.01


def test_recipe_rejects_a_wider_initial_model(run_recipe):
    with pytest.raises(InputError, match="too wide"):
        run_recipe("track-extractor", "--start-from", OUTPUT_EXTRACTORS["small"])


def test_average_head_of_kemar_is_close_to_the_shipped_one(run_recipe):
    ipd_rad = load_file(run_recipe("average-head"))["phase"]
    assert np.abs(ipd_rad - load_average_head().phase)[:, 8:32].mean() < 0.15
