"""The `.voice` file: a zip archive of JSON metadata and a WAV, whose CRCs detect corruption."""

import io
import json
import wave
import zipfile
from pathlib import Path

import numpy as np

from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import atomic_write
from .enrolment import Voice

VERSION = 1
METADATA_MEMBER, SPEECH_MEMBER = "voice.json", "speech.wav"
FULL_SCALE = np.float32(2**15 - 1)


def write_voice(path: Path, voice: Voice) -> None:
    metadata = {
        "version": VERSION,
        "name": voice.name,
        "wearer": voice.wearer,
        "weights": voice.weights,
        "print": voice.print.tolist(),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(METADATA_MEMBER, json.dumps(metadata))
        with archive.open(SPEECH_MEMBER, "w") as member, wave.open(member, "wb") as wav:
            wav.setparams(
                (voice.speech.shape[1], 2, ANALYSIS_SAMPLE_RATE, len(voice.speech), "NONE", "")
            )
            wav.writeframes(np.round(voice.speech * FULL_SCALE).astype(np.int16).tobytes())
    write_private_file(path, content.getvalue())


def read_voice(path: Path) -> Voice:
    try:
        with zipfile.ZipFile(path) as archive:
            metadata = json.loads(archive.read(METADATA_MEMBER))
            if metadata["version"] > VERSION:
                raise InputError("a newer version of Cocktail Listener wrote it")
            with wave.open(io.BytesIO(archive.read(SPEECH_MEMBER))) as wav:
                samples = np.frombuffer(wav.readframes(wav.getnframes()), np.int16)
                speech = samples.reshape(-1, wav.getnchannels()).astype(np.float32) / FULL_SCALE
        name, embedding = str(metadata["name"]), np.array(metadata["print"], np.float32)
        return Voice(name, speech, embedding, metadata["weights"], bool(metadata["wearer"]))
    except InputError:
        raise
    except PermissionError as error:
        raise InputError("only its owner may read it") from error
    except Exception as error:  # zipfile, json and wave each raise many types on corrupt input
        raise InputError("it is damaged") from error


def write_private_file(path: Path, content: bytes) -> None:
    """Write atomically, with mode 0o600 from before the first byte."""
    with atomic_write(path) as temporary_path:
        temporary_path.chmod(0o600)
        temporary_path.write_bytes(content)
