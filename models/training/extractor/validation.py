"""SI-SDR improvement on fixed scenes of validation speakers and heads."""

from dataclasses import replace

import numpy as np
import torch
from torch.utils.data import default_collate

from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ....dsp.extraction.stft_config import StftConfig
from ....dsp.metrics import compute_si_sdr
from ..corpus import Corpus
from ..simulator import REVERBERANT, STATIC, Conditions, Simulator
from .dataset import SCENE_DURATION_S, SCENE_LENGTH, Example, make_example
from .network import ExtractorNetwork
from .pipeline import ExtractorPipeline, split_chunks

SCENE_COUNT = 24  # for each case
SETTLING_CHUNK_COUNT = 2  # not scored
ROOMS = replace(STATIC, drr_db=REVERBERANT.drr_db)
CASES: dict[str, tuple[int, Conditions]] = {  # the talker count and the conditions
    "2 talkers": (2, ROOMS),
    "3 in noise": (3, replace(ROOMS, noise=1, noise_db=(-10, -5))),
    "measured room": (2, replace(ROOMS, measured_room=1)),
    "close pair on a sphere": (2, replace(ROOMS, sphere_head=1, close_pair=1)),
    "spaced pair": (2, replace(STATIC, spaced=1)),
}


class Validator:
    def __init__(self, corpus: Corpus, stft_config: StftConfig) -> None:
        self._stft_config = stft_config
        frame_count = SCENE_LENGTH // stft_config.get_hop_length(ANALYSIS_SAMPLE_RATE)
        self._cases = {}
        for seed, (name, (talker_count, conditions)) in enumerate(CASES.items()):
            simulator = Simulator(corpus, np.random.default_rng(seed), conditions)
            examples = [
                _sample_example(simulator, talker_count, frame_count) for _ in range(SCENE_COUNT)
            ]
            self._cases[name] = default_collate(examples)

    def describe_gains(self, network: ExtractorNetwork) -> str:
        return ", ".join(
            f"{name} {self._measure_gain_db(network, examples):.2f} dB"
            for name, examples in self._cases.items()
        )

    def _measure_gain_db(self, network: ExtractorNetwork, examples: list[torch.Tensor]) -> float:
        mixture, target, azimuths, tables = (
            part.to(network.places.device).float() for part in examples
        )
        pipeline = ExtractorPipeline(network, self._stft_config, len(mixture))
        estimate = pipeline.process_scenes(mixture, tables, azimuths)
        after, before, reference = (
            chunks[:, :, SETTLING_CHUNK_COUNT:, : estimate.shape[3]].flatten(2).flatten(0, 1).cpu()
            for chunks in (estimate, split_chunks(mixture), split_chunks(target))
        )
        return compute_si_sdr(after.numpy().T, reference.numpy().T) - compute_si_sdr(
            before.numpy().T, reference.numpy().T
        )


def _sample_example(simulator: Simulator, talker_count: int, frame_count: int) -> Example:
    scene = simulator.sample_scene(talker_count, SCENE_DURATION_S)
    azimuths = np.full(frame_count, scene.azimuths[0])
    return make_example(scene.mixture, scene.images[0], azimuths, scene.geometry)
