"""The Auditory Image Model (AIM) for one channel of audio."""

from ..dsp.activity import NeuralActivity
from ..dsp.arrays import Float32Array
from ..dsp.cochlea import Cochlea
from ..dsp.constants import ANALYSIS_SAMPLE_RATE
from ..dsp.image import AuditoryImage


class Imager:
    """A gammatone filterbank, neural activity and strobed temporal integration in series.

    The model is that of Patterson, Anderson and Allerhand (1994).

    Args:
        sample_rate: Of the audio, in Hz.

    Attributes:
        frequencies: The image's centre frequencies in Hz, ascending.
        intervals: Its time intervals in seconds, ascending.
    """

    def __init__(self, sample_rate: float = ANALYSIS_SAMPLE_RATE) -> None:
        self._cochlea = Cochlea(sample_rate, ears=1)
        self.frequencies = self._cochlea.frequencies
        self._activity = NeuralActivity(sample_rate, len(self.frequencies))
        self._image = AuditoryImage(self._activity.rate, len(self.frequencies))
        self.intervals = self._image.intervals

    def process(self, samples: Float32Array) -> None:
        """Add the next block, (sample,), to `image`."""
        self._image.process(self._activity.process_audio(self._cochlea, samples))

    def reset(self) -> None:
        """Return to the state after construction."""
        for stage in (self._cochlea, self._activity, self._image):
            stage.reset()

    @property
    def image(self) -> Float32Array:
        """A new array, (frequency, interval)."""
        return self._image.image
