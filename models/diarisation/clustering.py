"""Groups utterances into speakers, by direction and by voice.

Direction is the more reliable cue for a few seconds of speech, and voice the only one that
survives a change of seat. Utterances are therefore grouped by direction first. Groups are then
split and merged by the same-speaker log-likelihood ratio (LLR) of their pooled embeddings, with a
prior from their directions and timing. Every score here is a natural log of odds.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, compress, pairwise

import numpy as np

from ...dsp.arrays import Float32Array
from ..speaker.scoring import compute_same_speaker_llr
from ..talker_detector import STEP_S
from .tracklets import Tracklet, compute_separation
from .utterances import Utterance

CALIBRATED_S = 4.0  # of speech; the LLR of less is scaled down in proportion
SAME_SEAT_PRIOR = 3.0  # that two groups in one direction are one speaker
MOVE_COST, MAX_MOVE_COST = 1.5, 12.0  # for each change of seat that a merge implies, and in all
OVERLAP_COST_PER_S = 4.0  # nobody speaks from two directions at once
UTTERANCE_MOVE_COST = 3.0  # likewise, for a single utterance
SAME_SEAT_SEPARATION = 0.6  # in units of the azimuth tolerance
MAX_SEAT_OVERLAP_STEPS = 8  # with more simultaneous speech, two directions are two seats
MAX_JOINING_MOVE = 0.25  # for an utterance that is in no cluster
MIN_SPLIT_S = 3.0  # of speech on either side
MIN_SPEAKER_UTTERANCE_S = 0.5  # each speaker has at least one utterance this long
MIN_SPEAKER_EVIDENCE = 0.5  # above 0, since speech leaks into the directions of noise
# A cluster that is small and mostly overlapped needs more evidence.
MAX_LEAKAGE_EVIDENCE, MAX_LEAKAGE_SPEECH_RATIO = 7.5, 0.3
# The mean range of the azimuth within an utterance, from seated talkers to a head that turns
# towards each of them. In between, the weight of the priors falls from 1 to its minimum.
MOBILITY_LIMITS_DEG, MIN_PRIOR_WEIGHT, MIN_MOBILITY_SPEECH_S = (1.5, 2.2), 0.2, 15.0
GAP_COST_PER_S = 0.5  # up to a second: an utterance probably continues the one next to it
K_MEANS_ITERATIONS = 5


class Cluster:
    """One speaker's utterances, in order of start."""

    def __init__(self, utterances: Iterable[Utterance]) -> None:
        self.utterances = sorted(utterances, key=lambda utterance: utterance.tracklet.start)
        self.tracklets = [utterance.tracklet for utterance in self.utterances]
        durations_s = [tracklet.speech_s for tracklet in self.tracklets]
        self.speech_s = sum(durations_s)
        self.evidence = np.average([one.evidence for one in self.utterances], weights=durations_s)
        self.embedded_s = sum(utterance.embedded_s for utterance in self.utterances)
        self.embedding: Float32Array = np.sum([one.embedding for one in self.utterances], axis=0)

    def get_neighbours(self, tracklet: Tracklet) -> list[Tracklet]:
        """Return the previous and the next tracklet, where they exist, other than `tracklet`."""
        index = bisect_left(self.tracklets, tracklet.start, key=lambda one: one.start)
        following = [one for one in self.tracklets[index : index + 2] if one is not tracklet]
        return self.tracklets[max(index - 1, 0) : index] + following[:1]


def cluster_utterances(
    utterances: Sequence[Utterance], speaker_count: int | None = None
) -> list[Cluster]:
    """Return the speakers, in order of first speech. Utterances that fit nobody are dropped.

    Args:
        utterances: Of a whole recording.
        speaker_count: How many speakers to return, as far as there are utterances for them.
    """
    utterances = [utterance for utterance in utterances if utterance.is_plausible]
    mobility = _estimate_mobility([utterance.tracklet for utterance in utterances])
    prior_weight = 1 - (1 - MIN_PRIOR_WEIGHT) * mobility
    seats = _group_by_direction(utterances)
    parts = [part for seat in seats for part in _split_by_voice(seat, prior_weight)]
    clusters = _merge_clusters(_select_speakers(parts), prior_weight)
    # Without a fixed direction, only their voice shows that a speaker is someone else.
    clusters = [one for one in clusters if one.embedded_s >= mobility * MIN_SPLIT_S] or clusters
    clusters = _reassign_utterances(clusters, utterances, prior_weight)
    clusters = _merge_clusters(clusters, prior_weight)
    if speaker_count:
        clusters = _merge_clusters(clusters, prior_weight, speaker_count)
        clusters = _split_to_count(clusters, speaker_count)
    clusters = _reassign_utterances(clusters, utterances, prior_weight)
    return sorted(clusters, key=lambda cluster: cluster.tracklets[0].start)


def _estimate_mobility(tracklets: Sequence[Tracklet]) -> float:
    """Return 0 if talkers keep their direction, rising to 1 if it often changes as they speak."""
    durations_s = [tracklet.speech_s for tracklet in tracklets]
    ranges_deg = [np.ptp(np.degrees(np.sin(np.radians(one.azimuths)))) for one in tracklets]
    if sum(durations_s) < MIN_MOBILITY_SPEECH_S:
        return 0.0
    return float(
        np.interp(np.average(ranges_deg, weights=durations_s), MOBILITY_LIMITS_DEG, (0, 1))
    )


def _group_by_direction(utterances: Iterable[Utterance]) -> list[Cluster]:
    """Append each utterance to the group that last spoke from its direction."""
    groups: list[list[Utterance]] = []
    azimuths: list[float] = []  # each group's recent mean
    for utterance in sorted(utterances, key=lambda utterance: utterance.tracklet.start):
        tracklet = utterance.tracklet
        separations = compute_separation(azimuths, tracklet.azimuth)
        overlaps = [tracklet.count_shared_speech(group[-1].tracklet) for group in groups]
        separations[np.greater(overlaps, MAX_SEAT_OVERLAP_STEPS)] = np.inf
        if separations.min(initial=np.inf) > 1:
            groups.append([utterance])
            azimuths.append(tracklet.azimuth)
        else:
            index = separations.argmin()
            groups[index].append(utterance)
            azimuths[index] += min(tracklet.speech_s / 3, 0.5) * (
                tracklet.azimuth - azimuths[index]
            )
    return [Cluster(group) for group in groups]


def _select_speakers(clusters: Sequence[Cluster]) -> list[Cluster]:
    """Drop the clusters that are probably noise, or another speaker's leakage into noise."""
    clusters = [
        cluster
        for cluster in clusters
        if cluster.evidence > MIN_SPEAKER_EVIDENCE
        and max(tracklet.speech_s for tracklet in cluster.tracklets) >= MIN_SPEAKER_UTTERANCE_S
    ]
    tracklets = [tracklet for cluster in clusters for tracklet in cluster.tracklets]
    total = np.zeros(max((tracklet.stop for tracklet in tracklets), default=0))
    for tracklet in tracklets:
        total[tracklet.start : tracklet.stop] += tracklet.activities
    max_speech_s = max((cluster.speech_s for cluster in clusters), default=0)

    def is_leakage(cluster: Cluster) -> bool:
        overlapped_s = STEP_S * sum(
            one.activities @ np.minimum(total[one.start : one.stop] - one.activities, 1)
            for one in cluster.tracklets
        )
        return bool(
            cluster.evidence < MAX_LEAKAGE_EVIDENCE
            and cluster.speech_s < MAX_LEAKAGE_SPEECH_RATIO * max_speech_s
            and overlapped_s > cluster.speech_s / 2
        )

    return [cluster for cluster in clusters if not is_leakage(cluster)]


def _compare_voices(first: Cluster, second: Cluster) -> float:
    """Return the same-speaker LLR, which is 0 if either has no embedding."""
    confidence = min(first.embedded_s, second.embedded_s, CALIBRATED_S) / CALIBRATED_S
    if not confidence:
        return 0.0
    return (
        confidence * compute_same_speaker_llr(first.embedding[None], second.embedding[None]).item()
    )


def _split_by_voice(cluster: Cluster, prior_weight: float) -> Iterator[Cluster]:
    halves = _bisect(cluster)
    if (
        halves
        and min(half.embedded_s for half in halves) >= MIN_SPLIT_S
        and _compare_voices(*halves) < -prior_weight * SAME_SEAT_PRIOR
    ):
        for half in halves:
            yield from _split_by_voice(half, prior_weight)
    else:
        yield cluster


def _split_to_count(clusters: list[Cluster], count: int) -> list[Cluster]:
    """Bisect the cluster whose halves differ most, until there are `count`."""
    while len(clusters) < count:
        splits = {cluster: halves for cluster in clusters if (halves := _bisect(cluster))}
        if not splits:
            break
        parent = min(splits, key=lambda cluster: _compare_voices(*splits[cluster]))
        clusters = [*(cluster for cluster in clusters if cluster is not parent), *splits[parent]]
    return clusters


def _bisect(cluster: Cluster) -> tuple[Cluster, Cluster] | None:
    """Run 2-means on the embeddings, starting from their principal axis."""
    embedded = [utterance for utterance in cluster.utterances if utterance.embedded_s]
    if len(embedded) < 2:
        return None
    weights = np.array([utterance.embedded_s for utterance in embedded])
    vectors = np.array([utterance.embedding for utterance in embedded]) / weights[:, None]
    vectors -= np.average(vectors, axis=0, weights=weights)
    sides = np.linalg.svd(vectors * np.sqrt(weights)[:, None], full_matrices=False).U[:, 0] > 0
    for _ in range(K_MEANS_ITERATIONS):
        if sides.all() or not sides.any():
            return None
        first, second = (np.average(vectors[one], 0, weights[one]) for one in (sides, ~sides))
        sides = (vectors - (first + second) / 2) @ (first - second) > 0
    # An utterance without an embedding follows the one before it.
    starts = [utterance.tracklet.start for utterance in embedded[1:]]
    sides = sides[np.searchsorted(starts, [one.start for one in cluster.tracklets], "right")]
    return Cluster(compress(cluster.utterances, sides)), Cluster(
        compress(cluster.utterances, ~sides)
    )


def _merge_clusters(
    clusters: list[Cluster], prior_weight: float, count: int | None = None
) -> list[Cluster]:
    """Merge the most similar pair until none is probably one speaker, or until `count` remain."""
    scores = {pair: _score_merge(*pair, prior_weight) for pair in combinations(clusters, 2)}
    while len(clusters) > (count or 1):
        pair = max(scores, key=scores.__getitem__)
        if not count and scores[pair] <= 0:
            break
        merged = Cluster(utterance for cluster in pair for utterance in cluster.utterances)
        clusters = [cluster for cluster in clusters if cluster not in pair]
        scores = {other: score for other, score in scores.items() if not {*other} & {*pair}}
        scores |= {
            (cluster, merged): _score_merge(cluster, merged, prior_weight) for cluster in clusters
        }
        clusters.append(merged)
    return clusters


def _score_merge(first: Cluster, second: Cluster, prior_weight: float) -> float:
    """Add the voices' LLR to a prior from each change between the clusters, in order of time."""
    members = {*first.tracklets}
    tracklets = sorted([*first.tracklets, *second.tracklets], key=lambda one: one.start)
    changes = [(a, b) for a, b in pairwise(tracklets) if (a in members) != (b in members)]
    moves = np.array([_measure_move(a, b) for a, b in changes])
    overlap_s = STEP_S * sum(a.count_shared_speech(b) for a, b in changes)
    prior = SAME_SEAT_PRIOR * (1 - moves.mean()) - min(MOVE_COST * moves.sum(), MAX_MOVE_COST)
    return _compare_voices(first, second) + prior_weight * (prior - OVERLAP_COST_PER_S * overlap_s)


def _measure_move(first: Tracklet, second: Tracklet) -> float:
    """Return 0 if the later starts where the earlier ends, rising to 1 for another seat."""
    earlier, later = (first, second) if first.start < second.start else (second, first)
    separation = compute_separation(earlier.azimuths[-1], later.azimuths[0])
    return min(max(float(separation) - SAME_SEAT_SEPARATION, 0), 1)


def _reassign_utterances(
    clusters: Sequence[Cluster], utterances: Iterable[Utterance], prior_weight: float
) -> list[Cluster]:
    """Give each utterance to the speaker whom it fits best.

    One that is in no cluster joins a speaker only if it comes from their direction, or if the
    directions are unreliable.
    """
    owners = {utterance: cluster for cluster in clusters for utterance in cluster.utterances}
    # Each speaker keeps their longest utterance, so that none is left empty.
    members = {one: [max(one.utterances, key=lambda u: u.tracklet.speech_s)] for one in clusters}
    for utterance in utterances:
        owner, tracklet = owners.get(utterance), utterance.tracklet
        if owner and utterance is members[owner][0]:
            continue
        neighbours = {cluster: cluster.get_neighbours(tracklet) for cluster in clusters}
        candidates = [
            cluster
            for cluster in clusters
            if owner
            or prior_weight < 0.5
            or any(_measure_move(one, tracklet) < MAX_JOINING_MOVE for one in neighbours[cluster])
        ]
        if candidates:
            costs = [
                _compute_insertion_cost(tracklet, neighbours[one], prior_weight)
                for one in candidates
            ]
            scores = _compare_utterance(utterance, candidates, owner) - costs
            members[candidates[scores.argmax()]].append(utterance)
    return [Cluster(group) for group in members.values()]


def _compute_insertion_cost(
    tracklet: Tracklet, neighbours: Sequence[Tracklet], prior_weight: float
) -> float:
    """Return the cost of the moves and the overlap that `tracklet` adds between `neighbours`."""
    added_moves = sum(_measure_move(one, tracklet) for one in neighbours)
    removed_moves = sum(_measure_move(*pair) for pair in pairwise(neighbours))
    overlap_s = STEP_S * sum(map(tracklet.count_shared_speech, neighbours))
    gaps = [max(one.start - tracklet.stop, tracklet.start - one.stop, 0) for one in neighbours]
    prior_cost = (
        UTTERANCE_MOVE_COST * (added_moves - removed_moves) + OVERLAP_COST_PER_S * overlap_s
    )
    return prior_weight * prior_cost + GAP_COST_PER_S * min([1, *(STEP_S * gap for gap in gaps)])


def _compare_utterance(
    utterance: Utterance, clusters: Sequence[Cluster], owner: Cluster | None
) -> np.ndarray:
    """Return the LLR of each cluster, with the utterance left out of its owner's embedding."""
    pooled = np.array([one.embedding - (one is owner) * utterance.embedding for one in clusters])
    confidence = min(utterance.embedded_s / CALIBRATED_S, 1)
    return confidence * compute_same_speaker_llr(utterance.embedding[None], pooled)[0]
