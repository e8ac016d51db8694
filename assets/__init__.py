"""Paths of the shipped files. CREDITS.md names the data that each was made from."""

from pathlib import Path

DIRECTORY = Path(__file__).parent

AVERAGE_HEAD = DIRECTORY / "average-head.safetensors"
DEFAULT_HEAD = DIRECTORY / "kemar.sofa"
DEMO = DIRECTORY / "demo.ogg"
TRACK_EXTRACTOR = DIRECTORY / "track-extractor.safetensors"
TALKER_DETECTOR = DIRECTORY / "filtering.onnx"
SPEAKER_NETWORK = DIRECTORY / "naming.onnx"
SPEECH_CLASSIFIER = DIRECTORY / "speech-classifier.onnx"
ICON = DIRECTORY / "icon.svg"

# The output extractor's sizes, cheapest first. All have the same STFT and latency.
OUTPUT_EXTRACTORS = {"small": DIRECTORY / "extractor.safetensors"}
DEFAULT_EXTRACTOR, BEST_EXTRACTOR = "small", "small"
