"""What an extractor is asked to pass. Importing this module does not load numba."""

from typing import NamedTuple

# Six talkers, the wearer's voice, and one onset that is not yet attributed to a talker.
MAX_TARGET_COUNT = 8


class Target(NamedTuple):
    azimuth: float  # degrees, positive to the left
    gain: float = 1.0  # linear


class Steering(NamedTuple):
    """Each target passes at its own gain, and all other sound at `background_gain`.

    A target whose gain equals `background_gain` needs no filter, and costs nothing.
    """

    targets: tuple[Target, ...] = ()
    background_gain: float = 0.0  # linear, from 0 to 1


PASS_THROUGH = Steering(background_gain=1.0)
