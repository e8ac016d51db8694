import itertools

import numpy as np
import pytest
import torch

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.models.training.device import DeviceConfig


def sample_noise(rng):
    while True:
        yield rng.standard_normal(3), rng.integers(10)


def load_examples(worker_count, seed):
    config = DeviceConfig(worker_count=worker_count)
    loader = config.create_loader(sample_noise, np.random.default_rng(seed), 5)
    return torch.cat([values for values, _ in itertools.islice(loader, 4)])


@pytest.mark.parametrize("worker_count", [0, 2])
def test_loader_is_seeded_and_repeats_no_example(worker_count, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)  # the workers import this module
    first = load_examples(worker_count, seed=1)
    assert len(first.unique(dim=0)) == 20
    assert torch.equal(first, load_examples(worker_count, seed=1))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_missing_gpu_raises_input_error():
    with pytest.raises(InputError, match="no GPU"):
        DeviceConfig.with_gpu()
