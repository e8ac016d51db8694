"""Inference for the extractor's network, which `models/training/extractor/network.py` defines.

Bands are processed in groups of two. A sub-band LSTM, shared by all groups, runs over time. A
full-band LSTM then sees the whole spectrum, and a second sub-band LSTM gives the filter.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..jit.compiler import realtime_helper
from ..jit.memory import copy_aligned, copy_vector, zeros_aligned
from ..jit.quantisation import QuantisedWeights, apply_linear, prepare_weights
from ..jit.simd import SIMD_WIDTH, load, store
from .features import BAND_COUNT, FEATURE_COUNT

GROUP_COUNT = BAND_COUNT // 2
GROUP_FEATURE_COUNT = 4 * FEATURE_COUNT  # a group sees its own two bands and one on either side


class Layer(NamedTuple):
    weights: QuantisedWeights
    bias: Float32Array  # (row, output)
    output: Float32Array  # (row, output)


class Lstm(NamedTuple):
    gates: Layer
    recurrent: QuantisedWeights
    hidden: Float32Array  # (row, unit)
    cell: Float32Array


class Network(NamedTuple):
    inputs: Float32Array  # scratch: (group, GROUP_FEATURE_COUNT)
    encode: Layer
    subband_lstm_1: Lstm
    link_projection: Layer  # from each group's hidden units to its link vector
    fullband_input: Layer
    fullband_lstm: Lstm
    fullband_output: Layer
    merge: QuantisedWeights  # from `links` back to the hidden units
    links: Float32Array  # scratch: the full-band, lower group's and upper group's link vectors
    subband_lstm_2: Lstm
    decode: Layer


def prepare_network(weights: Mapping[str, Float32Array]) -> Network:
    """Build the network from the torch model's state dict, whose shapes give the layer sizes."""

    def make_layer(matrix: Float32Array, bias: Float32Array | float, row_count: int) -> Layer:
        output = zeros_aligned(row_count, len(matrix))
        return Layer(prepare_weights(matrix, row_count), copy_aligned(output + bias), output)

    def load_linear(key: str, row_count: int) -> Layer:
        return make_layer(weights[f"{key}.weight"], weights.get(f"{key}.bias", 0.0), row_count)

    def load_lstm(key: str, row_count: int) -> Lstm:
        bias = weights[f"{key}.bias_ih_l0"] + weights[f"{key}.bias_hh_l0"]
        recurrent = prepare_weights(weights[f"{key}.weight_hh_l0"], row_count)
        gates = make_layer(weights[f"{key}.weight_ih_l0"], bias, row_count)
        return Lstm(gates, recurrent, *zeros_aligned(2, row_count, len(bias) // 4))

    band_embedding = weights["places"].reshape(GROUP_COUNT, -1)
    merge = np.hstack([weights["merge.weight"], weights["neighbours.weight"]])
    return Network(
        inputs=zeros_aligned(GROUP_COUNT, GROUP_FEATURE_COUNT),
        encode=make_layer(weights["encode.weight"], band_embedding, GROUP_COUNT),
        subband_lstm_1=load_lstm("first", GROUP_COUNT),
        link_projection=load_linear("gather", GROUP_COUNT),
        fullband_input=load_linear("narrow", 1),
        fullband_lstm=load_lstm("across", 1),
        fullband_output=load_linear("scatter", 1),
        merge=prepare_weights(merge, GROUP_COUNT),
        links=zeros_aligned(GROUP_COUNT, merge.shape[1]),
        subband_lstm_2=load_lstm("second", GROUP_COUNT),
        decode=load_linear("decode", GROUP_COUNT),
    )


def copy_with_initial_state(network: Network) -> Network:
    """A network for another stream on the same thread. It shares the weights and the scratch."""

    def copy_lstm(lstm: Lstm) -> Lstm:
        return Lstm(lstm.gates, lstm.recurrent, *zeros_aligned(2, *lstm.hidden.shape))

    return network._replace(
        subband_lstm_1=copy_lstm(network.subband_lstm_1),
        fullband_lstm=copy_lstm(network.fullband_lstm),
        subband_lstm_2=copy_lstm(network.subband_lstm_2),
    )


@realtime_helper
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction: within 1e-4, and unlike the library's, it vectorises."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    square = x * x
    numerator = np.float32(135135) + square * (
        np.float32(17325) + square * (np.float32(378) + square)
    )
    denominator = np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
    return x * numerator / (np.float32(135135) + square * denominator)


@realtime_helper
def sigmoid(x: np.float32) -> np.float32:
    return np.float32(0.5) + np.float32(0.5) * tanh(np.float32(0.5) * x)


@realtime_helper
def _run_layer(layer: Layer, inputs: Float32Array) -> None:
    apply_linear(layer.bias, inputs, layer.weights, layer.output)


@realtime_helper
def _run_lstm(lstm: Lstm, inputs: Float32Array) -> None:
    _run_layer(lstm.gates, inputs)
    apply_linear(lstm.gates.output, lstm.hidden, lstm.recurrent, lstm.gates.output)
    row_count, unit_count = lstm.hidden.shape
    gates = lstm.gates.output.reshape(row_count, 4, unit_count)  # input, forget, cell, output
    # In one loop, the second tanh would wait on the first and leave the vector units idle.
    for row in range(row_count):
        for unit in range(0, unit_count, SIMD_WIDTH):
            update = sigmoid(load(gates[row, 0], unit)) * tanh(load(gates[row, 2], unit))
            retained = sigmoid(load(gates[row, 1], unit)) * load(lstm.cell[row], unit)
            store(lstm.cell[row], unit, retained + update)
    for row in range(row_count):
        for unit in range(0, unit_count, SIMD_WIDTH):
            output = sigmoid(load(gates[row, 3], unit)) * tanh(load(lstm.cell[row], unit))
            store(lstm.hidden[row], unit, output)


@realtime_helper
def _apply_relu(values: Float32Array) -> None:
    flat = values.reshape(-1)
    for index in range(len(flat)):
        flat[index] = max(flat[index], np.float32(0))


@realtime_helper
def _add_residual(values: Float32Array, total: Float32Array) -> None:
    addend, flat = values.reshape(-1), total.reshape(-1)
    for index in range(len(flat)):
        flat[index] += addend[index]


@realtime_helper
def _concatenate_links(
    fullband_links: Float32Array, group_links: Float32Array, links: Float32Array
) -> None:
    width = group_links.shape[1]
    for group in range(GROUP_COUNT):
        for unit in range(width):
            links[group, unit] = fullband_links[0, group * width + unit]
            if group > 0:
                links[group, width + unit] = group_links[group - 1, unit]
                links[group - 1, 2 * width + unit] = group_links[group, unit]


@realtime_helper
def run_network(network: Network, features: Float32Array) -> None:
    """Advance one frame: `features` is (BAND_COUNT + 2, FEATURE_COUNT). Fills `decode.output`."""
    flat, hidden, group_links = (
        features.reshape(-1),
        network.encode.output,
        network.link_projection.output,
    )
    for group in range(GROUP_COUNT):
        copy_vector(flat[2 * FEATURE_COUNT * group :][:GROUP_FEATURE_COUNT], network.inputs[group])
    _run_layer(network.encode, network.inputs)
    _apply_relu(hidden)
    _run_lstm(network.subband_lstm_1, hidden)
    _add_residual(network.subband_lstm_1.hidden, hidden)

    _run_layer(network.link_projection, hidden)
    _run_layer(network.fullband_input, group_links.reshape(1, -1))
    _run_lstm(network.fullband_lstm, network.fullband_input.output)
    _run_layer(network.fullband_output, network.fullband_lstm.hidden)
    _concatenate_links(network.fullband_output.output, group_links, network.links)
    apply_linear(hidden, network.links, network.merge, hidden)
    _apply_relu(hidden)

    _run_lstm(network.subband_lstm_2, hidden)
    _add_residual(network.subband_lstm_2.hidden, hidden)
    _run_layer(network.decode, hidden)
