"""Scores a recording against its reference, such as one from `cocktail mix --truth`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from ...dsp.arrays import Float32Array
from ...dsp.errors import InputError
from ...dsp.formats.audio_reader import open_audio, read_remaining
from ...dsp.metrics import compute_si_sdr, compute_stoi, contains_reference
from .batch import AUDIO_EXTENSIONS

if TYPE_CHECKING:
    from ...dsp.hearing_aid.fitting import Fitting

LENGTH_TOLERANCE_S = 0.1  # encoders and other programs pad the end of a file

type Scores = dict[str, dict[str, float]]
"""Each metric by name, for "output", and with a mixture also for "mixture" and "gain"."""


@dataclass(frozen=True)
class ScoringConfig:
    skip_s: float = 0.0
    fitting: Fitting | None = None  # the one that the output was processed with


def score_files(
    output: Path,
    reference: Path,
    mixture: Path | None,
    config: ScoringConfig,
    warn: Callable[[str], None],
) -> Scores:
    """The files must be aligned with each other, as `cocktail process` leaves them."""
    paths = {"mixture": mixture, "output": output} if mixture else {"output": output}
    clean, sample_rate = _read_front_channels(reference, warn)
    signals = {}
    for name, path in paths.items():
        signals[name], rate = _read_front_channels(path, warn)
        is_alike = (rate, signals[name].shape[1]) == (sample_rate, clean.shape[1])
        if not is_alike or abs(len(signals[name]) - len(clean)) > LENGTH_TOLERANCE_S * rate:
            raise InputError(
                f"{path} is {_describe_audio(signals[name], rate)}, "
                f"but {reference} is {_describe_audio(clean, sample_rate)}"
            )
    span = _select_span(reference, clean, sample_rate, config.skip_s, signals.values())
    name, path = next(iter(paths.items()))
    if not contains_reference(signals[name][span], clean[span]):
        message = f"{reference} is unrelated to {path}: no part of its waveform occurs there"
        if mixture:
            raise InputError(message)
        warn(message)  # the output may have removed the talker

    scores = _compute_scores(signals, clean, sample_rate, span, config.fitting)
    if mixture:
        before, after = scores["mixture"], scores["output"]
        scores["gain"] = {metric: after[metric] - before[metric] for metric in after}
    return scores


def score_scene(
    output: Path,
    directories: tuple[Path, Path, Path | None],
    config: ScoringConfig,
    warn: Callable[[str], None],
) -> Scores:
    """Score one output of a directory, against the files at the same relative path.

    Args:
        output: The file to score.
        directories: Those of the outputs, the references and the mixtures.
        config: As for `score_files`.
        warn: Receives each warning.
    """
    outputs, references, mixtures = directories
    scene = output.relative_to(outputs).with_suffix("")
    first_talker = references / scene / "talker-1.wav"
    reference = first_talker if first_talker.exists() else _find_audio(references / scene)
    mixture = _find_audio(mixtures / scene) if mixtures else None
    return score_files(output, reference, mixture, config, warn)


def average_scores(results: list[Scores]) -> Scores:
    return {
        name: {metric: fmean(scores[name][metric] for scores in results) for metric in metrics}
        for name, metrics in results[0].items()
    }


def flatten_scores(scores: Scores) -> dict[str, float]:
    """With keys such as `gain_stoi`, for the columns of a table."""
    return {f"{name}_{key}": value for name, row in scores.items() for key, value in row.items()}


def _select_span(
    path: Path,
    reference: Float32Array,
    sample_rate: int,
    skip_s: float,
    signals: Iterable[Float32Array],
) -> slice:
    frame_count = min(len(reference), *map(len, signals))
    if not 0 <= skip_s < frame_count / sample_rate:
        description = _describe_audio(reference, sample_rate)
        raise InputError(f"cannot skip {skip_s:g} s of {path}, which is {description}")
    span = slice(round(skip_s * sample_rate), frame_count)
    if not reference[span].any(axis=0).all():
        raise InputError(f"{path} is silent in at least one channel: nothing to score against")
    return span


def _compute_scores(
    signals: dict[str, Float32Array],
    reference: Float32Array,
    sample_rate: int,
    span: slice,
    fitting: Fitting | None,
) -> Scores:
    """With a fitting, it is applied to the mixture, and to the reference for SI-SDR alone."""
    waveform = fitting.apply(reference, sample_rate) if fitting else reference
    scores = {}
    for name, signal in signals.items():
        if fitting and name == "mixture":
            signal = fitting.apply(signal, sample_rate)
        arguments = signal[span], reference[span], sample_rate
        scores[name] = {
            "si_sdr_db": compute_si_sdr(signal[span], waveform[span]),
            "stoi": compute_stoi(*arguments),
        }
        if fitting:
            from ...dsp.hearing_aid.metrics import compute_hearing_aid_metrics

            scores[name] |= compute_hearing_aid_metrics(*arguments, fitting)
    return scores


def _find_audio(stem: Path) -> Path:
    candidates = stem.parent.glob(f"{escape(stem.name)}.*")
    paths = [p for p in candidates if p.stem == stem.name and p.suffix.lower() in AUDIO_EXTENSIONS]
    if len(paths) != 1:
        raise InputError(f"expected one audio file named {stem}.*, found {len(paths)}")
    return paths[0]


def _read_front_channels(path: Path, warn: Callable[[str], None]) -> tuple[Float32Array, int]:
    """At most two channels: any others are taken to be rear microphones."""
    with open_audio(path) as reader:
        samples = read_remaining(reader)
    if reader.warning:
        warn(reader.warning)
    return samples[:, :2], reader.sample_rate


def _describe_audio(samples: Float32Array, sample_rate: int) -> str:
    duration_s, channel_count = len(samples) / sample_rate, samples.shape[1]
    return f"{duration_s:.1f} s of {channel_count}-channel audio at {sample_rate} Hz"
