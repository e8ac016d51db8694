"""Kohonen's self-organising map, and the classifier that LVQ3 makes of one."""

import numpy as np

from ...dsp.arrays import Float32Array, Int64Array, copy_as_float32, zeros_float32
from ...dsp.jit.compiler import kernel

INITIAL_LEARNING_RATE = 0.1  # both learning rates decay linearly to zero
FINAL_RADIUS = 0.3  # grid steps: the neighbourhood shrinks to this, from half of the map's side
DENORMAL_FLOOR = 1e-6  # less would make denormal numbers, which are slow
# LVQ3, within the ranges that are usual for it.
LVQ_LEARNING_RATE = 0.03
WINDOW = 0.3
EPSILON = 0.1


class KohonenMap:
    """A square grid of codewords, trained on (vector, dimension), one vector at a time."""

    def __init__(
        self, vectors: Float32Array, side: int, epoch_count: int, rng: np.random.Generator
    ) -> None:
        self.codebook = copy_as_float32(rng.choice(vectors, side * side).T)  # (dimension, node)
        _train_map(
            self.codebook,
            side,
            copy_as_float32(vectors),
            _make_sample_order(len(vectors), epoch_count, rng),
        )

    def quantise(self, vectors: Float32Array) -> tuple[Int64Array, Float32Array]:
        """Each vector's nearest node, and its mean square error."""
        nodes, errors = np.empty(len(vectors), np.int64), zeros_float32(len(vectors))
        _quantise(self.codebook, copy_as_float32(vectors), nodes, errors)
        return nodes, errors


class KohonenClassifier(KohonenMap):
    """Each node takes the label that it wins most often. LVQ3 then moves the borders."""

    def __init__(
        self,
        vectors: Float32Array,
        labels: Int64Array,
        side: int,
        epoch_count: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(vectors, side, epoch_count, rng)
        wins = np.zeros((side * side, labels.max() + 1))
        np.add.at(wins, (self.quantise(vectors)[0], labels), 1)
        used = wins.any(axis=1)  # a node that wins nothing has no label
        self.codebook, self.labels = (
            copy_as_float32(self.codebook[:, used]),
            wins[used].argmax(axis=1),
        )
        order = _make_sample_order(len(vectors), epoch_count, rng)
        _train_lvq3(self.codebook, self.labels, copy_as_float32(vectors), labels, order)

    def classify(self, vectors: Float32Array) -> Int64Array:
        return self.labels[self.quantise(vectors)[0]]


def _make_sample_order(count: int, epoch_count: int, rng: np.random.Generator) -> Int64Array:
    return np.concatenate([rng.permutation(count) for _ in range(epoch_count)])


@kernel
def _find_nearest(codebook: Float32Array, vector: Float32Array, distances: Float32Array) -> int:
    """Leaves each node's squared distance in `distances`."""
    distances.fill(np.float32(0))
    for dimension, value in enumerate(vector):
        for node in range(len(distances)):
            distances[node] += (value - codebook[dimension, node]) ** 2
    return int(distances.argmin())


@kernel
def _quantise(
    codebook: Float32Array, vectors: Float32Array, nodes: Int64Array, errors: Float32Array
) -> None:
    distances = np.empty(codebook.shape[1], np.float32)
    for index, vector in enumerate(vectors):
        nodes[index] = _find_nearest(codebook, vector, distances)
        errors[index] = distances[nodes[index]] / len(vector)


@kernel
def _train_map(codebook: Float32Array, side: int, vectors: Float32Array, order: Int64Array) -> None:
    distances, step_sizes = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    neighbourhood = np.empty(side, np.float32)
    for step, index in enumerate(order):
        vector, remaining = vectors[index], 1 - step / len(order)
        radius = FINAL_RADIUS * (side / 2 / FINAL_RADIUS) ** remaining
        for offset in range(side):
            neighbourhood[offset] = max(np.exp(-0.5 * (offset / radius) ** 2), DENORMAL_FLOOR)
        best_row, best_column = divmod(_find_nearest(codebook, vector, distances), side)
        for row in range(side):
            step_size = (
                np.float32(INITIAL_LEARNING_RATE * remaining) * neighbourhood[abs(row - best_row)]
            )
            for column in range(side):
                step_sizes[row * side + column] = (
                    step_size * neighbourhood[abs(column - best_column)]
                )
        for dimension, value in enumerate(vector):
            for node in range(len(step_sizes)):
                codebook[dimension, node] += step_sizes[node] * (value - codebook[dimension, node])


@kernel
def _train_lvq3(
    codebook: Float32Array,
    node_labels: Int64Array,
    vectors: Float32Array,
    labels: Int64Array,
    order: Int64Array,
) -> None:
    distances = np.empty(codebook.shape[1], np.float32)
    for step, index in enumerate(order):
        vector, label, learning_rate = (
            vectors[index],
            labels[index],
            LVQ_LEARNING_RATE * (1 - step / len(order)),
        )
        first = _find_nearest(codebook, vector, distances)
        min_distance, distances[first] = distances[first], np.inf
        second = distances.argmin()
        in_window = min_distance > distances[second] * ((1 - WINDOW) / (1 + WINDOW)) ** 2
        if node_labels[first] == node_labels[second] == label:
            learning_rate *= EPSILON
        elif not (in_window and label in (node_labels[first], node_labels[second])):
            continue
        for node in (first, second):
            step_size = learning_rate if node_labels[node] == label else -learning_rate
            for dimension, value in enumerate(vector):
                codebook[dimension, node] += step_size * (value - codebook[dimension, node])
