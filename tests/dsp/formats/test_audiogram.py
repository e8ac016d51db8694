import json
import math
import re
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cocktail_listener.app.hearing_aid import load_fitting
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.formats.audiogram import ListenerRequiredError, read_audiogram
from cocktail_listener.dsp.hearing_aid.prescription import Audiogram

PLAIN = "frequency,left,right\n500,-5,20\n1000,30,37.5\n2000,45,50\n"
BY_EAR = "ear,500,1000,2000\nleft,-5,30,45\nright,20,37.5,50\n"
BY_THRESHOLD = (
    "Level/dB,Frequency/Hz,Earside\n-5,500,left\n30,1000,left\n45,2000,left\n"
    "20,500,right\n37.5,1000,right\n50,2000,right\n"
)
EXPECTED = Audiogram((500, 1000, 2000), (-5, 30, 45), (20, 37.5, 50))
OTHER = Audiogram((500, 1000, 2000), (1, 2, 3), (4, 5, 6))
VARIANTS = {
    "European": "Frequenz;Links;Rechts\r\n500;-5;20\r\n1.000;30;37,5\r\n2.000;45;50\r\n",
    "capitals": PLAIN.upper(),
    "units in the header": PLAIN.replace(
        "frequency,left,right", '"Frequency\n(Hz)", Left ear (dB HL), Right [dB HL]'
    ),
    "row of units": PLAIN.replace("right\n", "right\nHz,dB HL,dB HL\n"),
    "comments": "# frequency,left,right\n500,-5,20\n# 750,9,9\n1000,30,37.5\n2000,45,50",
    "kilohertz": "f (kHz),L,R\n0.5,-5,20\n1,30,37.5\n2.000,45,50",
    "units in the cells": "freq,left,right\n500 Hz,\u22125 dB,20dB\n1k,30,37.5\n2 kHz,45,50 dB HL",
    "thousands": 'frequency,left,right\n500,-5,20\n"1,000",30,37.5\n2 000,45,50\n',
    "title and footnote": f"Zoë, left and right, 2024\n\n{PLAIN},,\n\nMeasured on 3 May,,\n",
    "other order": ",right,note,left,frequency\n,50,x,45,2000\n,20,,-5,500\n,37.5,,30,1000\n",
    "row numbers": "id,Hz,LE,RE\n1,500,-5,20\n2,1000,30,37.5\n3,2000,45,50\n",
    "spaces": "frequency (Hz)  left  right\n 500   -5   20\n1000   30   37.5\n2000   45 dB  50\n",
    "empty corner": BY_EAR.replace("ear", ""),
    "frequency as corner": BY_EAR.replace("ear", "Frequency (Hz)"),
    "row per threshold": BY_THRESHOLD,
}

property_test = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, listener_id=None, encoding="utf-8"):
        (tmp_path / "audiogram").write_bytes(text.encode(encoding))
        return read_audiogram(tmp_path / "audiogram", listener_id)

    return read_text


def format_clarity(audiograms):
    return json.dumps(
        {
            name: {
                "name": name,
                "audiogram_cfs": audiogram.frequencies,
                "audiogram_levels_l": ["NR" if db == math.inf else db for db in audiogram.left],
                "audiogram_levels_r": ["NR" if db == math.inf else db for db in audiogram.right],
            }
            for name, audiogram in audiograms.items()
        }
    )


def format_apple_health(audiograms):
    def format_ear(ear, threshold):
        bound = f' {ear}EarClampingRangeUpperBound="85"' if threshold == math.inf else ""
        return f'{ear}EarValue="{85 if bound else threshold}" {ear}EarUnit="dBHL"{bound}'

    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<HealthData><Record value="1"/>']
    for date, audiogram in audiograms.items():
        lines.append(f'<Audiogram startDate="{date}"><MetadataEntry key="a" value="1"/>')
        lines += [
            f'<SensitivityPoint frequencyValue="{hz}" frequencyUnit="Hz" '
            f"{format_ear('left', left)} {format_ear('right', right)}/>"
            for hz, left, right in zip(
                audiogram.frequencies, audiogram.left, audiogram.right, strict=True
            )
        ]
        lines.append("</Audiogram>")
    return "\n".join([*lines, "</HealthData>"])


@st.composite
def audiograms(draw):
    extra = draw(st.sets(st.sampled_from([125, 250, 750, 1500, 3000, 4000, 6000, 8000])))
    frequencies = tuple(sorted(extra | {500, 1000, 2000}))
    thresholds = st.integers(-4, 48).map(lambda step: 2.5 * step) | st.just(math.inf)
    left, right = (tuple(draw(thresholds) for _ in frequencies) for _ in range(2))
    return Audiogram(frequencies, left, right)


@st.composite
def tables(draw, audiogram):
    """`audiogram` as CSV, with a random orientation, order, separator and spelling."""

    def choose(*options):
        return draw(st.sampled_from(options))

    def shuffle(items):
        return draw(st.permutations(list(items)))

    spell_hz = choose("{:g}".format, "{:.3E}".format, "{:g} Hz".format, lambda f: f"{f / 1000:g}k")
    spell_db = choose("{:g}".format, "{:.2f}".format, "{:g} dB HL".format)
    no_response = choose("NR", "n.r.", ">110", "105+", "120 NR", "No response")
    ears = choose(("left", "right"), ("L", "R"), ("LE", "RE"), ("Left ear", "Right ear"))
    cells = {
        (ear, spell_hz(hz)): no_response if db == math.inf else spell_db(db)
        for ear, thresholds in zip(ears, [audiogram.left, audiogram.right], strict=True)
        for hz, db in zip(audiogram.frequencies, thresholds, strict=True)
    }
    ears, frequencies = shuffle(ears), shuffle(map(spell_hz, audiogram.frequencies))
    header, *rows = choose(
        [["Frequency", *ears], *([hz, *(cells[e, hz] for e in ears)] for hz in frequencies)],
        [["Ear", *frequencies], *([e, *(cells[e, hz] for hz in frequencies)] for e in ears)],
        [["ear", "Hz", "threshold"], *([*key, cell] for key, cell in cells.items())],
        [["id", *map("_".join, cells)], ["P1", *cells.values()]],
    )
    separator = choose(",", ";", "\t", "|")
    lines = [separator.join(row) for row in [header, *shuffle(rows)]]
    if separator == ";":
        lines = [re.sub(r"(?<=\d)\.(?=\d)", ",", line) for line in lines]
    return choose("\n", "\r\n").join([*choose([], ["Hearing test 2", ""]), *lines])


@property_test
@given(st.data(), audiograms(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_fitting_is_independent_of_layout(tmp_path, data, audiogram, encoding):
    files = [
        data.draw(tables(audiogram)).encode(encoding),
        format_clarity({"L1": audiogram}).encode(),
        format_apple_health({"": audiogram}).encode(),
    ]
    gains_db = []
    for content in files:
        (tmp_path / "audiogram").write_bytes(content)
        fitting = load_fitting(tmp_path / "audiogram")
        assert fitting.audiogram == audiogram
        gains_db.append(fitting.gains_db(np.geomspace(100, 10_000, 20)))
    assert np.isfinite(gains_db).all()
    assert not np.ptp(gains_db, axis=0).any()


@st.composite
def corrupted_files(draw):
    exports = [format_clarity({"a": EXPECTED}), format_apple_health({"a": OTHER, "b": OTHER})]
    text = draw(st.sampled_from([PLAIN, BY_EAR, *VARIANTS.values(), *exports]))
    tokens = st.sampled_from([*',;"\n\0#<{[', "1e999", "left", "date", "id", "type", "NR", "null"])
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        stop = start + draw(st.integers(0, 6))
        text = text[:start] + draw(tokens | st.text(max_size=3)) + text[stop:]
    return text


@settings(property_test, max_examples=600)
@given(st.text() | corrupted_files())
def test_reader_returns_valid_audiogram_or_raises_input_error(read_text, text):
    try:
        audiogram = read_text(text)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert list(audiogram.frequencies) == sorted(set(audiogram.frequencies))
        assert all(-20 <= db <= 120 or db == math.inf for db in audiogram.left + audiogram.right)


@pytest.mark.parametrize("variant", VARIANTS)
def test_reader_accepts_variant(read_text, variant):
    audiogram = read_text(VARIANTS[variant])
    assert (audiogram, audiogram.notes) == (EXPECTED, ())


def test_reader_accepts_windows_1252(read_text):
    assert read_text(VARIANTS["title and footnote"], encoding="cp1252") == EXPECTED


def test_reader_interpolates_untested_cell_in_octaves(read_text):
    assert read_text(PLAIN.replace("30", "")).left == pytest.approx((-5, 20, 45))


def test_reader_reports_no_response(read_text):
    audiogram = read_text(PLAIN + "4000,NR,70\n8000,,>110\n")
    assert audiogram.left[3:] == (math.inf, 45)
    assert audiogram.right[3:] == (70, math.inf)
    assert "left ear at 4000 Hz" in audiogram.notes[0]
    assert "right ear at 8000 Hz" in audiogram.notes[1]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (PLAIN.replace("\n", ",99\n").replace("right,99", "right,left UCL"), "left UCL"),
        (BY_EAR + "right bone,5,5,5\n", "right bone"),
        (PLAIN + "PTA,23,36\n", "PTA"),
        (BY_EAR.replace("\n", ",9\n").replace("2000,9", "2000,"), "column 5"),
        (BY_EAR.replace("\n", ",AC\n").replace("2000,AC", "2000,type") + "left,1,2,3,BC\n", "BC"),
    ],
)
def test_reader_reports_omitted_measure(read_text, text, label):
    audiogram = read_text(text)
    assert audiogram == EXPECTED
    assert audiogram.notes[0].endswith(f"left out: {label!r}")


@pytest.mark.parametrize(
    "text",
    [
        format_clarity({"A": OTHER, "B": EXPECTED}),
        "subject,L500,L1k,L2k,R500,R1k,R2k\nA,1,2,3,4,5,6\nB,-5,30,45,20,37.5,50\n",
    ],
)
def test_reader_selects_listener(read_text, text):
    assert (read_text(text, "A"), read_text(text, "B")) == (OTHER, EXPECTED)
    with pytest.raises(ListenerRequiredError, match=r"\('A', 'B'\): .* --listener") as raised:
        read_text(text)
    assert raised.value.listener_ids == ("A", "B")
    with pytest.raises(InputError, match="no listener 'C'"):
        read_text(text, "C")


@pytest.mark.parametrize(
    "text",
    [
        format_apple_health(
            {"2026-03-01 09:00:00 -0800": EXPECTED, "2026-03-01 12:00:00 +0100": OTHER}
        ),
        "date,ear,500,1000,2000\n2026-03-01,L,-5,30,45\n2026-03-01 10:05,R,20,37.5,50\n"
        "2025-12-31,L,1,2,3\n2025-12-31,R,4,5,6\n",
    ],
)
def test_reader_selects_latest_test(read_text, text):
    audiogram = read_text(text)
    assert audiogram == EXPECTED
    assert "2 tests, and the latest is used: 2026-03-01" in audiogram.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("30", "300"), "row 3: a threshold must be .* not '300'"),
        (PLAIN.replace("-5", "-45"), "row 2: a threshold"),
        (PLAIN.replace("30", "nan"), "row 3: a threshold"),
        (PLAIN.replace("1000", "1"), "row 3: a frequency must be from 100"),
        (PLAIN.replace("1000", "-1000"), "row 3: a frequency must be from 100"),
        (PLAIN.replace("1000", ""), "row 3: '' is not a frequency"),
        (PLAIN + "l000,35,40\n", "row 5: 'l000' is not a frequency"),
        (PLAIN + "#REF!,35,40\n", "row 5: '#REF!' is not a frequency"),
        (PLAIN.replace("right\n", "right\nHz,dB SPL,dB SPL\n"), "row 2: .* not 'dB SPL'"),
        (BY_EAR.replace("ear", "UCL"), "must be air conduction in dB HL, not 'UCL'"),
        (PLAIN + "4OOO,3S,4O\n", "row 5: '4OOO' is not a frequency"),
        (PLAIN + "4000;35;40\n", "row 5: it has 1 cells"),
        (PLAIN.replace("1000", "500"), "row 3: 500 Hz is already given in row 2"),
        (PLAIN.replace("37.5", "37,5"), "row 3: it has 4 cells"),
        (PLAIN.replace(",37.5", ""), "row 3: it has 2 cells"),
        (PLAIN.replace("2000", "1500"), "the left ear needs thresholds from 500 to 2000 Hz"),
        (PLAIN.replace("right", "right,L"), "row 1 has two columns for 'left'"),
        (PLAIN.replace("left", "left (dB SPL)"), r"'left \(dB SPL\)'"),
        (PLAIN.replace("t,right", "t UCL,right UCL"), "holds 'left UCL', 'right UCL', but no"),
        (PLAIN.replace("right", "other"), "no row names the columns"),
        (BY_EAR.replace("2000", "2000,4OOO"), "row 1: '4OOO' is not a frequency"),
        (BY_EAR.replace("30", "3O"), "row 2, column '1000': a threshold"),
        (BY_EAR.replace("right", "rihgt"), "row 3: the ear must be left or right, not 'rihgt'"),
        (BY_THRESHOLD.replace("Level/dB", "Level/dB SPL"), "'Level/dB SPL', but no"),
        ("date,Hz,L,R\n1/2/2024,500,1,1\n2/1/2024,500,1,1\n", "row 2: .* YYYY-MM-DD"),
        ('{"L1": {"name": "L1"}}', "listener 'L1', audiogram_levels_l: .* must be arrays"),
        ("<HealthData/>", "no Audiogram element"),
    ],
)
def test_reader_names_cause_of_rejection(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_reader_rejects_binary_files(tmp_path, clip_files):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    for path in (tmp_path / "a.xlsx", clip_files[0]):
        with pytest.raises(InputError, match=r"save the \w+ as CSV"):
            read_audiogram(path)
