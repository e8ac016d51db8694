"""Automatic attention over long conversations of validation speakers and heads.

Usage: python benchmarks/conversation.py CORPUS_DIRECTORY [--minutes 10] [--scenes 2]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from conversation_scenes import SAMPLE_RATE, Conditions, make_scene

from cocktail_listener.app import Listener, enroll
from cocktail_listener.dsp.metrics import compute_si_sdr
from cocktail_listener.models.training.corpus import Corpus

CASES = {
    "One table": Conditions(has_second_table=False),
    "One table, noise at -5 dB": Conditions(has_second_table=False, noise_db=-5),
    "Two tables": Conditions(),
}
MAX_LOSS_DB = 4
ONSET_LENGTH = round(0.4 * SAMPLE_RATE)


def compute_gain_db(output, image):
    """The least-squares gain of `image` in `output`, which starts at the same time."""
    length = min(len(output), len(image))
    gain = np.vdot(output[:length], image[:length]) / np.vdot(image[:length], image[:length])
    return 20 * np.log10(max(gain, 1e-3))


def measure_scene(scene, results):
    listener = Listener(SAMPLE_RATE, [enroll("Me", scene.enrolment, SAMPLE_RATE, wearer=True)])
    mixture = scene.mix() + scene.noise
    output = listener.process(np.pad(mixture, ((0, listener.delay), (0, 0))))[listener.delay :]
    for utterance, image in zip(scene.utterances, scene.images, strict=True):
        span = utterance.span
        results[utterance.role].append(compute_gain_db(output[span], image))
        if utterance.role == "partner":
            results["onset"].append(compute_gain_db(output[span], image[:ONSET_LENGTH]))
    # The wearer's loud voice would dominate the SI-SDR, so their turns are left out.
    reference = scene.mix(["partner", "interjection", "wearer"])
    is_scored = np.ones(len(mixture), bool)
    for utterance in scene.utterances:
        is_scored[utterance.span] &= utterance.role != "wearer"
    before, after = (compute_si_sdr(x[is_scored], reference[is_scored]) for x in (mixture, output))
    results["improvement"].append(after - before)


def format_row(label, conditions, results):
    def format_kept(role):
        return f"{np.mean(np.greater(results[role], -MAX_LOSS_DB)):.1%} of {len(results[role])}"

    has_interference = conditions.has_second_table or conditions.noise_db > -20
    cells = [
        label,
        format_kept("partner"),
        format_kept("wearer"),
        f"{np.mean(results['onset']):+.1f} dB",
        f"{np.median(results['competitor']):+.1f} dB" if conditions.has_second_table else "",
        f"{np.mean(results['improvement']):+.1f} dB" if has_interference else "",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("--cache-directory", type=Path, default=Path("runs"))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--scenes", type=int, default=2, help="for each row")
    arguments = parser.parse_args()
    corpus = Corpus.load(arguments.corpus_directory, arguments.cache_directory, validation=True)
    print(
        "| Scene | Partners' turns kept | Wearer's turns kept | First 0.4 s of a turn "
        "| Second table, median | SI-SDR improvement |"
    )
    for index, (label, conditions) in enumerate(CASES.items()):
        results = defaultdict(list)
        for seed in range(index * arguments.scenes, (index + 1) * arguments.scenes):
            measure_scene(make_scene(corpus, seed, 60 * arguments.minutes, conditions), results)
        print(format_row(label, conditions, results), flush=True)


if __name__ == "__main__":
    main()
