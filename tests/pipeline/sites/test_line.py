"""The guards of the line between coordinator and site, on a loopback server of the test's own."""

import shutil
import threading
from base64 import b64encode
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from commands import wait_for
from flwr.common.serde import message_to_proto
from flwr.proto.fleet_pb2 import ActivateNodeRequest, PushMessagesRequest
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from lifecourse.assets.errors import InputError
from lifecourse.sites import keys
from lifecourse.sites.address import Address
from lifecourse.sites.flower import uplink
from lifecourse.sites.flower.envelope import request_message
from lifecourse.sites.flower.hub import Hub
from lifecourse.sites.flower.uplink import Uplink
from lifecourse.sites.messages import Packet


@pytest.fixture(scope="module")
def key_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    certificate, _ = keys.make_certificate(folder / "hub", ["127.0.0.1"])
    keys.make_certificate(folder / "other", ["127.0.0.1"])
    for name in ("north", "south"):
        shutil.copy(keys.make_site_key(folder / name, name)[0], folder / "hub")
        shutil.copy(certificate, folder / name)
    return folder


@pytest.fixture(scope="module")
def hub(key_folder):
    folder = key_folder / "hub"
    with Hub(Address("127.0.0.1", 0), keys.coordinator_tls(folder), keys.read_public_keys(folder), print) as hub:
        yield hub


@pytest.fixture
def north(key_folder):
    return keys.read_site_keys(key_folder / "north")


def refusal(address, site_keys):
    with Uplink(address, site_keys, print) as link, pytest.raises(InputError) as error:
        next(link.requests())
    return str(error.value)


def test_a_packet_goes_there_and_back_and_leaves_nothing_behind(hub, north):
    with Uplink(hub.address, north, print) as link:
        link._connect()
        ticket = hub.send("north", Packet("ø", b"\x00\xff"))
        assert hub.collect(ticket) is None
        assert next(link.requests()) == Packet("ø", b"\x00\xff")
        link.reply(Packet("back"))
    assert hub.collect(ticket) == Packet("back")
    assert not hub.connections()
    assert len(hub._state.object_store) == hub._state.num_message_ins() == hub._state.num_message_res() == 0


def test_knowing_a_sites_public_key_is_not_enough(hub, north, key_folder):
    south = keys.read_site_keys(key_folder / "south")
    with uplink._Client(hub.address, south) as client, pytest.raises(httpx.HTTPStatusError, match="401"):
        client._interceptors = (NodeAuthHttpInterceptor(south.private, north.private.public_key()),)
        public_key = public_key_to_bytes(north.private.public_key())
        client.ActivateNode(ActivateNodeRequest(public_key=public_key, heartbeat_interval=10))
    assert not hub.connections()


def test_a_site_cannot_send_requests_in_the_coordinators_name(hub, north):
    with Uplink(hub.address, north, print) as link, pytest.raises(httpx.HTTPStatusError, match="400"):
        node = link._connect()
        hub.connections()
        message = request_message(Packet("x"), hub._run_id, node.node_id)
        trees = [ObjectTree(object_id=message.metadata.message_id)]
        link._client.PushMessages(
            PushMessagesRequest(node=node, messages_list=[message_to_proto(message)], message_object_trees=trees)
        )


@pytest.mark.parametrize(
    ("path", "size", "status"),
    [
        *((f"/v1/{path}", 0, 404) for path in ("control/register-node", "control/start-run")),
        *((f"/v1/fleet/{path}", 0, 404) for path in ("register-node", "get-fab", "pull-object")),
        ("/v1/fleet/push-messages", 100_001, 413),
    ],
)
def test_the_rest_of_flower_is_not_served_and_sizes_are_limited(hub, north, path, size, status):
    headers = {FLEET_HTTP_PUBLIC_KEY_HEADER: b64encode(public_key_to_bytes(north.private.public_key()))}
    with httpx.Client(verify=north.tls, trust_env=False, headers=headers) as client:
        assert client.post(f"https://{hub.address}{path}", content=bytes(size)).status_code == status


def test_the_coordinator_speaks_nothing_but_tls(hub):
    with pytest.raises(httpx.TransportError):
        httpx.post(f"http://{hub.address}/v1/fleet/activate-node", trust_env=False)


def test_a_coordinator_with_another_certificate_or_name_is_refused(hub, north, key_folder, tmp_path):
    shutil.copy(north.key_file, tmp_path)
    shutil.copy(key_folder / "other" / "coordinator.crt", tmp_path)
    assert "coordinator.crt: this does not vouch for" in refusal(hub.address, keys.read_site_keys(tmp_path))
    assert "not valid for 'localhost'" in refusal(replace(hub.address, host="localhost"), north)
    assert not hub.connections()


def test_a_wrong_clock_is_named(hub, north, monkeypatch):
    later = datetime.now(UTC) + timedelta(hours=1)
    monkeypatch.setattr("flwr.supernode.node_auth_http_interceptor.now", lambda: later)
    assert "Set the clocks" in refusal(hub.address, north)


def test_one_key_serves_one_process(hub, north, monkeypatch):
    with Uplink(hub.address, north, print) as first:
        first._connect()
        monkeypatch.setattr(uplink, "HEARTBEAT_PATIENCE", 0.001)
        assert "another process is connected with this key" in refusal(hub.address, north)
        assert list(hub.connections()) == ["north"]


def test_heartbeats_keep_a_busy_site_online(hub, north, monkeypatch):
    monkeypatch.setattr("flwr.superlink.servicer.fleet.fleet_handlers.HEARTBEAT_MIN_INTERVAL", 0)
    monkeypatch.setattr(uplink, "HEARTBEAT_SECONDS", 0.1)
    with Uplink(hub.address, north, print) as link:
        (node,) = hub._state.get_node_info(node_ids=[link._connect().node_id])
        first = node.online_until
        wait_for(lambda: node.online_until > first)


def test_a_coordinator_that_was_paused_opens_a_new_run(hub, key_folder):
    assert not hub.connections()
    with Uplink(hub.address, keys.read_site_keys(key_folder / "south"), print) as link:
        link._connect()
        lost = hub.send("south", Packet("first"))
        hub._state.task_token_store[hub._task_id].active_until = datetime.now(UTC) - timedelta(seconds=1)
        ticket = hub.send("south", Packet("second"))
        with pytest.raises(ConnectionError):
            hub.collect(lost)
        assert next(link.requests()) == Packet("second")
        link.reply(Packet("back"))
        assert hub.collect(ticket) == Packet("back")


@pytest.mark.parametrize(("has_tls", "cause"), [(True, "is no coordinator"), (False, "does not speak TLS")])
def test_another_server_is_named_and_its_redirect_is_not_followed(north, key_folder, has_tls, cause):
    paths = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(307)
            self.send_header("location", "/elsewhere")
            self.send_header("content-length", "0")
            self.end_headers()

        def handle(self):
            if has_tls:
                return super().handle()
            self.request.recv(65536)
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        if has_tls:
            server.socket = keys.coordinator_tls(key_folder / "hub").wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        message = refusal(Address(*server.server_address), north)
        server.shutdown()
    assert cause in message and "/elsewhere" not in paths


def test_a_port_in_use_is_named(hub, key_folder):
    second = Hub(hub.address, keys.coordinator_tls(key_folder / "hub"), {}, print)
    with pytest.raises(InputError, match=f"Cannot listen on {hub.address}"), second:
        pass
