"""The training device: one CPU core, or a GPU fed by worker processes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from joblib import cpu_count
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ...dsp.errors import InputError

Sampler = Callable[[np.random.Generator], Iterator[object]]  # yields examples without end

GRAPH_WARM_UP_CALLS = 3  # lazy initialisation and compilation must precede the capture


@dataclass(frozen=True)
class DeviceConfig:
    device: str = "cpu"
    worker_count: int = 0  # processes that sample examples; with 0, the training process does

    @classmethod
    def with_gpu(cls, worker_count: int | None = None) -> DeviceConfig:
        """By default, every core but one runs a worker."""
        if not torch.cuda.is_available():
            raise InputError("torch finds no GPU here: it needs an NVIDIA card and its CUDA build")
        return cls("cuda", cpu_count() - 1 if worker_count is None else worker_count)

    @property
    def has_gpu(self) -> bool:
        return self.device != "cpu"

    def create_loader(
        self, sample: Sampler, rng: np.random.Generator, batch_size: int
    ) -> Iterator[list[Tensor]]:
        """Collate the examples that `sample` yields into batches on the device, in seeded order."""
        dataset = _SampledDataset(sample, rng.spawn(max(self.worker_count, 1)))
        for batch in DataLoader(
            dataset, batch_size, num_workers=self.worker_count, pin_memory=self.has_gpu
        ):
            yield [tensor.to(self.device, non_blocking=True) for tensor in batch]


CPU = DeviceConfig()


def has_bfloat16(tensor: Tensor) -> bool:
    """Whether the tensor's device has native bfloat16. Emulation is far slower than float32."""
    return not tensor.is_cpu or bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def capture_cuda_graph(function: Callable[[], None]) -> Callable[[], None]:
    """Record `function`'s kernels, and return a function that replays them in one launch."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    finished = torch.cuda.Event(blocking=True)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(GRAPH_WARM_UP_CALLS):
            function()
    # The data loader's threads keep calling CUDA during the capture.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        function()

    def replay() -> None:
        finished.synchronize()  # a wall-clock schedule needs the host to keep pace with the GPU
        graph.replay()
        finished.record()

    return replay


@dataclass
class _SampledDataset(IterableDataset):
    sample: Sampler
    generators: list[np.random.Generator]  # one for each worker

    def __iter__(self) -> Iterator[object]:
        worker = get_worker_info()
        return self.sample(self.generators[worker.id if worker else 0])
