"""The speaker embedding network: a convolutional front end under a Jordan recurrent layer.

Jordan (1986), "Serial order: a parallel distributed processing approach".
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_unshuffle, relu

from ...speaker.features import MEL_BAND_COUNT
from .features import normalise_log_mel

CONTEXT_DECAY = 0.6  # per block, so the context units span about 1.3 s
PATCH_SIZE = 2  # frames and bands that are stacked into the channels of one input position


@dataclass(frozen=True)
class NetworkConfig:
    channel_counts: tuple[int, int, int] = (32, 48, 64)  # of the three 2-D stages
    frame_size: int = 256  # channels of the 1-D stage
    hidden_size: int = 1024
    output_size: int = 160


class NetworkOutputs(NamedTuple):
    outputs: Tensor  # (block, track, output_size)
    hidden: Tensor  # (block, track, hidden_size): the hidden layer's mean over each block
    context: Tensor  # (track, output_size), after the last block


class SpeakerEmbeddingNetwork(nn.Module):
    """Maps each block of speech to a vector. Their sum over a track is a speaker embedding.

    The front end sees one block at a time. The only recurrence is through the context units,
    which hold a decaying copy of the output and feed the hidden layer.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        first, second, third = config.channel_counts
        frame_size = config.frame_size
        self.resnet = nn.Sequential(
            _create_convolution(PATCH_SIZE**2, first),
            _create_convolution(first, second, stride=(1, 2)),
            _create_convolution(second, third, stride=(2, 2)),
            _Residual(_create_convolution(third, third), _create_convolution(third, third)),
        )
        self.tdnn = nn.Sequential(
            _create_convolution(third * MEL_BAND_COUNT // 8, frame_size, (1, 1)),
            _Residual(_create_convolution(frame_size, frame_size, (1, 3))),
            _Residual(_create_convolution(frame_size, frame_size, (1, 3))),
        )
        self.hidden = nn.Linear(frame_size, config.hidden_size)
        self.feedback = nn.Linear(config.output_size, config.hidden_size, bias=False)
        self.output = nn.Linear(config.hidden_size, config.output_size)

    def forward(
        self, amplitudes: Tensor, long_term_mean: Tensor, context: Tensor
    ) -> NetworkOutputs:
        """Run consecutive blocks of several tracks.

        Args:
            amplitudes: Mel amplitudes, (block, track, frame, band).
            long_term_mean: Each track's mean amplitudes as of each block, (block, track, band).
            context: The context units before the first block, (track, output_size).
        """
        frames = self._apply_front_end(normalise_log_mel(amplitudes, long_term_mean).flatten(0, 1))
        hidden, outputs = [], []
        for drive in self.hidden(frames).unflatten(0, amplitudes.shape[:2]):
            feedback = self.feedback(torch.tanh(context)).unsqueeze(1)
            hidden.append(relu(drive + feedback).mean(dim=1))
            outputs.append(self.output(hidden[-1]))
            context = CONTEXT_DECAY * context + (1 - CONTEXT_DECAY) * outputs[-1]
        return NetworkOutputs(torch.stack(outputs), torch.stack(hidden), context)

    def _apply_front_end(self, log_mel: Tensor) -> Tensor:
        """Map (block, frame, band) to (block, frame / 4, frame_size)."""
        patches = pixel_unshuffle(log_mel.unsqueeze(1), PATCH_SIZE)
        maps = self.resnet(patches.contiguous(memory_format=torch.channels_last))
        frames = maps.permute(0, 2, 3, 1).flatten(2).unsqueeze(1).permute(0, 3, 1, 2)
        return self.tdnn(frames).squeeze(2).transpose(1, 2)


class _Residual(nn.Sequential):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


def _create_convolution(
    input_count: int,
    output_count: int,
    kernel_size: tuple[int, int] = (3, 3),
    stride: tuple[int, int] = (1, 1),
) -> nn.Module:
    """Return a convolution over (frame, band), with batch normalisation and a ReLU."""
    padding = kernel_size[0] // 2, kernel_size[1] // 2
    return nn.Sequential(
        nn.Conv2d(input_count, output_count, kernel_size, stride, padding, bias=False),
        nn.BatchNorm2d(output_count),
        nn.ReLU(inplace=True),
    )
