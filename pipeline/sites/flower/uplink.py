"""A site's end: it calls the coordinator, and never listens itself."""

import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Self

import httpx
from flwr.app import Message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL, HEARTBEAT_PATIENCE
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import ActivateNodeRequest, DeactivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.supercore.error import ApiErrorCode, FlowerError
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from lifecourse.assets.errors import InputError
from lifecourse.sites.address import Address
from lifecourse.sites.flower.envelope import packet_in, reply_message
from lifecourse.sites.keys import SiteKeys
from lifecourse.sites.messages import Packet

HEARTBEAT_SECONDS: float = HEARTBEAT_MIN_INTERVAL
_LONGEST_PAUSE_SECONDS = 2.0
_PUSH_TRIES = 5


class _Client(FleetHttpClient):
    def __init__(self, address: Address, keys: SiteKeys) -> None:
        self._base_url = f"https://{address}"
        self._interceptors = (NodeAuthHttpInterceptor(keys.private, keys.private.public_key()),)
        self._retry_invoker = None
        # Flower's own client follows redirects, by which a coordinator could point a site at any other host.
        self._client = httpx.Client(verify=keys.tls, timeout=60, trust_env=not address.is_loopback)


class Uplink:
    def __init__(self, address: Address, keys: SiteKeys, say: Callable[[str], None]) -> None:
        self._address, self._keys, self._say = address, keys, say
        self._client = _Client(address, keys)
        self._node: Node | None = None
        self._request: Message | None = None
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._beating = threading.Lock()  # a heartbeat that crossed a goodbye would put the site online again

    def __enter__(self) -> Self:
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._disconnect()
        self._client.close()

    def requests(self) -> Iterator[Packet]:
        """Waits for as long as it takes, through any restart of the coordinator."""
        idle_since = time.monotonic()
        while True:
            node = self._node or self._connect()
            try:
                pulled = self._client.PullMessages(PullMessagesRequest(node=node)).messages_list
            except httpx.HTTPError:
                # A request may have been lost on the way. Connecting anew tells the coordinator not to wait for it.
                self._say("Lost the coordinator.")
                self._disconnect()
                _pause(idle_since)
                continue
            if pulled:
                self._request = message_from_proto(pulled[0])
                yield packet_in(self._request)
                idle_since = time.monotonic()
            else:
                _pause(idle_since)

    def reply(self, packet: Packet) -> None:
        """To the last request. If the coordinator no longer waits for it, it is dropped there."""
        assert self._request is not None
        message = reply_message(packet, self._request)
        pushed = PushMessagesRequest(
            node=self._node,
            messages_list=[message_to_proto(message)],
            message_object_trees=[ObjectTree(object_id=message.metadata.message_id)],
        )
        for tries in range(_PUSH_TRIES):
            try:
                self._client.PushMessages(pushed)
            except httpx.TransportError:
                time.sleep(0.1 * 2**tries)
            except httpx.HTTPError:
                break
            else:
                return
        self._say("Lost the coordinator.")
        self._disconnect()

    def _connect(self) -> Node:
        public_key = public_key_to_bytes(self._keys.private.public_key())
        request = ActivateNodeRequest(public_key=public_key, heartbeat_interval=HEARTBEAT_SECONDS)
        began, in_use_since, told = time.monotonic(), None, ""
        while True:
            try:
                self._node = Node(node_id=self._client.ActivateNode(request).node_id)
            except httpx.HTTPStatusError as error:
                cause = self._why_to_wait(error.response)
                in_use_since = (in_use_since or time.monotonic()) if cause == _IN_USE else None
            except httpx.HTTPError as error:
                self._raise_if_untrusted(error)
                cause, in_use_since = f"it does not answer ({type(error).__name__})", None
            else:
                self._say(f"Connected to {self._address}.")
                return self._node
            # A site that was killed counts as online until it has missed its heartbeats.
            if in_use_since and time.monotonic() - in_use_since > 2 * HEARTBEAT_PATIENCE * HEARTBEAT_SECONDS:
                raise InputError(
                    f"{self._keys.key_file}: another process is connected with this key. Stop that one; if it is "
                    "another site, make it a key of its own with `lifecourse keys site`."
                )
            if cause != told:
                self._say(f"Waiting for the coordinator at {self._address}: {cause}.")
                told = cause
            _pause(began)

    def _why_to_wait(self, response: httpx.Response) -> str:
        if response.status_code == httpx.codes.FORBIDDEN:
            raise InputError(
                f"{self._keys.key_file}: the coordinator at {self._address} refused this key. Send it "
                f"{self._keys.key_file.with_suffix('.pub').name}, to be put among its keys before it starts."
            )
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise InputError(
                f"The coordinator at {self._address} refused this site's signature. It holds the time, and this "
                "machine may be at most 5 seconds ahead of the coordinator or 5 minutes behind. Set the clocks."
            )
        error = FlowerError.from_json(response.text)
        if error and error.code == ApiErrorCode.FLEET_NODE_ACTIVATION_FAILED:
            return _IN_USE
        if response.is_server_error:
            return f"it answers with status {response.status_code}"
        raise InputError(f"What answers at {self._address} is no coordinator. Check the host and port.")

    def _raise_if_untrusted(self, error: BaseException | None) -> None:
        while error is not None:
            if isinstance(error, ssl.SSLCertVerificationError):
                raise InputError(
                    f"{self._keys.certificate_file}: this does not vouch for {self._address} ({error.verify_message}). "
                    "Ask the coordinator for its current certificate, and call it by a host that the certificate names."
                )
            if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise InputError(f"What answers at {self._address} does not speak TLS. Check the host and port.")
            error = error.__cause__ or error.__context__

    def _disconnect(self) -> None:
        with self._beating, suppress(httpx.HTTPError):
            node, self._node = self._node, None
            if node:
                self._client.DeactivateNode(DeactivateNodeRequest(node_id=node.node_id))

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS / 2):
            with self._beating, suppress(httpx.HTTPError):
                if self._node:
                    beat = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_SECONDS)
                    self._client.SendNodeHeartbeat(beat)


_IN_USE = "this site's last connection has not lapsed yet"


def _pause(since: float) -> None:
    """A tenth of the wait so far: quick rounds stay quick, and slow ones cost few calls."""
    time.sleep(min(0.02 + (time.monotonic() - since) / 10, _LONGEST_PAUSE_SECONDS))
