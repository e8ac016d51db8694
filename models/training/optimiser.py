"""Muon for weight matrices and AdamW for the rest, with no host synchronisation."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from .device import has_bfloat16

MIN_MATRIX_SIZE = 16  # a thinner matrix gains nothing from an orthogonalised update
MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315
NEWTON_SCHULZ_STEPS = 5
ADAMW_UPDATE_RMS = 0.2  # Muon's update is scaled to this, so that both share a learning rate


class Muon(Optimizer):
    """Nesterov momentum, orthogonalised by Newton-Schulz iteration (Jordan et al., 2024).

    `torch.optim.Muon` always computes in bfloat16, which takes seconds on a CPU that emulates it,
    and reads the learning rate on the host, which a CUDA graph cannot do.
    """

    def __init__(self, weights: Iterable[Tensor], lr: Tensor, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not (state := self.state[weight]):
                state["momentum"] = torch.zeros_like(weight)
            momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            direction = orthogonalise(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            scale = ADAMW_UPDATE_RMS * max(direction.shape) ** 0.5
            update = (group["weight_decay"] * weight).add_(
                direction.reshape(weight.shape), alpha=scale
            )
            weight.addcmul_(update, group["lr"], value=-1)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Move the singular values of `matrix` close to 1, and keep its singular vectors."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    result = matrix / (matrix.norm() + 1e-12)
    result = result.bfloat16() if has_bfloat16(matrix) else result
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, polynomial, result, beta=linear)
    return result


def create_optimisers(
    network: nn.Module, learning_rate: Tensor, weight_decay: float
) -> list[Optimizer]:
    """Optimisers that follow in-place changes to `learning_rate`, a scalar on their device."""
    # A batch touches few rows of an embedding table, and orthogonalisation would move them all.
    tables = {module.weight for module in network.modules() if isinstance(module, nn.Embedding)}

    def is_matrix(weight: Tensor) -> bool:
        is_wide = weight.ndim >= 2 and min(weight.flatten(1).shape) >= MIN_MATRIX_SIZE
        return is_wide and weight not in tables

    matrices = [weight for weight in network.parameters() if is_matrix(weight)]
    others = [weight for weight in network.parameters() if not is_matrix(weight)]
    betas = 0.9, 0.998 if tables else 0.98  # a table's rare gradients need a longer average
    return [
        Muon(matrices, learning_rate, weight_decay),
        AdamW(others, learning_rate, betas, weight_decay=0, capturable=learning_rate.is_cuda),
    ]
