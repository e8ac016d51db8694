"""Attention's decisions for scripted talkers. test_listener.py checks the audio that results."""

import math
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from cocktail_listener.app.attention import Attention, Sources
from cocktail_listener.app.scene import Talker
from cocktail_listener.app.selection import Selection
from cocktail_listener.dsp.constants import FRAME_LENGTH, FRAME_S
from cocktail_listener.dsp.extraction.steering import PASS_THROUGH, Steering, Target
from cocktail_listener.dsp.tracks import Detection, Track
from cocktail_listener.models.analysis import Observation

SILENT_FRAME = np.zeros((FRAME_LENGTH, 2), np.float32)
CONTINUOUS = ((0, math.inf),)
AUTOMATIC = Selection()


@dataclass(frozen=True)
class Script:
    """A talker who is listed from their first turn on."""

    id: int
    azimuth: float
    turns: tuple[tuple[float, float], ...] = CONTINUOUS
    name: str | None = None
    is_wearer_speaking: bool = False

    def observe(self, time_s):
        silent_s = min(max(time_s - end_s, 0) for start_s, end_s in self.turns if start_s <= time_s)
        return Observation(
            self.id,
            self.azimuth,
            float(silent_s == 0),
            silent_s,
            self.name,
            None,
            (),
            is_wearer_speaking=self.is_wearer_speaking,
        )


class Simulation:
    def __init__(self, names=(), wearer=None):
        self.attention, self.time_s = Attention(), 0.0
        self.voices = [SimpleNamespace(name=name, wearer=name == wearer) for name in names]

    def run(self, scripts, duration_s, selection=AUTOMATIC, **unlisted):
        """Returns the decision of each frame."""
        decisions = []
        for _ in range(round(duration_s / FRAME_S)):
            talkers = [s.observe(self.time_s) for s in scripts if s.turns[0][0] <= self.time_s]
            self.attention.update(
                SILENT_FRAME, Sources(talkers, **unlisted), self.voices, selection
            )
            decisions.append(self.attention.decide(selection))
            self.time_s += FRAME_S
        return decisions


def make_turns(index, speaker_count, turn_s=3.0, start_s=0.0):
    """The speakers take turns in rotation, each overlapping the next by 0.2 s."""
    starts_s = start_s + turn_s * np.arange(index, 100, speaker_count)
    return tuple((start_s, start_s + turn_s + 0.2) for start_s in starts_s)


def get_attended_ids(decision):
    return [id for id, status in decision.statuses.items() if status.attended]


def test_attention_passes_input_with_no_talkers():
    assert Attention().decide(AUTOMATIC) == ({}, PASS_THROUGH, None, "nobody")


def test_attention_passes_every_partner_from_their_first_frame():
    scripts = [Script(i + 1, azimuth, make_turns(i, 3)) for i, azimuth in enumerate([5, 50, -40])]
    decisions = Simulation().run(scripts, 59)
    assert all(talker.attended for decision in decisions for talker in decision.statuses.values())
    assert {decision.steering.background_gain for decision in decisions} == {1}
    assert (decisions[-1].reason, decisions[-1].direction) == ("conversation", 50)


def test_attention_excludes_competitor_after_about_two_seconds():
    simulation, scripts = Simulation(), [Script(1, 50), Script(2, -20, ((5, math.inf),))]
    assert get_attended_ids(simulation.run(scripts, 6)[-1]) == [1, 2]
    decision = simulation.run(scripts, 1.2)[-1]
    assert [talker.role for talker in decision.statuses.values()] == ["competitor", "partner"]
    assert (decision.steering, decision.reason) == (Steering((Target(-20),)), "nearest ahead")


def test_attention_ignores_repeated_interjections():
    interjections = tuple((start_s, start_s + 0.6) for start_s in range(2, 60, 2))
    decisions = Simulation().run([Script(1, 0), Script(2, 40, interjections)], 60)
    assert all(talker.attended for decision in decisions for talker in decision.statuses.values())


def test_attention_readmits_competitor_who_starts_taking_turns():
    scripts = [Script(i + 1, 40 * i, ((0, 12), *make_turns(i, 2, start_s=12))) for i in range(2)]
    simulation = Simulation()
    assert get_attended_ids(simulation.run(scripts, 12)[-1]) == [1]
    assert get_attended_ids(simulation.run(scripts, 12)[-1]) == [1, 2]


def test_attention_excludes_second_table_that_takes_turns():
    table = [Script(i + 1, azimuth, make_turns(i, 3)) for i, azimuth in enumerate([0, 30, -30])]
    other_table = [Script(i + 4, 60 + 25 * i, make_turns(i, 2, 4.1, 1)) for i in range(2)]
    decisions = Simulation().run(table + other_table, 90)
    assert all(s.attended for d in decisions for id, s in d.statuses.items() if id <= 3)
    assert {tuple(sorted(get_attended_ids(d))) for d in decisions[500:]} == {(1, 2, 3)}


def test_attention_keeps_conversation_while_its_anchor_is_silent():
    anchor, competitor = Script(1, 0, ((0, 4),)), Script(2, 30)
    partner, simulation = Script(3, -60, ((4, math.inf),)), Simulation()
    assert get_attended_ids(simulation.run([anchor, competitor, partner], 16)[-1]) == [1, 3]
    decision = simulation.run([competitor, partner], 5, remembered=[Track(1, 0, 0, 12)])[-1]
    assert decision.steering == Steering((Target(-60), Target(0)))


def test_attention_passes_competitor_once_conversation_has_ended():
    decisions = Simulation().run([Script(1, 0, ((0, 6),)), Script(2, 30)], 14)
    assert [get_attended_ids(decisions[index]) for index in (200, -1)] == [[1], [1, 2]]


def test_attention_steers_at_first_word_of_unlisted_talker():
    simulation, scripts = Simulation(), [Script(1, 0), Script(2, 30)]
    simulation.run(scripts, 5)
    decision = simulation.run(scripts, 0.07, unconfirmed=[Detection(-50, 0.9, slice(0))])[-1]
    assert decision.steering.targets == (Target(0), Target(-50))
    assert simulation.run(scripts, 1)[-1].steering.targets == (Target(0),)


def test_attention_switches_when_facing_competitor_but_not_on_a_glance():
    simulation, facing_first = Simulation(), [Script(1, 0), Script(2, 40)]
    facing_second = [Script(1, -40), Script(2, 0)]
    simulation.run(facing_first, 5)
    assert get_attended_ids(simulation.run(facing_second, 0.7)[-1]) == [1]
    simulation.run(facing_first, 1)
    assert get_attended_ids(simulation.run(facing_second, 2)[-1]) == [2]


def test_attention_is_stable_between_equal_offsets():
    simulation = Simulation()
    decisions = [
        simulation.run([Script(1, 30 + sway), Script(2, -30 + sway)], 3)[-1] for sway in (-2, 2) * 2
    ]
    assert [get_attended_ids(decision) for decision in decisions] == [[1]] * 4


def test_attention_prefers_highest_enrolled_voice():
    simulation = Simulation(["Ada", "Bob"])
    scripts = [Script(1, 0), Script(2, 40, name="Bob"), Script(3, -70, name="Ada")]
    decisions = [simulation.run(scripts[:count], 3)[-1] for count in (1, 2, 3)]
    assert [get_attended_ids(decision) for decision in decisions] == [[1], [2], [3]]
    assert decisions[-1].reason == "priority"


def test_attention_prefers_whoever_takes_turns_with_wearer():
    wearer, partner = Script(1, 0, make_turns(0, 2), "Me"), Script(2, 60, make_turns(1, 2))
    decision = Simulation(["Me"], "Me").run([wearer, Script(3, -25), partner], 20)[-1]
    assert [talker.role for talker in decision.statuses.values()] == [
        "wearer",
        "competitor",
        "partner",
    ]
    assert {target.azimuth for target in decision.steering.targets} == {0, 60}
    assert (decision.direction, decision.reason) == (60, "wearer")


def test_attention_passes_wearer_on_track_of_unselected_talker():
    simulation, selection = Simulation(["Me"], "Me"), Selection((60.0,))
    ahead = Script(1, 0)
    assert simulation.run([ahead], 1, selection)[-1].steering.targets == (Target(60),)
    decision = simulation.run([replace(ahead, is_wearer_speaking=True)], 1, selection)[-1]
    assert (decision.steering.targets, decision.direction) == ((Target(60), Target(0)), 60)


def test_attention_follows_chosen_talker_and_is_automatic_while_unlisted():
    simulation, selection = Simulation(), Selection((Talker(2, 40, 1),))
    frames = (
        [Script(1, 20), Script(2, 60)],
        [Script(1, 20), Script(3, 52, ((0, 0),))],
        [Script(2, 55)],
    )
    decisions = [simulation.run(scripts, 1, selection)[-1] for scripts in frames]
    assert [(d.direction, d.reason) for d in decisions] == [
        (60, "chosen"),
        (20, "conversation"),
        (55, "chosen"),
    ]


def test_attention_follows_name_until_its_track_is_renamed():
    simulation, selection = Simulation(["Ada", "Bob"]), Selection(("Ada",))
    scripts = [Script(1, 0, name=name) for name in (None, "Ada", None, "Bob")]
    decisions = [
        simulation.run([s], 1, selection)[-1] for s in [*scripts, Script(2, 60, name="Ada")]
    ]
    assert [get_attended_ids(decision) for decision in decisions] == [[], [1], [1], [], [2]]
    assert decisions[0].steering == PASS_THROUGH


@pytest.mark.parametrize(("azimuth", "expected_ids"), [(44, [1]), (46, [])])
def test_attention_marks_talker_within_15_degrees_of_direction(azimuth, expected_ids):
    decision = Simulation().run([Script(1, azimuth)], 1, Selection((30.0,)))[-1]
    assert (get_attended_ids(decision), decision.direction) == (expected_ids, 30)


def test_attention_hands_conversation_over_when_its_anchor_is_muted():
    simulation, scripts = Simulation(), [Script(1, 0), Script(2, 40)]
    simulation.run(scripts, 5)
    decision = simulation.run(scripts, 0.2, AUTOMATIC.with_gain(5, -math.inf, ()))[-1]
    assert (get_attended_ids(decision), decision.steering) == ([2], Steering((Target(40),)))


def test_attention_applies_latest_matching_gain():
    muted = AUTOMATIC.with_gain(35, -math.inf, ())
    boosted = muted.with_gain(Talker(2, 40, 1), 6, ())
    decision = Simulation().run([Script(1, 0), Script(2, 40)], 5, boosted)[-1]
    assert [(t.role, t.gain_db) for t in decision.statuses.values()] == [
        ("partner", 0),
        ("chosen", 6),
    ]
    assert decision.steering.targets[1].gain == pytest.approx(2, rel=0.01)


def test_attention_mutes_selected_direction_whose_talker_is_unlisted():
    selection = Selection((0.0, 40.0)).with_gain(Talker(2, 43, 1), -math.inf, ())
    assert Attention().decide(selection).steering == Steering((Target(0),))


def test_attention_extracts_talker_beside_noise_source():
    decision = Simulation().run([Script(1, 40)], 0.2, has_noise_source=True)[-1]
    assert decision.steering == Steering((Target(40),))
