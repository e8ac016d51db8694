import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from cocktail_listener.models.speaker.embedding import SpeakerEncoder
from cocktail_listener.models.speaker.features import compute_mel_amplitudes
from cocktail_listener.models.training.speaker.projections import fit_lda, fit_ridge_regression
from cocktail_listener.models.training.speaker.validation import compute_eer


def test_train_command_writes_loadable_encoder(corpus_directory, tmp_path, clips):
    arguments = ["train", "naming", "--corpus", corpus_directory, "--runs", tmp_path, "--steps", 2]
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    encoder = SpeakerEncoder(tmp_path / "naming" / "naming.onnx")
    embeddings = encoder.embed_recording(compute_mel_amplitudes(clips[0][:, None]), 32)
    np.testing.assert_allclose(np.linalg.norm(encoder.normalise(embeddings), axis=1), 1, rtol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(encoder.cohort, axis=1), 1, rtol=1e-4)


def test_eer_is_zero_for_perfect_and_half_for_random_embeddings():
    speakers, recordings = torch.arange(200) % 10, torch.arange(200) % 20
    random = torch.randn(200, 32, generator=torch.Generator().manual_seed(0))
    assert compute_eer(torch.eye(10)[speakers], speakers, recordings) == 0
    assert compute_eer(random, speakers, recordings) == pytest.approx(0.5, abs=0.04)


def test_eer_gives_no_credit_for_recognising_recording():
    speakers, recordings = torch.arange(200) % 10, torch.arange(200) % 20
    noise = torch.randn(200, 20, generator=torch.Generator().manual_seed(0))
    assert compute_eer(torch.eye(20)[recordings] + 0.01 * noise, speakers, recordings) > 0.4


def test_lda_finds_discriminative_direction():
    labels = torch.arange(1000) % 2
    features = torch.randn(1000, 3, generator=torch.Generator().manual_seed(0))
    features[:, 0] *= 10  # the most variance, but no class information
    features[:, 1] += 4 * labels
    projection = fit_lda(features, labels, 1)(features)[:, 0]
    assert abs(torch.corrcoef(torch.stack([projection, features[:, 1]]))[0, 1]) > 0.99


def test_ridge_regression_predicts_affine_targets():
    inputs = 5 + torch.randn(500, 3, generator=torch.Generator().manual_seed(0))
    targets = inputs @ torch.tensor([[1.0], [-2.0], [0.0]]) + 7
    errors = fit_ridge_regression(inputs, targets)(inputs) - targets
    assert errors.square().mean() < 0.02 * targets.var()
