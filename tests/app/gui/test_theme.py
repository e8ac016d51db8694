from itertools import combinations

import numpy as np
import pytest

from cocktail_listener.app.gui.theme import DARK, LIGHT

# Machado, Oliveira and Fernandes (2009), at full severity, for linear sRGB.
VISION_MATRICES = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])

both_themes = pytest.mark.parametrize("theme", [DARK, LIGHT], ids=["dark", "light"])


def to_linear_rgb(colour):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)


def to_cielab(rgb):
    x, y, z = np.cbrt(TO_XYZ @ rgb.clip(0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def compute_contrast(*colours):
    darker, lighter = sorted(TO_XYZ[1] @ to_linear_rgb(colour) + 0.05 for colour in colours)
    return lighter / darker


@both_themes
@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_talker_colours_are_distinct_under_colour_blindness(theme, vision):
    perceived = [
        to_cielab(VISION_MATRICES[vision] @ to_linear_rgb(colour)) for colour in theme.talkers
    ]
    assert min(np.linalg.norm(first - second) for first, second in combinations(perceived, 2)) > 14


@both_themes
def test_theme_meets_wcag_contrast(theme):
    for background in (theme.card, theme.background):
        assert (
            min(
                compute_contrast(text, background)
                for text in (theme.foreground, theme.muted, theme.alert)
            )
            > 4.5
        )
    assert min(compute_contrast(colour, theme.card) for colour in theme.talkers) > 3
