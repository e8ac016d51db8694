import numpy as np
import pytest

from cocktail_listener.models.papers.features.envelope_correlation import (
    LAGS,
    compute_correlations,
    compute_envelopes,
)

N = 331


def evaluate_equation_2(x, y, i, m):
    n = np.arange(N - i)
    s = x[n] - y[n + i]
    return np.sum(
        x[n] * y[n + i] * np.exp(-(N - i - 1 - n) / 28) * np.sign(s) * (1.1 - np.exp(-s * s / m))
    )


def test_correlations_match_published_equations():
    envelopes = np.random.default_rng(0).random((2, 1, 1, N), np.float32) ** 3
    x, y = envelopes[:, 0, 0].astype(float)
    m = np.mean((x - y) ** 2)
    expected = [evaluate_equation_2(*((x, y) if lag > 0 else (y, x)), abs(lag), m) for lag in LAGS]
    expected[12] = abs(expected[12])
    np.testing.assert_allclose(compute_correlations(envelopes)[0, 0], expected, atol=1e-3)


@pytest.mark.parametrize("level", [1e-4, 1])
@pytest.mark.parametrize("side", [1, -1])
def test_bands_vote_for_lag_of_source_at_any_level(side, level):
    signal = level * np.random.default_rng(0).standard_normal(20 * N)
    binaural = np.stack([signal, 0.4 * np.roll(signal, 6)], axis=1)[:, ::side]
    winners = LAGS[compute_correlations(compute_envelopes(binaural)).argmax(axis=2)]
    assert np.median(winners) == pytest.approx(6 * side, abs=2)
