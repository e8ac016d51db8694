"""The paper's networks: one hidden layer of logistic units, with or without Jordan's context."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import torch
from torch import Tensor, nn

from ...dsp.arrays import Float32Array

INITIAL_CONTEXT = 0.5
STAGE_EPOCHS = 100  # for which the context units' training values are held fixed
SGD_LEARNING_RATE, SGD_MOMENTUM = 0.25, 0.9  # the paper's
ADAM_LEARNING_RATE, MINIBATCH_SIZE = 0.02, 256
FEEDBACK_NOISE, MAX_FEEDBACK_LOGIT = 1.2, 4.0  # in the logits of `Feedback.NOISY_TARGETS`
SHORTCUT_MARGIN = 0.01  # keeps the logit of an input of 0 or 1 finite


class Feedback(Enum):
    """What the context units receive in training. In a test they always receive the outputs."""

    NONE = auto()
    TARGETS = auto()
    NOISY_TARGETS = auto()  # one-hot targets of random confidence, and often wrong
    OUTPUTS = auto()


@dataclass(frozen=True)
class NetworkConfig:
    hidden_count: int
    epoch_count: int
    feedback: Feedback
    context_decay: float = 0.8  # for each 15 ms frame: 5% is left after the paper's 200 ms
    use_minibatches: bool = False  # Adam on the absolute error, in place of full-batch descent
    has_shortcut: bool = False  # each output starts from the input of the same index


class JordanNetwork:
    """Learns to map `inputs` to `targets`. Both are (sequence, frame, unit)."""

    def __init__(
        self,
        inputs: Float32Array,
        targets: Float32Array,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        # On layers this small, more threads only spin, which is far slower on a busy machine.
        torch.set_num_threads(1)
        self._inputs, self._targets = torch.tensor(inputs), torch.tensor(targets)
        self._config, self._rng = config, rng
        self._deviation, self._mean = torch.std_mean(self._inputs, dim=(0, 1))
        output_count = targets.shape[2]
        self._context_count = 0 if config.feedback is Feedback.NONE else output_count
        self._layers = nn.Sequential(
            nn.Linear(inputs.shape[2] + self._context_count, config.hidden_count),
            nn.Sigmoid(),
            nn.Linear(config.hidden_count, output_count),
        )
        limit = 0.1 if config.use_minibatches else 1.0
        for weights in self._layers.parameters():
            weights.data = torch.from_numpy(rng.uniform(-limit, limit, weights.shape)).float()

    def predict(self, inputs: Float32Array) -> Float32Array:
        """(sequence, frame, output), with the network's own outputs fed back."""
        return self._unroll(torch.tensor(inputs))[0].numpy()

    def fit(self) -> None:
        for _ in self.train_in_stages():
            pass

    def train_in_stages(self) -> Iterator[int]:
        """Train by backpropagation, and yield the number of completed epochs after each stage."""
        config, parameters = self._config, self._layers.parameters()
        optimiser = (
            torch.optim.Adam(parameters)
            if config.use_minibatches
            else torch.optim.SGD(parameters, SGD_LEARNING_RATE, SGD_MOMENTUM)
        )
        for start in range(0, config.epoch_count, STAGE_EPOCHS):
            stop = min(start + STAGE_EPOCHS, config.epoch_count)
            parts = self._inputs, self._make_training_contexts(), self._targets
            patterns = [part.flatten(0, 1) for part in parts]
            if config.use_minibatches:
                remaining = 1 - start / config.epoch_count
                optimiser.param_groups[0]["lr"] = ADAM_LEARNING_RATE * remaining
            for _ in range(start, stop):
                optimiser.zero_grad()
                self._compute_loss(*patterns).backward()
                optimiser.step()
            yield stop

    def _compute_loss(self, inputs: Tensor, contexts: Tensor, targets: Tensor) -> Tensor:
        if not self._config.use_minibatches:
            return (self._forward(inputs, contexts) - targets).square().sum(dim=1).mean() / 2
        batch = self._rng.integers(len(inputs), size=MINIBATCH_SIZE)
        return (self._forward(inputs[batch], contexts[batch]) - targets[batch]).abs().mean()

    def _forward(self, inputs: Tensor, context: Tensor) -> Tensor:
        standardised = (inputs - self._mean) / (self._deviation + 1e-6)
        logits = self._layers(torch.cat([standardised, context], dim=1))
        if self._config.has_shortcut:
            logits = logits + inputs[:, : logits.shape[1]].logit(SHORTCUT_MARGIN)
        return logits.sigmoid()

    def _make_training_contexts(self) -> Tensor:
        feedback, shape = self._config.feedback, self._targets.shape
        if feedback is Feedback.NOISY_TARGETS:
            confidence = self._rng.uniform(0, MAX_FEEDBACK_LOGIT, (*shape[:2], 1))
            logits = self._rng.normal(confidence * self._targets.numpy(), FEEDBACK_NOISE)
            return torch.from_numpy(logits).float().softmax(dim=2)
        forced = self._targets if feedback is Feedback.TARGETS else None
        return self._unroll(self._inputs, forced)[1]

    @torch.no_grad()
    def _unroll(self, inputs: Tensor, forced: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The outputs and the context units in each frame. `forced` is fed back if it is given."""
        context = torch.full((len(inputs), self._context_count), INITIAL_CONTEXT)
        outputs, contexts = [], []
        for index, frame in enumerate(inputs.unbind(1)):
            contexts.append(context)
            outputs.append(self._forward(frame, context))
            fed_back = outputs[-1] if forced is None else forced[:, index]
            context = fed_back[:, : self._context_count].lerp(context, self._config.context_decay)
        return torch.stack(outputs, dim=1), torch.stack(contexts, dim=1)
