"""Each experiment at its small size, on synthetic speech where a working system beats chance."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.models.papers.context import ExperimentContext
from cocktail_listener.models.papers.experiments import (
    binaural,
    chain,
    count,
    filter,
    identify,
    phones,
    speakers,
    vowel,
)


def run_for_means(experiment, context):
    report = experiment.run_experiment(context)
    means = {label: result.mean for label, result in report.results.items()}
    assert set(getattr(experiment, "PAPER", ())) <= set(means)
    return means


def test_count_repaired_beats_constant_answer(context):
    means = run_for_means(count, context)
    assert means["Always 2.5: error, %"] == pytest.approx(100 * (1 / 4 + 1 / 6) / 2)
    assert means["Repaired, room 2: error, %"] < 0.75 * means["Always 2.5: error, %"]
    assert means["Repaired, room 2: mixtures correct, %"] > 70  # chance is 50


def test_filter_repaired_beats_baselines(context):
    means = run_for_means(filter, context)
    baselines = [
        means[f"A {name}: outputs correct, %"] for name in ("constant output", "copy of the input")
    ]
    assert means["Repaired, test: outputs correct, %"] > max(baselines) + 10
    assert means["Repaired, test: mixtures counted correctly, %"] > 70  # chance is 50


def test_identify_beats_chance(context):
    means = run_for_means(identify, context)
    assert means["Feedforward: test, %"] > 40  # chance is 20
    assert means["Repaired: test, %"] > 40


def test_chain_repaired_beats_unprocessed_mixture(context):
    means = run_for_means(chain, context)
    for label in ("correct speaker", "F1 correct"):
        assert means[f"Repaired: {label}, %"] > means[f"Unprocessed: {label}, %"] + 5


def test_phones_are_recognised_from_every_preprocessor(context):
    means = run_for_means(phones, context)
    for name in ("MCC", "As published", "Repaired"):
        assert means[f"{name}: phones, correct, %"] > 80
        assert means[f"{name}: broad, total, %"] > 90


def test_speakers_are_identified_from_every_preprocessor(context):
    means = run_for_means(speakers, context)
    for name in ("MCC", "As published", "Repaired"):
        assert means[f"{name}: speakers identified, %"] == 100


def test_vowel_ridge_survives_noise_in_lower_channels(context):
    means = run_for_means(vowel, context)
    lower = means["Vowel in noise, lower two thirds: ridge contrast"]
    assert lower > means["Noise, lower two thirds: ridge contrast"]
    assert lower > means["Vowel in noise, upper third: ridge contrast"]


def test_binaural_extractor_beats_monaural_in_noise(context):
    means = run_for_means(binaural, context)
    assert means["Monaural, quiet: correct, %"] > means["Monaural, -5 dB: correct, %"] + 30
    assert means["Extractor, all SNRs: gain"] > 0


def run_speakers_command(corpus, output_directory, *options):
    paths = ["--corpus", str(corpus), "--out", str(output_directory)]
    arguments = ["reproduce", "speakers", "--small", *paths, *options]
    return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout


def test_reproduce_prints_table_and_saves_plot(corpus, tmp_path):
    lines = run_speakers_command(corpus, tmp_path).splitlines()
    assert lines[1].split()[-4:] == ["100.0", "±", "0.0", "94"]
    assert (tmp_path / "speakers.png").read_bytes().startswith(b"\x89PNG")


def test_reproduce_prints_json(corpus, tmp_path):
    output = json.loads(run_speakers_command(corpus, tmp_path, "--json"))
    assert [output[key] for key in ("paper", "as_published", "best")] == [91, 100, 100]


@pytest.mark.parametrize("experiment", [count, phones, speakers, vowel, binaural])
def test_experiment_rejects_incomplete_corpus(experiment, tmp_path):
    with pytest.raises(InputError, match="not a complete corpus"):
        experiment.run_experiment(ExperimentContext(tmp_path))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("utterance\tphone\n0-1-0\tAE", "cannot read"),
        ("utterance\tend\tphone\n0-1-0\tsoon\tAE", "cannot read"),
        ("utterance\tend\tphone\n0-1-0\t1", "cannot read"),
        ("utterance\tend\tphone\n", "cannot read"),
        ("utterance\tend\tphone\nlost\t1\tAE", "not its audio"),
        ("utterance\tend\tphone\n0-1-0\t1\tQ", "unknown phone: Q"),
    ],
)
def test_experiment_rejects_invalid_labels(corpus, tmp_path, rows, message):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    (copy / "phones-train.tsv").write_text(rows)
    with pytest.raises(InputError, match=message):
        phones.run_experiment(ExperimentContext(copy, small=True))
