import math
import socket

import pytest
from pythonosc.osc_bundle import OscBundle
from pythonosc.osc_message_builder import build_msg
from pythonosc.udp_client import SimpleUDPClient

from cocktail_listener.app.live.engine import Engine
from cocktail_listener.app.live.source import Setup, Source
from cocktail_listener.app.voices import VoiceStore, enroll
from cocktail_listener.dsp.errors import InputError

from .fixtures import TIMEOUT_S, wait_until

pytestmark = pytest.mark.usefixtures("no_devices")


def bind_socket():
    udp_socket = socket.socket(type=socket.SOCK_DGRAM)
    udp_socket.bind(("127.0.0.1", 0))
    udp_socket.settimeout(TIMEOUT_S)
    return udp_socket


@pytest.fixture
def receiver():
    with bind_socket() as udp_socket:
        yield udp_socket


@pytest.fixture
def listen_address():
    with bind_socket() as udp_socket:
        return udp_socket.getsockname()


@pytest.fixture
def engine(open_engine, scene_file, receiver, listen_address, clips):
    VoiceStore().add(enroll("Sam", clips[0], 16_000))
    source = Source(scene_file, loop=True)
    return open_engine(source, osc_send=receiver.getsockname(), osc_listen=listen_address)


@pytest.fixture
def send_message(engine, listen_address):
    with SimpleUDPClient(*listen_address) as client:
        yield client.send_message


def receive_two_talkers(receiver, engine):
    """Return (address, *values) for each message of the first bundle with two talkers."""
    while engine.status.elapsed_s < TIMEOUT_S:
        messages = [(each.address, *each.params) for each in OscBundle(receiver.recv(4096))]
        if messages[0][4] == 2:
            return messages
    pytest.fail("no scene had two talkers")


def test_osc_sends_scenes_and_receives_attention(engine, receiver, send_message):
    messages = receive_two_talkers(receiver, engine)
    assert [message[0] for message in messages[:3]] == [
        "/cocktail/scene",
        *["/cocktail/talker"] * 2,
    ]
    _, talker_id, azimuth, *_ = min(messages[1:3], key=lambda message: message[2])
    assert azimuth == pytest.approx(-45, abs=15)

    send_message("/cocktail/attend/talker", talker_id)
    wait_until(lambda: engine.scene.reason == "chosen" and engine.scene.attended.id == talker_id)
    send_message("/cocktail/attend/direction", 400.0)
    wait_until(lambda: engine.status.has_problem("osc"))
    send_message("/cocktail/attend/direction", 30)
    wait_until(lambda: engine.scene.direction == 30 and not engine.status.has_problem("osc"))
    send_message("/cocktail/focus", 0.25)
    send_message("/cocktail/attend/auto", [])
    wait_until(lambda: engine.scene.reason != "direction" and engine.listener.focus == 0.25)


def test_osc_selects_several_targets_and_sets_gains(engine, receiver, send_message):
    listener, talker_id = engine.listener, receive_two_talkers(receiver, engine)[1][1]
    send_message("/cocktail/attend/direction", [10, -80.0])
    send_message("/cocktail/add/name", "Sam")
    send_message("/cocktail/remove/direction", -80)
    wait_until(lambda: listener.targets == (10, "Sam"))

    send_message("/cocktail/gain/direction", [10, 6])
    wait_until(lambda: listener.gains == {10: 6})
    send_message("/cocktail/mute/talker", [talker_id, 1])
    muted = (talker_id, -math.inf)
    wait_until(
        lambda: any(
            message[0] == "/cocktail/role" and message[1::2] == muted
            for message in receive_two_talkers(receiver, engine)
        )
    )
    send_message("/cocktail/gain/clear", [])
    wait_until(lambda: not listener.gains)


def test_osc_matches_patterns_and_ignores_other_addresses(engine, send_message):
    for index, pattern in enumerate(["/*/focus", "/cocktail/f?c[t-v]s", "/cocktail/{focus,x}"]):
        send_message(pattern, focus := index / 4)
        wait_until(lambda focus=focus: engine.listener.focus == focus)
    send_message("/focus", 1.0)
    wait_until(lambda: engine.status.has_problem("osc"))
    assert engine.listener.focus == 0.5


def test_osc_accepts_symbol_as_name(engine, receiver, listen_address):
    datagram = build_msg("/cocktail/attend/name", "Sam").dgram.replace(b",s", b",S")
    receiver.sendto(datagram, listen_address)
    wait_until(lambda: engine.listener.targets == ("Sam",))


def test_occupied_port_is_rejected(receiver):
    with pytest.raises(InputError, match="for OSC"):
        Engine(Setup(osc_listen=receiver.getsockname()))
