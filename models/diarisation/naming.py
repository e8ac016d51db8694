"""Gives enrolled names to the speakers of a recording."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...dsp.arrays import Float32Array
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ..speaker.features import BLOCK_LENGTH
from ..speaker.identification import SpeakerIdentifier, TrackIdentity
from .clustering import Cluster


def identify_clusters(
    clusters: Sequence[Cluster], embeddings: Mapping[str, Float32Array]
) -> list[str | None]:
    """Return each cluster's enrolled name or None, by the rules of live identification."""
    identities = [
        TrackIdentity(
            sums=np.stack([cluster.embedding, cluster.embedding]),
            block_count=round(cluster.embedded_s * ANALYSIS_SAMPLE_RATE / BLOCK_LENGTH),
        )
        for cluster in clusters
    ]
    if embeddings:
        SpeakerIdentifier(embeddings).assign_names(identities)
    return [identity.name for identity in identities]
