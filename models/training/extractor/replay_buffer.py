"""Keeps recent examples on the device, since a GPU trains faster than scenes are simulated."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .dataset import CHUNK_COUNT
from .loss import compute_error_floors
from .pipeline import split_chunks


class Batch(NamedTuple):
    """Whole scenes, or one chunk of each. The first axis is the scene."""

    mixture: Tensor  # preceded by the STFT's history
    target: Tensor
    azimuths: Tensor
    tables: Tensor
    floors: Tensor  # of the loss


class ReplayBuffer:
    """A ring of examples, refilled by a background thread from batches of `dataset.Example`."""

    def __init__(self, loader: Iterator[list[Tensor]], capacity: int, history_length: int) -> None:
        """`capacity` is a multiple of the loader's batch size."""
        self._loader, self._capacity, self._history_length = loader, capacity, history_length
        first = self._prepare(next(loader))
        self._scenes = Batch(*(part.new_zeros(capacity, *part.shape[1:]) for part in first))
        self._filled_count = first.floors.new_zeros(())  # on the device, for a CUDA graph to read
        self.written_count = 0
        self._write(first)
        self._executor = ThreadPoolExecutor(1)
        self._pending = self._executor.submit(next, loader)

    def refill(self, *, wait: bool) -> None:
        """Overwrite the oldest examples with the loader's next batch, if it is ready or `wait`."""
        if wait or self._pending.done():
            self._write(self._prepare(self._pending.result()))
            self._pending = self._executor.submit(next, self._loader)

    def sample_indices(self, count: int) -> Tensor:
        fractions = torch.rand(count, device=self._filled_count.device)
        return (fractions * self._filled_count).long().clamp(max=self._capacity - 1)

    def get_chunks(self, scene_indices: Tensor, chunk_indices: Tensor) -> Batch:
        mixture, target, azimuths, tables, floors = self._scenes
        return Batch(
            split_chunks(mixture, self._history_length)[scene_indices, :, chunk_indices].float(),
            split_chunks(target)[scene_indices, :, chunk_indices].float(),
            azimuths.unflatten(1, (CHUNK_COUNT, -1))[scene_indices, chunk_indices],
            tables[scene_indices],
            floors[scene_indices],
        )

    def _prepare(self, examples: list[Tensor]) -> Batch:
        mixture, target, azimuths, tables = examples
        floors = compute_error_floors(mixture.float(), target.float())
        return Batch(pad(mixture, (self._history_length, 0)), target, azimuths, tables, floors)

    def _write(self, batch: Batch) -> None:
        start = self.written_count % self._capacity
        for stored, new in zip(self._scenes, batch, strict=True):
            stored[start : start + len(new)] = new
        self.written_count += len(batch.mixture)
        self._filled_count.fill_(min(self.written_count, self._capacity))
