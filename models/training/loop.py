"""The training loop that every network shares: seeded, resumable and limited by steps or time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ...dsp.errors import InputError
from .device import CPU, DeviceConfig, capture_cuda_graph
from .optimiser import create_optimisers

WARM_UP_STEPS = 60
DECAY_FRACTION = 0.6  # the final part of a run, over which the learning rate falls to zero
CHECKPOINT_INTERVAL_S = 60
LOSS_SCALE = 1024.0  # keeps float16 gradients from underflowing
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Run:
    """One training run. It ends at `step_count` or `time_limit_s`, whichever comes first."""

    directory: Path  # holds the checkpoint and `weights_path`
    step_count: int | None
    learning_rate: float = 3e-3
    seed: int = 0
    initial_weights: Path | None = None  # to fine-tune
    device_config: DeviceConfig = CPU
    time_limit_s: float = math.inf  # from `start_time_s`, so it includes loading and compilation
    weight_decay: float = 0.02
    start_time_s: float = field(default_factory=time.monotonic)

    @property
    def weights_path(self) -> Path:
        return self.directory / "weights.safetensors"

    @property
    def checkpoint_path(self) -> Path:
        return self.directory / "checkpoint.pt"

    @property
    def cache_directory(self) -> Path:
        """For data that runs share, such as decoded speech."""
        return self.directory.parent

    @property
    def remaining_s(self) -> float:
        return self.start_time_s + self.time_limit_s - time.monotonic()


class StaticLoss(NamedTuple):
    """A loss with fixed shapes, which lets a GPU replay the whole step as one CUDA graph."""

    load_batch: Callable[[float], None]  # host work before a step, given the progress from 0 to 1
    compute: Callable[[], Tensor]  # reads only fixed tensors, and never synchronises with the host


Loss = Callable[[], Tensor] | StaticLoss


def train[Network: nn.Module](
    run: Run,
    build_network: Callable[[], Network],
    create_loss: Callable[[Network, np.random.Generator], Loss],
    validate: Callable[[Network], str],
    metadata: dict[str, str] | None = None,
) -> Network:
    """Train a network, or resume from the run's checkpoint.

    Args:
        run: The schedule, device and output directory.
        build_network: Called once, after torch is seeded.
        create_loss: Given the network and a seeded generator, returns the loss of the next batch.
        validate: Returns a line for the log, at each checkpoint.
        metadata: Stored in the header of `run.weights_path`.

    Returns:
        The trained network, in evaluation mode.
    """
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high" if run.device_config.has_gpu else "highest")
    torch.manual_seed(run.seed)
    network = build_network()
    if run.initial_weights:
        _load_initial_weights(network, run.initial_weights)
    trainer = _Trainer(run, network.to(run.device_config.device), metadata)
    schedule = _Schedule(run, *trainer.restore_checkpoint())
    if schedule.progress >= 1:
        return network.eval()
    run_step = trainer.prepare_step(
        create_loss(network, np.random.default_rng([run.seed, schedule.step]))
    )
    schedule.start()
    checkpoint_time_s = time.monotonic()
    while schedule.progress < 1:
        trainer.learning_rate.fill_(schedule.learning_rate)
        run_step(schedule.progress)
        schedule.advance()
        if schedule.progress >= 1 or time.monotonic() - checkpoint_time_s > CHECKPOINT_INTERVAL_S:
            trainer.save_checkpoint(schedule.step, schedule.time_progress)
            with torch.no_grad():
                metrics = validate(network.eval())
            network.train()
            print(f"{schedule}: {trainer.pop_statistics()}; {metrics}", flush=True)
            checkpoint_time_s = time.monotonic()
    return network.eval()


@dataclass
class _Schedule:
    """Linear warm-up, a constant learning rate, then linear decay (warm-up, stable, decay)."""

    run: Run
    step: int
    time_progress: float  # the fraction of the time limit that is spent, also by earlier processes
    _progress_per_s: float = 0.0

    def __str__(self) -> str:
        return f"step {self.step} ({self.progress:.0%})"

    @property
    def progress(self) -> float:
        return min(max(self.step / (self.run.step_count or math.inf), self.time_progress), 1.0)

    @property
    def learning_rate(self) -> float:
        scale = min((self.step + 1) / WARM_UP_STEPS, 1, (1 - self.progress) / DECAY_FRACTION)
        return scale * self.run.learning_rate

    def start(self) -> None:
        self._progress_per_s = (1 - self.time_progress) / max(self.run.remaining_s, 1e-3)

    def advance(self) -> None:
        self.step += 1
        if self._progress_per_s:  # zero with no time limit
            self.time_progress = min(1 - self._progress_per_s * self.run.remaining_s, 1.0)


class _Trainer:
    """A network with its optimisers and checkpoints."""

    def __init__(self, run: Run, network: nn.Module, metadata: dict[str, str] | None) -> None:
        self._run, self._network, self._metadata = run, network, metadata
        self.learning_rate = torch.zeros((), device=run.device_config.device)
        self._optimisers = create_optimisers(network, self.learning_rate, run.weight_decay)
        self._statistics = self.learning_rate.new_zeros(3)  # loss sum, valid and skipped steps

    def prepare_step(self, loss: Loss) -> Callable[[float], None]:
        """Return a function of the progress that takes one optimisation step."""
        if not isinstance(loss, StaticLoss):
            return lambda _progress: self._update(loss)
        update: Callable[[], None] = partial(self._update, loss.compute)
        if self._run.device_config.has_gpu:
            loss.load_batch(0.0)
            update = capture_cuda_graph(update)  # its warm-up steps have a learning rate of zero

        def run_step(progress: float) -> None:
            loss.load_batch(progress)
            update()

        return run_step

    def _update(self, compute_loss: Callable[[], Tensor]) -> None:
        self._network.zero_grad()
        loss = compute_loss()
        (LOSS_SCALE * loss).backward()
        gradients = [p.grad for p in self._network.parameters() if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients) / LOSS_SCALE
        is_finite = norm.isfinite()
        scale = (MAX_GRADIENT_NORM / norm).clamp(max=1) / LOSS_SCALE
        for gradient in gradients:
            torch.where(is_finite, gradient * scale, gradient.new_zeros(()), out=gradient)
        for optimiser in self._optimisers:
            optimiser.step()
        valid_loss = is_finite * loss.detach().float().nan_to_num(0, 0, 0)
        self._statistics += torch.stack([valid_loss, is_finite.float(), (~is_finite).float()])

    def pop_statistics(self) -> str:
        """Describe the steps since the last call."""
        loss_sum, valid_count, skipped_count = self._statistics.tolist()
        self._statistics.zero_()
        skipped = f", {skipped_count:.0f} non-finite gradients skipped" if skipped_count else ""
        return f"loss {loss_sum / max(valid_count, 1):.3f}{skipped}"

    def restore_checkpoint(self) -> tuple[int, float]:
        """Return the checkpoint's step and time progress, or zeros if there is none."""
        if not self._run.checkpoint_path.exists():
            return 0, 0.0
        checkpoint = torch.load(self._run.checkpoint_path, "cpu", weights_only=True)
        try:
            self._network.load_state_dict(checkpoint["network"])
            for optimiser, state in zip(self._optimisers, checkpoint["optimisers"], strict=True):
                groups = optimiser.state_dict()["param_groups"]
                optimiser.load_state_dict({"state": state["state"], "param_groups": groups})
                optimiser.param_groups[0]["lr"] = self.learning_rate  # loading copies it
            return checkpoint["step"], checkpoint["time_progress"]
        except (KeyError, RuntimeError) as error:
            raise InputError(
                f"{self._run.checkpoint_path} is from another network or version: "
                "delete it, or choose another --runs directory"
            ) from error

    def save_checkpoint(self, step: int, time_progress: float) -> None:
        run = self._run
        run.directory.mkdir(parents=True, exist_ok=True)
        temporary_path = run.directory / "partial"
        weights = {name: w.cpu().clone() for name, w in self._network.state_dict().items()}
        save_file(weights, temporary_path, self._metadata)
        temporary_path.replace(run.weights_path)
        checkpoint = {
            "network": weights,
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "step": step,
            "time_progress": time_progress,
        }
        torch.save(checkpoint, temporary_path)
        temporary_path.replace(run.checkpoint_path)


def _load_initial_weights(network: nn.Module, path: Path) -> None:
    try:
        network.load_state_dict(load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load initial weights from {path}: {error}") from error
