import os
import pickle
import subprocess
import sys

import numpy as np
from PyQt6.QtGui import QImage

from cocktail_listener.app.gui import create_summary_plot
from cocktail_listener.app.gui.theme import LIGHT
from cocktail_listener.app.offline.segments import Diarisation, Segment, Speaker
from cocktail_listener.app.scene import Talker

PLOT_SCRIPT = """
import pathlib, pickle, sys
from cocktail_listener.app.gui import create_summary_plot
plot = create_summary_plot("party.wav")
for scene in pickle.load(sys.stdin.buffer):
    plot.add(scene)
plot.save(pathlib.Path(sys.argv[1]))

from PyQt6.QtGui import QFont, QRawFont
assert QRawFont.fromFont(QFont()).supportsCharacter("é")
"""


def make_two_turns(make_scene):
    first, second = Talker(1, 60, 1, attended=True), Talker(2, -60, 1)
    return [make_scene(time_s, first if time_s < 10 else second) for time_s in range(20)]


def test_plot_needs_no_display_or_system_fonts(make_scene, tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    variables = {
        "QT_QPA_PLATFORM": "xcb",
        "DISPLAY": "",
        "FONTCONFIG_FILE": tmp_path / "fonts.conf",
    }
    subprocess.run(
        [sys.executable, "-c", PLOT_SCRIPT, tmp_path / "party.png"],
        input=pickle.dumps(make_two_turns(make_scene)),
        env=os.environ | variables,
        check=True,
    )
    image = QImage(str(tmp_path / "party.png"))

    def get_talker_colours(fraction):
        x = round(fraction * image.width())
        colours = {image.pixelColor(x, y).name() for y in range(image.height() // 3)}
        return colours & set(LIGHT.talkers)

    assert get_talker_colours(0.25) == {LIGHT.talkers[0]}
    assert get_talker_colours(0.75) == {LIGHT.talkers[1]}


def test_plot_uses_speaker_names_of_diarisation(qapp, make_scene):
    speakers = Speaker("Ada", -60, 10), Speaker("talker-2", 60, 9)
    segments = Segment("talker-2", 0, 9, 60), Segment("Ada", 10, 20, -60)
    diarisation = Diarisation("party.wav", 20, speakers, segments, np.zeros((2, 0)))
    plot = create_summary_plot("party.wav", diarisation)
    for scene in make_two_turns(make_scene):
        plot.add(scene)
    lanes = [(lane.label, lane.speech[0].start_s, len(lane.attention)) for lane in plot.lanes]
    assert lanes == [("Ada", 10, 0), ("talker-2", 0, 1)]
