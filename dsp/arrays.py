"""Array aliases and constructors. Importing this module does not load numba."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Float32Array = NDArray[np.float32]
Int64Array = NDArray[np.int64]


def zeros_float32(*shape: int) -> Float32Array:
    return np.zeros(shape, np.float32)


def copy_as_float32(values: ArrayLike) -> Float32Array:
    """A writable, contiguous float32 copy: the one array type that kernels are compiled for."""
    return np.array(values, np.float32, order="C")


def split_frames(samples: np.ndarray, frame_length: int) -> np.ndarray:
    """(sample, ...) to (frame, frame_length, ...). An incomplete last frame is dropped."""
    frame_count = len(samples) // frame_length
    return samples[: frame_count * frame_length].reshape(-1, frame_length, *samples.shape[1:])
