"""The speech classifier's definition: a small convolutional network on 512 ms of log spectra."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ...speech_classifier import BAND_COUNT, DECADES_PER_UNIT, RELATIVE_FLOOR, WINDOW_FRAMES
from ..onnx_export import export_onnx, read_config, restore_weights

FORMAT_VERSION = 1
INTERFERENCE_PROBABILITY = 0.6
INTERFERENCE_DB = (-15, 3)  # of the added window, in the mixture
LEAKAGE_DB = (-28, -13)  # of the added window in the extracted audio, relative to the mixture
EQ_TERM_COUNT, EQ_DEVIATION_DB = 5, 3.0


class SpeechClassifierNetwork(nn.Module):
    def __init__(self, channel_count: int = 32, hidden_units: int = 64) -> None:
        super().__init__()
        self.config = {"channel_count": channel_count, "hidden_units": hidden_units}
        self.layers = nn.Sequential(
            nn.Conv2d(2, channel_count // 2, (3, 5), padding=(1, 2)),
            nn.ReLU(),
            nn.Conv2d(channel_count // 2, channel_count, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(channel_count, channel_count, 3, stride=(1, 2), padding=1),
            nn.ReLU(),
            nn.Conv2d(channel_count, channel_count, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(channel_count, hidden_units, (2, BAND_COUNT // 8)),
            nn.ReLU(),
        )
        self.output = nn.Linear(hidden_units, 1)
        for weight in self.layers.parameters():
            if weight.ndim > 1:
                nn.init.kaiming_normal_(weight)

    def forward(self, features: Tensor) -> Tensor:
        """From (window, 2, frame, band) to each window's log-odds of speech."""
        return self.output(self.layers(features).mean(dim=(2, 3)))[:, 0]


def augment_windows(windows: Tensor, interferers: Tensor) -> Tensor:
    """Equalise each window at random, and add another as a source in some other direction.

    Both arguments are features of shape (window, 2, frame, band). The labels stay valid.
    """

    def to_powers(features: Tensor) -> Tensor:
        positions = torch.linspace(0, torch.pi, BAND_COUNT, device=features.device)
        curves = torch.stack([(term * positions).cos() for term in range(1, EQ_TERM_COUNT)])
        gains_db = features.new_empty(len(features), 1, 1, len(curves)).normal_() @ curves
        powers = (10 ** (DECADES_PER_UNIT * (features - 1)) - RELATIVE_FLOOR).clamp_min(0)
        return powers * 10 ** (EQ_DEVIATION_DB * gains_db / 10)

    def sample_uniform(low: float, high: float) -> Tensor:
        return windows.new_empty(len(windows), 1, 1, 1).uniform_(low, high)

    is_added = sample_uniform(0, 1) < INTERFERENCE_PROBABILITY
    added = to_powers(interferers) * is_added * 10 ** (sample_uniform(*INTERFERENCE_DB) / 10)
    added[:, :1] *= 10 ** (sample_uniform(*LEAKAGE_DB) / 10)
    powers = to_powers(windows) + added
    powers /= powers.mean(dim=(1, 2, 3), keepdim=True) + RELATIVE_FLOOR
    return (powers + RELATIVE_FLOOR).log10() / DECADES_PER_UNIT + 1


def export_classifier(network: SpeechClassifierNetwork, path: Path) -> None:
    """Write the file that `SpeechClassifier` runs. `network` must be on the CPU."""
    inputs = {"features": torch.zeros(1, 2, WINDOW_FRAMES, BAND_COUNT)}
    config = {"version": FORMAT_VERSION, "network": network.config}
    export_onnx(network, inputs, ["log_odds"], path, config, store_float16=True)


def load_classifier(path: Path) -> SpeechClassifierNetwork:
    """Rebuild the torch network from a file written by `export_classifier`."""
    network = SpeechClassifierNetwork(**read_config(path)["network"])
    restore_weights(network, path)
    return network
