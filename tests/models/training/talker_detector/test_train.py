import numpy as np
import torch
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from cocktail_listener.assets import SPEECH_CLASSIFIER, TALKER_DETECTOR
from cocktail_listener.models.onnx_session import load_onnx_model
from cocktail_listener.models.talker_detector import FEATURE_COUNT, TalkerDetector
from cocktail_listener.models.training.talker_detector.classifier import load_classifier


def test_recipe_fine_tunes_shipped_detector_and_exports_both_networks(corpus_directory, tmp_path):
    options = ["--corpus", corpus_directory, "--runs", tmp_path, "--start-from", TALKER_DETECTOR]
    command = ["train", "filtering", "--steps", "2", *map(str, options)]
    assert "detector loss" in CliRunner().invoke(commands, command, catch_exceptions=False).output

    rng, directory = np.random.default_rng(0), tmp_path / "filtering"
    features = rng.standard_normal((37, FEATURE_COUNT), np.float32)
    trained = TalkerDetector(directory / TALKER_DETECTOR.name).process(features)
    assert 0 < abs(trained - TalkerDetector().process(features)).max() < 0.05

    path, window = directory / SPEECH_CLASSIFIER.name, rng.random((1, 2, 16, 64), np.float32)
    (actual,) = load_onnx_model(path).session.run(None, {"features": window})
    expected = load_classifier(path)(torch.from_numpy(window)).detach()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
