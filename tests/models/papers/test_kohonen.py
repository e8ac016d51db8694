import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cocktail_listener.models.papers.kohonen import KohonenClassifier, KohonenMap


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_map_unfolds_into_ordered_grid(rng):
    points = rng.random((3000, 2))
    grid = KohonenMap(points, 8, 5, rng).codebook.reshape(2, 8, 8)
    for axis in 1, 2:
        assert np.linalg.norm(np.diff(grid, axis=axis), axis=0).max() < 2 / 8


def test_map_quantisation_error_is_near_uniform_lattice(rng):
    points = rng.random((3000, 2))
    kohonen = KohonenMap(points, 8, 5, rng)
    nodes, errors = kohonen.quantise(points)
    distances = cdist(points, kohonen.codebook.T, "sqeuclidean")
    np.testing.assert_array_equal(nodes, distances.argmin(axis=1))
    np.testing.assert_allclose(errors, distances.min(axis=1) / 2, atol=1e-6)
    assert errors.mean() < 1.2 * (1 / 8) ** 2 / 12


def test_lvq3_moves_class_boundary(rng):
    points = rng.random((4000, 2))
    labels = (points[:, 0] > 0.42).astype(int)  # a four-by-four map's nearest border is at 0.5
    classifier = KohonenClassifier(points, labels, 4, 5, rng)
    assert np.mean(classifier.classify(points) == labels) > 0.96
