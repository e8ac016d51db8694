"""Opens a source's file with its choice of channels. Importing this does not load numba."""

from ...dsp.errors import InputError
from ...dsp.formats.audio_reader import AudioReader, open_audio, open_stereo_audio
from .source import Source


def open_source_file(source: Source) -> AudioReader:
    """Return a reader of the left and right channels, followed by the rear ones if any."""
    assert source.file is not None
    if source.rear_channels is None:
        return open_stereo_audio(source.file, source.channels)
    channels = (source.channels or (0, 1)) + source.rear_channels
    if len(set(channels)) < len(channels):
        numbers = ", ".join(str(channel + 1) for channel in channels)
        raise InputError(f"front and rear microphones need four different channels, got {numbers}")
    return open_audio(source.file, channels)
