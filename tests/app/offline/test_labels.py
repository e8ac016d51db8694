"""Each format is read back by a parser that other people wrote."""

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from pyannote.database.util import load_rttm

from cocktail_listener.app import InputError
from cocktail_listener.app.offline.labels import write_labels
from cocktail_listener.app.offline.names import escape_file_name, escape_names
from cocktail_listener.app.offline.segments import Diarisation, Segment, Speaker

NAMES = ["Ada Lovelace", "Ada_Lovelace", '"Zoë" 李 #1']
TURNS = [(0, 0.0, 1.5), (1, 1.2, 4.032), (0, 5.0, 6.0), (2, 6.0, 7.25)]
EXPECTED = [(NAMES[index], start_s, end_s) for index, start_s, end_s in TURNS]
DIARISATION = Diarisation(
    "team meeting.wav",
    7.25,
    tuple(Speaker(name, 0.0, 1.0) for name in NAMES),
    tuple(Segment(*turn, 0.0) for turn in EXPECTED),
    np.zeros((3, 0), np.float32),
)


def read_textgrid(path):
    grid = parselmouth.read(str(path))
    return [
        (
            label,
            call(grid, "Get start time of interval", *index),
            call(grid, "Get end time of interval", *index),
        )
        for tier in range(1, call(grid, "Get number of tiers") + 1)
        for interval in range(1, call(grid, "Get number of intervals", tier) + 1)
        if (label := call(grid, "Get label of interval", *(index := (tier, interval))))
    ]


def test_rttm_keeps_times_and_distinct_names(tmp_path):
    write_labels(DIARISATION, tmp_path / "labels.rttm")
    tracks = list(load_rttm(tmp_path / "labels.rttm")["team_meeting"].itertracks(yield_label=True))
    np.testing.assert_allclose([[*segment] for segment, *_ in tracks], [turn[1:] for turn in TURNS])
    labels = [label for *_, label in tracks]
    assert labels == ["Ada_Lovelace", "Ada_Lovelace-2", "Ada_Lovelace", '_Zoë"_李_#1']


def test_textgrid_keeps_times_and_names(tmp_path):
    write_labels(DIARISATION, tmp_path / "labels.TextGrid")
    assert sorted(read_textgrid(tmp_path / "labels.TextGrid")) == sorted(EXPECTED)


def test_textgrid_without_speakers_is_valid(tmp_path):
    write_labels(Diarisation("a", 1.0, (), (), np.zeros((0, 0))), tmp_path / "empty.textgrid")
    assert read_textgrid(tmp_path / "empty.textgrid") == []


def test_audacity_labels_keep_times_and_names(tmp_path):
    write_labels(DIARISATION, tmp_path / "labels.txt")
    rows = np.loadtxt(tmp_path / "labels.txt", "f8,f8,U40", None, "\t", encoding="utf-8").tolist()
    assert [(name, start_s, end_s) for start_s, end_s, name in rows] == EXPECTED


def test_write_labels_rejects_other_extensions(tmp_path):
    with pytest.raises(InputError, match=r"\.rttm"):
        write_labels(DIARISATION, tmp_path / "labels.csv")
    assert not list(tmp_path.iterdir())


def test_file_names_are_portable_and_distinct():
    expected = {
        "Zoë 李": "Zoë 李",
        "../a/b": "_._a_b",
        "Ada": "Ada",
        "ada": "ada-2",
        "Residual": "Residual-2",
        "CON": "_CON",
    }
    assert escape_names(expected, escape_file_name, reserved=["residual"]) == expected
