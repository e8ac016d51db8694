"""Ablations of the extractor: short training runs that each differ from a baseline in one choice.

None trains on the measured room, so that case shows how well the simulated rooms generalise.

    python benchmarks/extractor_choices.py CORPUS [ABLATION...]
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch

from cocktail_listener.models.training import loop
from cocktail_listener.models.training.extractor.network import ExtractorNetwork, NetworkSizes
from cocktail_listener.models.training.extractor.pipeline import Filter
from cocktail_listener.models.training.extractor.train import SMALL_EXTRACTOR, train_extractor
from cocktail_listener.models.training.simulator import REVERBERANT

BASELINE = replace(SMALL_EXTRACTOR, conditions=replace(REVERBERANT, measured_room=0))


def mask_input(module, indices):
    """A patch that zeroes `indices` of the last axis of the module's first input."""
    forward = module.forward

    def forward_masked(self, values, *arguments):
        return forward(self, values.index_fill(-1, torch.tensor(indices), 0), *arguments)

    return patch.object(module, "forward", forward_masked)


def create_adamw(network, learning_rate, weight_decay):
    return [torch.optim.AdamW(network.parameters(), learning_rate, (0.9, 0.98), 1e-8, weight_decay)]


NO_PATCH = nullcontext()
ABLATIONS = {
    "baseline": (BASELINE, NO_PATCH),
    "narrower-subband": (replace(BASELINE, sizes=NetworkSizes(32, 96, 8)), NO_PATCH),
    "narrower-fullband": (replace(BASELINE, sizes=NetworkSizes(48, 64, 8)), NO_PATCH),
    "waveform-loss": (replace(BASELINE, spectral_weight=0), NO_PATCH),
    "real-mask": (BASELINE, mask_input(Filter, [1, 2, 3])),
    "no-beamformer": (BASELINE, mask_input(Filter, [2, 3])),
    "no-short-window": (BASELINE, mask_input(ExtractorNetwork, [4, 5, 6, 7, 12, 13])),
    "no-long-term-features": (BASELINE, mask_input(ExtractorNetwork, [8, 9, 10, 11])),
    "adamw": (BASELINE, patch.object(loop, "create_optimisers", create_adamw)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("ablations", nargs="*", choices=ABLATIONS)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--learning-rate", type=float, default=8e-3)
    options = parser.parse_args()
    for name in options.ablations or ABLATIONS:
        config, code_patch = ABLATIONS[name]
        directory = Path(f"runs/{name}-{options.steps}-{options.learning_rate}")
        run = loop.Run(directory, options.steps, options.learning_rate)
        print(name, flush=True)
        with code_patch:
            train_extractor(options.corpus, run, config)
