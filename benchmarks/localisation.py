"""Measures talker detection and tracking on simulated scenes of validation speakers and heads.

Usage: python benchmarks/localisation.py CORPUS [CACHE_DIRECTORY]
"""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cocktail_listener.dsp.azimuth import find_nearest
from cocktail_listener.dsp.constants import FRAME_LENGTH
from cocktail_listener.dsp.tracks import Track
from cocktail_listener.models.analysis import Analysis, Observation
from cocktail_listener.models.talker_detector import STEP_S
from cocktail_listener.models.training.corpus import Corpus
from cocktail_listener.models.training.simulator import STATIC, Conditions, Simulator
from cocktail_listener.models.training.talker_detector.scenes import (
    LocalisationScene,
    SceneLayout,
    SceneSampler,
    Source,
)

SCENE_COUNT, SCENE_STEPS, SETTLING_STEPS = 8, 128, 32
CONVERSATION_COUNT, CONVERSATION_STEPS = 1, round(600 / STEP_S)
MIN_SILENCE_STEPS = 24  # before a talker's speech, for it to count as a new turn
MIN_TURN_STEPS = 8  # of speech within the next `MIN_SILENCE_STEPS`

NOISY = replace(STATIC, noise=1, noise_db=(-8, -2))
CASES = {
    "1 talker": (SceneLayout(0, 1), STATIC),
    "2 talkers": (SceneLayout(0, 2), STATIC),
    "3 talkers": (SceneLayout(0, 3), STATIC),
    "6 talkers": (SceneLayout(0, 6), STATIC),
    "2 talkers in noise": (SceneLayout(0, 2), NOISY),
    "2 talkers who pause, and a head turn": (
        SceneLayout(0, 2),
        replace(STATIC, pause=0.5, head_turn=1),
    ),
    "2 talkers 20° apart, sphere head": (
        SceneLayout(0, 2, azimuths=(15, 35)),
        replace(STATIC, sphere_head=1),
    ),
    "1 talker and 1 non-speech source": (SceneLayout(0, 1, 1), STATIC),
    "1 non-speech source": (SceneLayout(0, 0, 1), STATIC),
    "Noise alone": (SceneLayout(), NOISY),
}
TABLE = SceneLayout(3, turn_duration_s=(0.5, 20), azimuths=(0, -40, 35))
CONVERSATIONS = {
    "Still head": (TABLE, STATIC),
    "Head turns to each speaker": (replace(TABLE, faces_speaker=True), STATIC),
}

History = Sequence[Sequence[Observation | Track]]  # the listed talkers after each detector step


def sample_scenes(
    corpus: Corpus, case: tuple[SceneLayout, Conditions], step_count: int, seeds: range
) -> list[LocalisationScene]:
    layout, conditions = case
    simulators = (Simulator(corpus, np.random.default_rng(seed), conditions) for seed in seeds)
    return [SceneSampler(one, step_count).sample_scene(layout) for one in simulators]


def analyse_scene(scene: LocalisationScene) -> History:
    analysis = Analysis(None, {})
    frames = scene.mixture.reshape(-1, FRAME_LENGTH, 2)
    return [analysis.process(frame, frame[:, 0].copy()) for frame in frames][1::2]


def score_detection(scene: LocalisationScene, history: History) -> tuple[float, float]:
    """The fraction of talkers found within 10 degrees, and the mean number of false positives."""
    talkers = [source for source in scene.sources if source.is_speech]
    found, false_positives = [], []
    for step in range(SETTLING_STEPS, len(history)):
        expected = np.array([talker.azimuths[step] for talker in talkers])
        errors = abs(expected[:, None] - [t.azimuth for t in history[step]]).min(1, initial=180)
        found.append((errors <= 10).sum() / max(len(talkers), 1))
        false_positives.append(max(len(history[step]) - (errors <= 15).sum(), 0))
    return float(np.mean(found)), float(np.mean(false_positives))


def score_tracking(scene: LocalisationScene, history: History) -> tuple[int, float, float]:
    """The id count, the fraction of turns under the talker's usual id, and the mean latency."""
    turn_count = consistent_count = 0
    latencies_s = []
    for talker in scene.sources:
        ids = []
        for start in find_turn_starts(talker):
            steps = range(start, start + MIN_SILENCE_STEPS)
            matches = [find_nearest(history[step], talker.azimuths[step]) for step in steps]
            listed = [match.id for match in matches if match]
            latencies_s.append(STEP_S * [*map(bool, matches), True].index(True))
            ids += listed[-1:]
            turn_count += 1
        consistent_count += max(Counter(ids).values(), default=0)
    id_count = len({track.id for tracks in history for track in tracks})
    return id_count, consistent_count / turn_count, float(np.mean(latencies_s))


def find_turn_starts(talker: Source) -> list[int]:
    active = talker.is_active
    return [
        step
        for step in np.flatnonzero(active[:-MIN_SILENCE_STEPS])
        if not active[max(step - MIN_SILENCE_STEPS, 0) : step].any()
        and active[step : step + MIN_SILENCE_STEPS].sum() >= MIN_TURN_STEPS
    ]


def main(corpus_root: str, cache_directory: str = "runs") -> None:
    corpus = Corpus.load(Path(corpus_root), Path(cache_directory), validation=True)
    print("| Scene | Found | False positives |\n| --- | --- | --- |")
    for index, (name, case) in enumerate(CASES.items()):
        seeds = range(index * SCENE_COUNT, (index + 1) * SCENE_COUNT)
        scenes = sample_scenes(corpus, case, SCENE_STEPS, seeds)
        found, false = np.mean([score_detection(s, analyse_scene(s)) for s in scenes], axis=0)
        print(f"| {name} | {found:.0%} | {false:.2f} |", flush=True)
    print(
        "\n| Conversation | Ids | Turns under the usual id | Latency |\n| --- | --- | --- | --- |"
    )
    for name, case in CONVERSATIONS.items():
        scenes = sample_scenes(corpus, case, CONVERSATION_STEPS, range(CONVERSATION_COUNT))
        ids, kept, latency_s = np.mean(
            [score_tracking(s, analyse_scene(s)) for s in scenes], axis=0
        )
        print(f"| {name} | {ids:.1f} | {kept:.0%} | {latency_s:.2f} s |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
