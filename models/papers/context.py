"""What an experiment receives: a corpus directory, its seeds and its size."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr

from ...dsp.arrays import Float32Array
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.errors import InputError
from ...dsp.formats.audio_reader import read_audio
from ...dsp.formats.sofa import read_sofa
from ...dsp.spatial.mixture import TALKER_DB
from ...dsp.spatial.spatialiser import Spatialiser, scale_to_level

ROOM_PATHS = {"train": "rooms/train/surrey_a.sofa", "eval": "rooms/eval/surrey_b.sofa"}
SMALL_DIVISOR = 10  # by which a small run divides its amount of speech
SMALL_SEED_COUNT = 2


class Utterance(NamedTuple):
    path: Path
    phones: np.ndarray  # their names
    ends_s: np.ndarray  # each phone starts where the last one ended


@dataclass(frozen=True)
class ExperimentContext:
    corpus: Path
    seeds: int | None = None  # None leaves the number to the experiment
    small: bool = False
    track: Callable[[Sequence[Any], str], Iterable[Any]] = lambda steps, _: steps  # shows progress

    def create_generators(self, default_count: int) -> Iterable[np.random.Generator]:
        """One for each seed, counting from 0."""
        seeds = self.seeds or (SMALL_SEED_COUNT if self.small else default_count)
        return self.track([np.random.default_rng(seed) for seed in range(seeds)], "Seeds")

    def scale_size(self, full: int) -> int:
        return -(-full // SMALL_DIVISOR) if self.small else full

    def find_files(self, pattern: str) -> list[Path]:
        if not (found := sorted(self.corpus.glob(pattern))):
            raise InputError(f"{self.corpus} is not a complete corpus: it has no {pattern}")
        return found

    def read_table(self, name: str, **columns: type) -> list[list[Any]]:
        """The rows of a file of tab-separated values, with each column as its type."""
        (path,) = self.find_files(name)
        table_error = InputError(f"cannot read {', '.join(columns)} from every line of {path}")
        try:
            lines = csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t")
            rows = [
                [column_type(line[key].strip()) for key, column_type in columns.items()]
                for line in lines
            ]
        except (AttributeError, KeyError, OSError, ValueError) as error:
            raise table_error from error
        if not rows:
            raise table_error
        return rows

    def load_room(self, split: str, sample_rate: int = ANALYSIS_SAMPLE_RATE) -> Spatialiser:
        return Spatialiser(read_sofa(*self.find_files(ROOM_PATHS[split])).resample(sample_rate))

    def list_labelled_utterances(self, split: str) -> list[list[Utterance]]:
        """For each speaker, the utterances whose phones are labelled."""
        paths = {path.stem: path for path in self.find_files(f"speech/{split}/*/*/*")}
        rows, speakers = defaultdict(list), defaultdict(list)
        for name, *row in self.read_table(
            f"phones-{split}.tsv", utterance=str, phone=str, end=float
        ):
            rows[name].append(row)
        for name, labels in rows.items():
            if name not in paths:
                raise InputError(f"{self.corpus} has labels for {name}, but not its audio")
            phones, ends_s = map(np.array, zip(*labels, strict=True))
            speakers[paths[name].parents[1]].append(Utterance(paths[name], phones, ends_s))
        return list(speakers.values())


def read_mono(path: Path) -> Float32Array:
    """Mono at the analysis rate, and at the nominal speech level."""
    samples, sample_rate = read_audio(path)
    return scale_to_level(
        soxr.resample(samples.mean(axis=1), sample_rate, ANALYSIS_SAMPLE_RATE), TALKER_DB
    )
