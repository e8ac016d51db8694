"""Ramps the gains that the control block requests, so that no change of steering clicks.

With `b` the background gain, `g[i]` the gain of target `i` and `F[i]` its filter, the output is
`b x + sum((g[i] - b) F[i] x)`. A target's *weight* is `g[i] - b`; while it is zero, the target's
network does not run.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..jit.compiler import realtime_helper
from .control import BACKGROUND_GAIN, BYPASS, FOCUS, MAX_STRENGTH, ExtractorControl
from .steering import MAX_TARGET_COUNT


class GainRamps(NamedTuple):
    step: np.float32  # the largest change of a gain in one hop
    background: Float32Array  # one value
    bypass: Float32Array  # one value, from 0 to 1
    targets: Float32Array  # (slot,); an unused slot follows `background`
    weights: Float32Array  # (slot,)


def prepare_gain_ramps(step: float) -> GainRamps:
    return GainRamps(
        step=np.float32(step),
        background=np.ones(1, np.float32),
        bypass=np.zeros(1, np.float32),
        targets=np.ones(MAX_TARGET_COUNT, np.float32),
        weights=np.zeros(MAX_TARGET_COUNT, np.float32),
    )


@realtime_helper
def advance_gain_ramps(ramps: GainRamps, control: ExtractorControl) -> bool:
    """Advance by one hop. Returns whether any target has a non-zero weight."""
    settings, one = control.settings, np.float32(1)
    # Squaring the residual spreads the audible change over the whole range of focus.
    residual = one - settings[FOCUS]
    strength = min(one - residual * residual, settings[MAX_STRENGTH])
    background_gain = settings[BACKGROUND_GAIN]
    background_goal = one + strength * (background_gain - one)
    background = ramps.background[0] = limit_slew(ramps.background[0], background_goal, ramps.step)
    ramps.bypass[0] = limit_slew(ramps.bypass[0], settings[BYPASS], ramps.step)
    any_weight = False
    for slot in range(MAX_TARGET_COUNT):
        gain = control.gains[slot]
        if not np.isnan(control.azimuths[slot]) and gain != background_gain:
            goal = one + strength * (gain - one)
            ramps.targets[slot] = limit_slew(ramps.targets[slot], goal, ramps.step)
        elif ramps.weights[slot] != 0:
            ramps.targets[slot] = limit_slew(ramps.targets[slot], background_goal, ramps.step)
        else:
            ramps.targets[slot] = background
        ramps.weights[slot] = ramps.targets[slot] - background
        any_weight |= ramps.weights[slot] != 0
    return any_weight


@realtime_helper
def limit_slew(value: np.float32, goal: np.float32, max_step: np.float32) -> np.float32:
    return min(max(goal, value - max_step), value + max_step)
