"""The spectral pathway for one talker: linear prediction (LPC), then F0 and formants."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .arrays import Float32Array, zeros_float32
from .dereverberator import LPC_FRAME_LENGTH, Dereverberator, dereverberate, validate_frame
from .formants import FormantTracker, track_formants
from .jit.compiler import realtime_kernel
from .jit.state_pointer import load_state, pack_state
from .lpc import ORDER, fit_lpc
from .pitch import PitchTracker, track_f0


class SpectralPathway:
    """Dereverberation, LPC, F0 and formants, after Abolfazlian and Karlsen (1994)."""

    def __init__(self) -> None:
        self._stages = Dereverberator(), PitchTracker(), FormantTracker()
        speech = zeros_float32(2, LPC_FRAME_LENGTH)
        residual = zeros_float32(2, LPC_FRAME_LENGTH - ORDER)
        scratch = speech, np.zeros((ORDER + 1, ORDER + 1)), np.ones(ORDER + 1), residual
        # Passing some thirty arrays to a kernel in each frame would be slow.
        self._packed_state = pack_state((*(stage.state for stage in self._stages), scratch))
        self._address = self._packed_state.address
        self._analyse = _compile_analysis(self._packed_state.type_key)

    def process(self, frame: Float32Array) -> tuple[float | None, tuple[float, ...]]:
        """Analyse the next frame of one talker's speech.

        Args:
            frame: (512, 2): 32 ms of both ears at 16 kHz.

        Returns:
            F0 in Hz, or None if unvoiced, and F1 to F3 in Hz, as of 24 ms before the frame's end.
        """
        f0, has_formants = self._analyse(self._address, validate_frame(frame))
        return f0 or None, self._stages[-1].get_formants() if has_formants else ()

    def reset(self) -> None:
        """Return to the state after construction."""
        for stage in self._stages:
            stage.reset()


@cache
def _compile_analysis(type_key: str) -> Callable[[int, Float32Array], tuple[float, bool]]:
    @realtime_kernel
    def analyse(address: int, frame: Float32Array) -> tuple[float, bool]:
        dereverberator, pitch, formants, scratch = load_state(address, type_key)
        speech, covariance, coefficients, residual = scratch
        dereverberate(dereverberator, frame, speech)
        fit_lpc(speech, covariance, coefficients, residual)
        return track_f0(pitch, speech, residual), track_formants(formants, coefficients)

    return analyse
