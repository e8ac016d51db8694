"""Synthesises the tests' clips and the demo's parts with Piper, which the project does not install.

Usage: python speak.py DIRECTORY, with piper-tts, huggingface_hub, soundfile and soxr installed.
Piper samples new noise on each run, so the audio differs slightly every time.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

MODELS = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
CLIP_RATE, CLIP_S, CLIP_RMS = 16_000, 8, 0.05
CLIPS = {
    "ljspeech-1": "The morning ferry was late again, so we walked along the harbour wall and "
    "counted the fishing boats as they came home through the fog with their lamps still burning.",
    "ljspeech-2": "My neighbour grows yellow tomatoes on her roof, and every August she leaves a "
    "paper bag of them outside each door in the building without ever saying a word about it.",
    "john-1": "You should always measure a shelf twice before you cut the wood, because the walls "
    "of an old house are never quite as straight as they look from the other side of the room.",
    "john-2": "We drove north for most of the night with the radio playing, and by sunrise there "
    "was nothing around us but pine trees, cold water and a long empty road into the mountains.",
    "cori-1": "There is a small museum behind the station where they keep hundreds of clocks, and "
    "at noon the whole place rings so loudly that the visitors have to run out into the garden.",
    "cori-2": "When the rain finally stopped, the children carried their chairs outside and we "
    "finished the lesson under a huge oak tree while the caretaker mopped the classroom floor.",
}
# The demo: two partners take turns, and a competitor speaks over them from `COMPETITOR_START_S`.
DEMO_RATE, TURN_GAP_S, COMPETITOR_START_S = 22_050, 0.25, 10.0
TURNS = [
    ("ljspeech", "Welcome to the party. I am sitting straight ahead of you."),
    (
        "john",
        "And I am over here on your left. The two of us take turns, so you can hear us both, "
        "and you do not have to choose between us.",
    ),
    ("ljspeech", "Now someone on your right is talking over us. Listen to what happens to her."),
    ("john", "She has been turned down, because she never waits for her turn."),
    ("ljspeech", "Switch on the bypass, to hear how the room really sounds."),
    ("john", "Or click on her, if you would rather hear about her holiday."),
    ("ljspeech", "You can also mute either of us, or make one of us louder."),
    ("john", "I will try not to take that personally. Have another slice of bread."),
]
COMPETITOR = (
    "cori",
    "I have just come back from a week of walking by the sea, and we followed the cliffs from one "
    "village to the next and swam wherever we could climb down. On the last day a seal kept us "
    "company for nearly a mile, and I am quite sure that it was laughing at our enormous "
    "rucksacks. Then we missed the only bus, so we had to ride home in the back of a baker's van "
    "with forty loaves and a very old dog, who slept on my feet for the whole of the journey.",
)


def synthesise(voice, text, sample_rate):
    """At an RMS of `CLIP_RMS`."""
    samples = np.concatenate([sentence.audio_float_array for sentence in voice.synthesize(text)])
    return soxr.resample(samples * CLIP_RMS / samples.std(), voice.config.sample_rate, sample_rate)


def load_voice(model):
    hf_hub_download("rhasspy/piper-voices", f"{model}.json")
    return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", model))


def write_clips(voices, output_directory):
    for clip, text in CLIPS.items():
        samples = synthesise(voices[clip.split("-")[0]], text, CLIP_RATE)
        samples = np.pad(samples, (0, CLIP_S * CLIP_RATE))[: CLIP_S * CLIP_RATE]
        soundfile.write(
            output_directory / f"{clip}.flac", samples * CLIP_RMS / samples.std(), CLIP_RATE
        )


def write_demo_parts(voices, output_directory):
    """One file for each voice, on a common time axis."""
    utterances, start_s = [], TURN_GAP_S
    for name, text in TURNS:
        utterances.append((name, start_s, samples := synthesise(voices[name], text, DEMO_RATE)))
        start_s += len(samples) / DEMO_RATE + TURN_GAP_S
    name, text = COMPETITOR
    utterances.append((name, COMPETITOR_START_S, synthesise(voices[name], text, DEMO_RATE)))
    parts = {name: np.zeros(0) for name in voices}
    for name, start_s, samples in utterances:
        silence = np.zeros(round(start_s * DEMO_RATE) - len(parts[name]))
        parts[name] = np.concatenate([parts[name], silence, samples])
    for name, samples in parts.items():
        soundfile.write(output_directory / f"{name}.wav", samples, DEMO_RATE)


def main(output_directory):
    voices = {name: load_voice(model) for name, model in MODELS.items()}
    write_demo_parts(voices, output_directory)
    write_clips(voices, output_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
