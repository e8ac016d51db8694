"""Open Sound Control (OSC): sends each scene, and receives attention commands."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from threading import Thread

from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg
from pythonosc.osc_server import BlockingOSCUDPServer
from pythonosc.udp_client import UDPClient

from ...dsp.errors import InputError
from ..listener import Listener
from ..scene import AttentionTarget, Scene, Talker
from .source import Address
from .targets import add_target, remove_target

ADDRESS_PREFIX = "/cocktail"
TARGET_TYPES = ("direction", "talker", "name")
METHODS = (
    *map("/".join, product(("attend", "add", "remove", "gain", "mute"), TARGET_TYPES)),
    "attend/auto",
    "gain/clear",
    "focus",
)
MISSING_VALUE = float("nan")  # OSC's nil type is optional, and many programs lack it
SHUTDOWN_POLL_S = 0.1
MESSAGE_HEADER = re.compile(rb"(/[!-~]*\0{1,4},)([A-Za-z]+)")  # address, padding and type tags


class SymbolDispatcher(Dispatcher):
    """Accepts the symbol type `S`, which python-osc drops. It is encoded as a string is."""

    def call_handlers_for_packet(self, data: bytes, client_address: Address) -> list[object]:
        data = MESSAGE_HEADER.sub(lambda header: header[1] + header[2].replace(b"S", b"s"), data)
        return super().call_handlers_for_packet(data, client_address)


class OscInterface:
    """Opens a socket only for an address that is not None."""

    def __init__(
        self,
        send_address: Address | None,
        listen_address: Address | None,
        get_listener: Callable[[], Listener | None],
    ) -> None:
        self.error_message: str | None = None  # about the last message received
        self._get_listener = get_listener
        self._client: UDPClient | None = None
        self._server: BlockingOSCUDPServer | None = None
        try:
            if address := send_address:
                self._client = UDPClient(*address)
            if address := listen_address:
                self._server = BlockingOSCUDPServer(address, self._create_dispatcher())
                serve = partial(self._server.serve_forever, SHUTDOWN_POLL_S)
                Thread(target=serve, name="osc", daemon=True).start()
        except OSError as error:
            self.close()
            host_and_port = ":".join(map(str, address or ()))
            raise InputError(f"Cannot use {host_and_port} for OSC: {error.strerror}.") from error

    def send_scene(self, scene: Scene) -> None:
        """Send one bundle, so that a scene arrives atomically."""
        if not self._client:
            return
        bundle = OscBundleBuilder(IMMEDIATELY)
        for method, values in _encode_scene(scene):
            bundle.add_content(build_msg(f"{ADDRESS_PREFIX}/{method}", list(values)))
        with suppress(OSError):  # there may be no receiver, and the next scene follows in 32 ms
            self._client.send(bundle.build())

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        if self._client:
            self._client.close()
        self._client = self._server = None

    def _create_dispatcher(self) -> Dispatcher:
        dispatcher = SymbolDispatcher(strict_timing=False)  # a sender's clock may be far ahead
        for method in METHODS:
            dispatcher.map(f"{ADDRESS_PREFIX}/{method}", partial(self._handle_message, method))
        dispatcher.set_default_handler(partial(self._handle_message, None))
        return dispatcher

    def _handle_message(self, method: str | None, pattern: str, *values: object) -> None:
        try:
            if listener := self._get_listener():
                _invoke_method(listener, method, values)
            self.error_message = None
        except InputError as error:
            self.error_message = f"An OSC message to {pattern!r} was ignored. {error}"


def _encode_scene(scene: Scene) -> list[tuple[str, Sequence[float | str]]]:
    direction = MISSING_VALUE if scene.direction is None else float(scene.direction)
    return [
        ("scene", [scene.time, direction, scene.reason, len(scene.talkers)]),
        *(("talker", _encode_talker(talker)) for talker in scene.talkers),
        ("attention", [float(scene.attenuation_db), int(scene.alarm)]),
        *(("role", (talker.id, talker.role, float(talker.gain_db))) for talker in scene.talkers),
    ]


def _encode_talker(talker: Talker) -> list[float | str]:
    return [
        talker.id,
        float(talker.azimuth),
        float(talker.activity),
        int(talker.attended),
        talker.name or "",
        float(talker.f0 or MISSING_VALUE),
    ]


def _invoke_method(listener: Listener, method: str | None, values: tuple[object, ...]) -> None:
    if method is None:
        raise InputError("The address is unknown.")
    verb, _, target_type = method.partition("/")
    parse_target = partial(_parse_target, listener, target_type)
    match verb, target_type, values:
        case "focus", _, [int(focus) | float(focus)]:
            listener.focus = focus
        case "attend", "auto", _:
            listener.attend(None)
        case "gain", "clear", _:
            listener.clear_gains()
        case "attend", _, [_, *_]:
            listener.attend(list(map(parse_target, values)))
        case "add", _, [target]:
            add_target(listener, parse_target(target))
        case "remove", _, [target]:
            remove_target(listener, parse_target(target))
        case "gain", _, [target, int(gain_db) | float(gain_db)]:
            listener.set_gain(parse_target(target), gain_db)
        case "mute", _, [target, int(is_muted) | float(is_muted)]:
            listener.set_gain(parse_target(target), -math.inf if is_muted else 0.0)
        case _:
            raise InputError(f"The values {list(values)} do not suit {ADDRESS_PREFIX}/{method}.")


def _parse_target(listener: Listener, target_type: str, value: object) -> AttentionTarget:
    match target_type, value:
        case "name", str(name):
            return name
        case "direction", int(azimuth) | float(azimuth):
            return float(azimuth)
        case "talker", int(talker_id) | float(talker_id):
            for talker in listener.scene.talkers:
                if talker.id == talker_id:
                    return talker
            raise InputError(f"No talker has the id {talker_id:g}.")
    raise InputError(f"{value!r} is not a {target_type}.")
