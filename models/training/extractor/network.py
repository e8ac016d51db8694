"""The extractor's network in torch. `dsp/extraction/network.py` runs the same weights compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

from ....dsp.extraction.features import BAND_COUNT, FEATURE_COUNT
from ....dsp.extraction.filters import COEFFICIENT_COUNT
from ....dsp.extraction.network import GROUP_COUNT, GROUP_FEATURE_COUNT

LSTM_GATE_COUNT = 4


@dataclass(frozen=True)
class NetworkSizes:
    subband_units: int  # for each group of two bands
    fullband_units: int
    link_size: int  # values that pass each way between a group and the full-band LSTM


class ExtractorNetwork(nn.Module):
    """A sub-band LSTM shared by all groups of bands, a full-band LSTM, and a second sub-band one.

    The attribute names are the tensor names in the model files.
    """

    def __init__(self, sizes: NetworkSizes) -> None:
        super().__init__()
        self.sizes = sizes
        subband, fullband, link = sizes.subband_units, sizes.fullband_units, sizes.link_size
        self.encode = nn.Linear(GROUP_FEATURE_COUNT, subband, bias=False)
        self.places = nn.Parameter(0.1 * torch.randn(GROUP_COUNT * subband))  # band embedding
        self.first = nn.LSTM(subband, subband)
        self.gather = nn.Linear(subband, link, bias=False)
        self.narrow = nn.Linear(GROUP_COUNT * link, fullband // 2)
        self.across = nn.LSTM(fullband // 2, fullband)
        self.scatter = nn.Linear(fullband, GROUP_COUNT * link)
        self.merge = nn.Linear(link, subband, bias=False)
        self.neighbours = nn.Linear(2 * link, subband, bias=False)
        self.second = nn.LSTM(subband, subband)
        self.decode = nn.Linear(subband, 2 * 2 * COEFFICIENT_COUNT)  # two bands, two ears
        with torch.no_grad():
            self.decode.weight *= 0.2
            for lstm in (self.first, self.across, self.second):
                forget_bias = lstm.get_parameter("bias_hh_l0").view(LSTM_GATE_COUNT, -1)[1]
                forget_bias += torch.linspace(0, 4, len(forget_bias))  # 2 to 50 frames of memory

    def create_states(self, scene_count: int) -> list[Tensor]:
        """Zero states of the three LSTMs, each (hidden and cell, scene, group, unit)."""
        subband = 2, scene_count, GROUP_COUNT, self.sizes.subband_units
        fullband = 2, scene_count, 1, self.sizes.fullband_units
        return [self.places.new_zeros(shape) for shape in (subband, fullband, subband)]

    def forward(self, features: Tensor, states: Sequence[Tensor]) -> Tensor:
        """Run over a chunk of frames.

        Args:
            features: Shape (frame, scene, BAND_COUNT + 2, FEATURE_COUNT).
            states: From `create_states`. Updated in place, with no gradient.

        Returns:
            Filter logits, shape (frame, scene, BAND_COUNT, ear, COEFFICIENT_COUNT).
        """
        # Each group sees its own two bands and one on either side.
        hidden = self.encode(features.flatten(2).unfold(2, GROUP_FEATURE_COUNT, 2 * FEATURE_COUNT))
        hidden = relu(hidden + self.places.view(GROUP_COUNT, -1).to(hidden.dtype))
        hidden = hidden + _run_lstm(self.first, hidden, states[0])
        gathered = self.gather(hidden)
        fullband = _run_lstm(self.across, self.narrow(gathered.flatten(2)), states[1])
        padded = pad(gathered, (0, 0, 1, 1))
        adjacent = torch.cat([padded[:, :, :-2], padded[:, :, 2:]], dim=3)
        scattered = self.scatter(fullband).view_as(gathered)
        hidden = relu(hidden + self.merge(scattered) + self.neighbours(adjacent))
        hidden = hidden + _run_lstm(self.second, hidden, states[2])
        return self.decode(hidden).view(*features.shape[:2], BAND_COUNT, 2, COEFFICIENT_COUNT)

    @torch.no_grad()
    def load_narrower(self, weights: Mapping[str, Tensor]) -> None:
        """Load the weights of a network that is at most as wide, and compute what it computes.

        Further units keep their random input weights, and get output weights of zero.
        """
        for name, parameter in self.named_parameters():
            row_blocks, column_blocks = _count_blocks(name)
            source, target = (
                tensor.view(len(tensor), -1)
                .unflatten(1, (column_blocks if tensor.ndim == 2 else 1, -1))
                .unflatten(0, (row_blocks, -1))
                for tensor in (weights[name], parameter)
            )
            existing_rows = target[:, : source.shape[1]].zero_()
            existing_rows[..., : source.shape[3]] = source


def _count_blocks(parameter_name: str) -> tuple[int, int]:
    """How many equal blocks, such as gates or groups, a parameter's rows and columns consist of."""
    return {
        "places": (GROUP_COUNT, 1),
        "narrow": (1, GROUP_COUNT),
        "scatter": (GROUP_COUNT, 1),
        "neighbours": (1, 2),
        **dict.fromkeys(("first", "across", "second"), (LSTM_GATE_COUNT, 1)),
    }.get(parameter_name.partition(".")[0], (1, 1))


def _run_lstm(lstm: nn.LSTM, inputs: Tensor, state: Tensor) -> Tensor:
    initial = [part.view(1, -1, lstm.hidden_size).to(inputs.dtype, copy=True) for part in state]
    outputs, final = lstm(inputs.flatten(1, -2), tuple(initial))
    state.copy_(torch.stack(final).detach().view_as(state).nan_to_num(0, 0, 0))
    return outputs.view(*inputs.shape[:-1], -1)
