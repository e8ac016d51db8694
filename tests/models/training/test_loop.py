import itertools
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.models.training import loop

EXPECTED_WEIGHT = 0.5 * torch.eye(16).flip(0)


def fit_matrix(run, before_step=lambda step: None, scale_loss=lambda step: 1, size=16):
    """Return the progress at each step."""
    progress_values = []

    def create_loss(network, rng):
        def load_batch(progress):
            before_step(len(progress_values))
            progress_values.append(progress)

        def compute():
            inputs = torch.from_numpy(rng.standard_normal((64, 16), "float32"))
            error = (network(inputs) - inputs @ EXPECTED_WEIGHT.T).square().mean()
            return scale_loss(len(progress_values)) * error

        return loop.StaticLoss(load_batch, compute)

    loop.train(run, lambda: torch.nn.Linear(size, size), create_loss, lambda network: "")
    return progress_values


def measure_error(run):
    return (load_file(run.weights_path)["weight"] - EXPECTED_WEIGHT).abs().max()


def test_seed_determines_the_weights(tmp_path):
    runs = [loop.Run(tmp_path / str(i), 10, seed=seed) for i, seed in enumerate([1, 1, 2])]
    for run in runs:
        fit_matrix(run)
    first, repeated, other = (run.weights_path.read_bytes() for run in runs)
    assert first == repeated != other


def test_interrupted_run_resumes_and_converges(tmp_path, monkeypatch):
    def interrupt(step):
        if step == 40:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    run = loop.Run(tmp_path, 150, learning_rate=0.03)
    with pytest.raises(KeyboardInterrupt):
        fit_matrix(run, interrupt)
    assert len(fit_matrix(run)) == 110
    assert measure_error(run) < 0.03
    assert fit_matrix(run) == []


def test_time_limit_drives_the_schedule(tmp_path, monkeypatch):
    clock = SimpleNamespace(now_s=50, monotonic=lambda: clock.now_s)  # after 50 s of loading
    monkeypatch.setattr(loop, "time", clock)
    run = loop.Run(tmp_path, None, learning_rate=0.03, time_limit_s=178, start_time_s=0)
    ticks = itertools.count(51)
    progress = fit_matrix(run, lambda step: setattr(clock, "now_s", next(ticks)))
    assert progress == [step / 128 for step in range(128)]
    assert measure_error(run) < 0.1


def test_non_finite_gradients_are_skipped(tmp_path, capsys):
    run = loop.Run(tmp_path, 150, learning_rate=0.03)
    fit_matrix(run, scale_loss=lambda step: torch.nan if step == 20 else 1)
    assert measure_error(run) < 0.03
    assert "1 non-finite" in capsys.readouterr().out


def test_checkpoint_of_another_network_is_rejected(tmp_path):
    fit_matrix(loop.Run(tmp_path, 1))
    with pytest.raises(InputError, match="another network"):
        fit_matrix(loop.Run(tmp_path, 2), size=32)
