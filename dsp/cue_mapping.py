"""Gives a coincident pair the binaural cues of a head, for localisation.

A panned source has no ITD, and its ILD alone gives broad, weak vote peaks, on which the talker
detector is unreliable. But that ILD names the azimuth directly, so each band's cues can be replaced
by those that a head would have there.
"""

import numpy as np

from .constants import AZIMUTHS
from .correlation import BinauralCues
from .geometry import Geometry
from .votes import compute_expected_cues, interpolate_to_channels

# Crosstalk scatters the ILD of split channels, so all lateral cues map to this one azimuth.
SPLIT_AZIMUTH_DEG = 60.0


class CueMapper:
    """Maps cues to `voting_geometry`. It keeps no state between calls.

    Args:
        geometry: The microphones' own. Cues pass unchanged unless it is coincident.
        head: The geometry to map the cues of a coincident pair to.
        frequencies: The cochlea's centre frequencies in Hz.
    """

    def __init__(self, geometry: Geometry, head: Geometry, frequencies: np.ndarray) -> None:
        self._geometry = geometry
        self.voting_geometry = head if geometry.is_coincident else geometry
        max_azimuth = SPLIT_AZIMUTH_DEG if geometry.layout == "split" else AZIMUTHS[-1]
        rows = np.abs(AZIMUTHS) <= max_azimuth
        own_ilds = compute_expected_cues(geometry.phase[rows, :1], geometry.level[rows, :1])[
            :, 2, 0
        ]
        self._ild_boundaries = (own_ilds[:-1] + own_ilds[1:]) / 2
        tables = (
            interpolate_to_channels(table[rows], frequencies) for table in (head.phase, head.level)
        )
        self._head_cues = compute_expected_cues(*tables)

    def process(self, binaural_cues: BinauralCues) -> BinauralCues:
        """Return cues of the same shape, with the same weights."""
        if not self._geometry.is_coincident:
            return binaural_cues
        cosines, _, ilds = binaural_cues.cues.swapaxes(0, 1)
        rows = self._ild_boundaries.searchsorted(ilds)
        cues = np.take_along_axis(self._head_cues, rows[:, None], axis=0)
        if self._geometry.layout == "panned":  # a band out of phase holds noise, and no source
            cues[:, :2] *= cosines[:, None].clip(0)
        return BinauralCues(np.ascontiguousarray(cues), binaural_cues.weights)
