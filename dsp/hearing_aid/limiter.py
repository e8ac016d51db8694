"""The audio chain's safety bounds: input sanitising, and the output peak limiter."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, copy_as_float32, zeros_float32
from ..jit.compiler import realtime_kernel

MAX_INPUT_AMPLITUDE = np.float32(2)  # a floating-point file may exceed full scale a little
MIN_INPUT_AMPLITUDE = np.float32(1e-12)  # smaller values would lead to denormals
RELEASE_MS = 80
MIN_REDUCTION = 1e-6  # below this the release is complete


class Limiter(NamedTuple):
    ceiling: Float32Array  # one linear value, which any thread may set
    overload_ceiling: Float32Array  # likewise, a further bound for the feedback controller
    is_linked: np.ndarray  # one flag, which any thread may set: one gain for both ears
    release: np.float32  # one-pole coefficient, per frame
    reductions: Float32Array  # 1 - gain, for each ear


def prepare_limiter(sample_rate: int, ceiling: float = 1.0) -> Limiter:
    return Limiter(
        ceiling=copy_as_float32([ceiling]),
        overload_ceiling=copy_as_float32([np.inf]),
        is_linked=np.ones(1, np.bool_),
        release=np.float32(np.exp(-1000 / RELEASE_MS / sample_rate)),
        reductions=zeros_float32(2),
    )


@realtime_kernel
def sanitise_samples(block: Float32Array, output: Float32Array) -> None:
    """Copy the first two channels, with non-finite samples set to zero and the others clamped."""
    for n in range(len(block)):
        for ear in range(2):
            sample = block[n, ear]
            is_valid = MIN_INPUT_AMPLITUDE < abs(sample) < np.inf
            clamped = min(max(sample, -MAX_INPUT_AMPLITUDE), MAX_INPUT_AMPLITUDE)
            output[n, ear] = clamped if is_valid else 0


@realtime_kernel
def apply_limiter(limiter: Limiter, block: Float32Array) -> None:
    """Peak-limit (frame_count, 2) in place, with instant attack and exponential release."""
    ceiling, reductions = min(limiter.ceiling[0], limiter.overload_ceiling[0]), limiter.reductions
    overload_count = 0
    for n in range(len(block)):
        overload_count += max(abs(block[n, 0]), abs(block[n, 1])) > ceiling
    if not (overload_count or reductions[0] or reductions[1]):  # the usual case
        return
    for n in range(len(block)):
        linked_peak = max(abs(block[n, 0]), abs(block[n, 1]))
        for ear in range(2):
            peak = linked_peak if limiter.is_linked[0] else abs(block[n, ear])
            reduction = reductions[ear]
            reduction = reduction * limiter.release if reduction > MIN_REDUCTION else np.float32(0)
            if peak * (1 - reduction) > ceiling:
                reduction = np.float32(1 - ceiling / peak)
            block[n, ear] = min(max(block[n, ear] * (1 - reduction), -ceiling), ceiling)
            reductions[ear] = reduction
