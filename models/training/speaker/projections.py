"""Closed-form linear projections: linear discriminant analysis (LDA) and ridge regression."""

import scipy.linalg
import torch
from torch import Tensor, nn

SHRINKAGE = 0.1  # of each feature's variance, added to its within-class variance
RIDGE_PENALTY = 0.1  # relative to each input's variance


def fit_lda(features: Tensor, labels: Tensor, output_size: int) -> nn.Linear:
    """Fit the directions that separate the classes best, scaled for cosine scoring.

    Each direction is scaled to unit within-class variance, then by the square root of the
    fraction of its variance that lies between classes.

    Args:
        features: Shape (example_count, feature_count), on the CPU.
        labels: Class indices, with several examples of most classes.
        output_size: The number of directions to keep.
    """
    features, feature_count = features.double(), features.shape[1]
    centre, scale = features.mean(dim=0), features.std(dim=0)
    standardised, counts = (features - centre) / scale, labels.bincount()
    sums = standardised.new_zeros(len(counts), feature_count).index_add_(0, labels, standardised)
    residuals = standardised - sums[labels] / counts[labels, None]
    shrinkage = SHRINKAGE * torch.eye(feature_count)
    within = residuals.T @ residuals / (len(features) - counts.count_nonzero()) + shrinkage
    total = standardised.T.cov() + shrinkage
    variances, axes = map(torch.from_numpy, scipy.linalg.eigh(total, within))
    directions = axes * (1 - 1 / variances).clamp_min(0).sqrt()
    weight = directions[:, -output_size:].T / scale
    return _create_linear(weight, -weight @ centre)


def fit_ridge_regression(inputs: Tensor, targets: Tensor) -> nn.Linear:
    """Fit a map from (example_count, input_size) to (example_count, output_size)."""
    centre, target_centre = inputs.mean(dim=0), targets.mean(dim=0)
    covariance = inputs.T.cov().double()
    variances = covariance.diagonal()
    # The floor keeps rarely active units from getting large weights.
    penalty = RIDGE_PENALTY * torch.diag(variances.clamp_min(0.1 * variances.median()))
    cross_covariance = (inputs - centre).T @ (targets - target_centre) / (len(inputs) - 1)
    weight = torch.linalg.solve(covariance + penalty, cross_covariance.double()).T.float()
    return _create_linear(weight, target_centre - weight @ centre)


def _create_linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
