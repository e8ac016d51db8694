"""The talker detector's definition: a Jordan network, whose outputs feed back as context units.

See Jordan (1986), "Serial order: a parallel distributed processing approach".
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ....dsp.constants import AZIMUTHS
from ...talker_detector import FEATURE_COUNT, OUTPUTS, STEP_S
from ..onnx_export import export_onnx, read_config, restore_weights

FORMAT_VERSION = 1
CONTEXT_TIME_CONSTANTS_S = (0.1, 0.5, 2.0)
AVERAGE_TIME_CONSTANTS_S = (0.3, 1.5)
# The azimuth steps that each neighbourhood averages, counted away from the median plane.
NEIGHBOURHOODS = ((0,), (1,), (-1,), (2, 3), (-2, -3))
DENORMAL_FLOOR = 1e-6  # of the evidence units, whose averages would otherwise decay to denormals


@dataclass(frozen=True)
class DetectorConfig:
    bottleneck_units: int = 24
    evidence_units: int = 32
    hidden_units: int = 48


class DetectorState(NamedTuple):
    averages: Tensor  # (..., azimuth, time constant, evidence unit)
    context: Tensor  # (..., azimuth, time constant, output)


class TalkerDetectorNetwork(nn.Module):
    """All azimuths share the weights, and the network is symmetric between left and right."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.neighbourhoods = nn.Buffer(_make_neighbourhood_matrix(), persistent=False)
        self.average_rates = nn.Buffer(_compute_rates(AVERAGE_TIME_CONSTANTS_S), persistent=False)
        self.context_rates = nn.Buffer(_compute_rates(CONTEXT_TIME_CONSTANTS_S), persistent=False)
        gathered_size = config.bottleneck_units * (len(NEIGHBOURHOODS) + 1)
        state_size = sum(part[0].numel() for part in self.create_state())
        self.spectrum = nn.Linear(FEATURE_COUNT, config.bottleneck_units)
        self.evidence = nn.Linear(gathered_size, config.evidence_units)
        self.history = nn.Linear(config.evidence_units + state_size, config.bottleneck_units)
        self.hidden = nn.Linear(gathered_size, config.hidden_units)
        self.output = nn.Linear(config.hidden_units, len(OUTPUTS))
        nn.init.constant_(self.output.bias, -3)  # few azimuths hold a talker

    def create_state(self, *batch_shape: int) -> DetectorState:
        """The all-zero state, on the network's device."""
        shape, zeros = (*batch_shape, len(AZIMUTHS)), self.neighbourhoods.new_zeros
        return DetectorState(
            zeros(*shape, len(AVERAGE_TIME_CONSTANTS_S), self.config.evidence_units),
            zeros(*shape, len(CONTEXT_TIME_CONSTANTS_S), len(OUTPUTS)),
        )

    def forward(
        self, features: Tensor, averages: Tensor, context: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One step, as exported: (azimuth, feature) to (output, azimuth) probabilities."""
        logits, state = self._update(self._encode(features), DetectorState(averages, context))
        return logits.sigmoid().T, *state

    def run_sequence(self, features: Tensor, state: DetectorState) -> tuple[Tensor, DetectorState]:
        """From (step, ..., azimuth, feature) to logits of shape (step, ..., azimuth, output)."""
        outputs = []
        for evidence in self._encode(features):
            logits, state = self._update(evidence, state)
            outputs.append(logits)
        return torch.stack(outputs), state

    def _encode(self, features: Tensor) -> Tensor:
        gathered = self._gather_neighbours(self.spectrum(features))
        return self.evidence(gathered).clamp_min(DENORMAL_FLOOR)

    def _update(self, evidence: Tensor, state: DetectorState) -> tuple[Tensor, DetectorState]:
        averages = state.averages + self.average_rates * (evidence.unsqueeze(-2) - state.averages)
        inputs = torch.cat([evidence, averages.flatten(-2), state.context.flatten(-2)], dim=-1)
        logits = self.output(self.hidden(self._gather_neighbours(self.history(inputs))).relu())
        change = logits.sigmoid().unsqueeze(-2) - state.context
        return logits, DetectorState(averages, state.context + self.context_rates * change)

    def _gather_neighbours(self, units: Tensor) -> Tensor:
        """Concatenate each azimuth's rectified units with the means over its neighbourhoods."""
        return (self.neighbourhoods @ units.relu()).reshape(*units.shape[:-1], -1)


def export_detector(network: TalkerDetectorNetwork, path: Path) -> None:
    """Write the file that `TalkerDetector` runs. `network` must be on the CPU."""
    inputs = {"features": torch.zeros(len(AZIMUTHS), FEATURE_COUNT)}
    inputs |= network.create_state()._asdict()
    config = {"version": FORMAT_VERSION, "step_s": STEP_S, "network": asdict(network.config)}
    export_onnx(network, inputs, ["probabilities", "next_averages", "next_context"], path, config)


def load_detector(path: Path) -> TalkerDetectorNetwork:
    """Rebuild the torch network from a file written by `export_detector`."""
    network = TalkerDetectorNetwork(DetectorConfig(**read_config(path)["network"]))
    restore_weights(network, path)
    return network


def _make_neighbourhood_matrix() -> Tensor:
    """Shape (azimuth * neighbourhood, azimuth). The last neighbourhood is the global mean."""
    count = len(AZIMUTHS)
    indices, identity = np.arange(count), np.eye(count)
    outwards = np.where(AZIMUTHS < 0, -1, 1)
    local = [
        np.mean([identity[np.clip(indices + step * outwards, 0, count - 1)] for step in steps], 0)
        for steps in NEIGHBOURHOODS
    ]
    weights = np.stack([*local, np.full((count, count), 1 / count)], axis=1)
    symmetric = (weights + weights[::-1, :, ::-1]) / 2  # at 0 degrees, both sides are outwards
    return torch.tensor(symmetric.reshape(-1, count), dtype=torch.float32)


def _compute_rates(time_constants_s: tuple[float, ...]) -> Tensor:
    """The one-pole smoothing coefficient of each time constant, shape (time constant, 1)."""
    return -torch.expm1(-STEP_S / torch.tensor(time_constants_s))[:, None]
