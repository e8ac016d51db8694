import itertools
from dataclasses import replace

import numpy as np
import torch

from cocktail_listener.models.training.extractor import dataset
from cocktail_listener.models.training.extractor.pipeline import CHUNK_LENGTH
from cocktail_listener.models.training.extractor.replay_buffer import ReplayBuffer
from cocktail_listener.models.training.simulator import STATIC

HOP_LENGTH = 256


def test_steering_errors_never_cross_the_midpoint_between_talkers(training_corpus, monkeypatch):
    monkeypatch.setattr(dataset, "TALKER_COUNT_PROBABILITIES", {2: 1})
    monkeypatch.setattr(dataset, "COARSE_STEERING_PROBABILITY", 1)
    monkeypatch.setattr(dataset, "MAX_COARSE_ERROR_DEG", 90)
    monkeypatch.setattr(dataset, "SWITCH_PROBABILITY", 0)
    scenes, sample_scene = [], dataset.Simulator.sample_scene

    def record_scene(*arguments):
        scenes.append(sample_scene(*arguments))
        return scenes[-1]

    monkeypatch.setattr(dataset.Simulator, "sample_scene", record_scene)
    conditions, rng = replace(STATIC, close_pair=1), np.random.default_rng(0)
    examples = dataset.sample_examples(training_corpus, conditions, HOP_LENGTH, rng)
    for index, example in enumerate(itertools.islice(examples, 12)):
        assert np.abs(scenes[-1].azimuths - example.azimuths[0]).argmin() == index % 2


def test_replay_buffer_returns_aligned_chunks_of_the_latest_examples():
    ramp = torch.arange(dataset.SCENE_LENGTH).float()

    def generate_batches():
        for index in itertools.count():
            audio = ramp.expand(1, 2, -1)
            yield [audio, -audio, ramp[None, ::HOP_LENGTH], torch.full((1, 1), index)]

    buffer = ReplayBuffer(generate_batches(), capacity=2, history_length=10)
    assert buffer.sample_indices(50).max() == 0
    for _ in range(2):
        buffer.refill(wait=True)
    batch = buffer.get_chunks(torch.tensor([0, 1]), torch.tensor([3, 0]))
    assert batch.tables.flatten().tolist() == [2, 1]
    assert batch.mixture[:, 0, 0].tolist() == [3 * CHUNK_LENGTH - 10, 0]
    assert torch.equal(batch.mixture[..., 10:], -batch.target)
    assert torch.equal(batch.azimuths, -batch.target[:, 0, ::HOP_LENGTH])
