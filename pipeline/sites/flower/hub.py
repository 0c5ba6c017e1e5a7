"""The coordinator's end: a server that holds requests until their sites fetch them."""

import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Self, cast

import uvicorn
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID
from flwr.proto.fleet_pb2 import PushMessagesRequest
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate import InMemoryLinkState, LinkStateFactory
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLWR_IN_MEMORY_DB_NAME,
    NOOP_FEDERATION_ID,
    NodeStatus,
    TaskType,
)
from flwr.supercore.error import http_error_translator
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.protobuf.translation import ProtobufTranslationMiddleware
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.routers.fleet.node_auth import NodeAuthMiddleware
from flwr.superlink.routers.fleet.router import router
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint

from lifecourse.assets.errors import InputError
from lifecourse.sites.address import Address
from lifecourse.sites.flower.envelope import packet_in, request_message
from lifecourse.sites.messages import MAX_TEXT_BYTES, Packet

_CALLS = ("activate-node", "deactivate-node", "send-node-heartbeat", "pull-messages", "push-messages")
_PATHS = {f"/v1/fleet/{call}" for call in _CALLS}


class Hub:
    def __init__(
        self,
        listen: Address,
        tls: ssl.SSLContext,
        site_keys: Mapping[str, EllipticCurvePublicKey],
        say: Callable[[str], None],
    ) -> None:
        self.max_weight_bytes = 0  # raised once the model's size is known
        self._listen, self._tls, self._say = listen, tls, say
        factory = LinkStateFactory(FLWR_IN_MEMORY_DB_NAME, NoOpFederationManager(), ObjectStoreFactory())
        self._state = cast(InMemoryLinkState, factory.state())
        keys = {name: public_key_to_bytes(key) for name, key in site_keys.items()}
        self._nodes = {name: self._state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, keys[name], 0) for name in keys}
        self._known_keys = {b64encode(key).decode() for key in keys.values()}
        self._strangers: set[str] = set()
        self._run_id = self._task_id = 0
        self._open: set[str] = set()

        middleware = [
            Middleware(BaseHTTPMiddleware, dispatch=self._screen),
            Middleware(BaseHTTPMiddleware, dispatch=http_error_translator),
            Middleware(ProtobufTranslationMiddleware),
            Middleware(NodeAuthMiddleware),
        ]
        self._app = FastAPI(openapi_url=None, middleware=middleware)
        self._app.state.linkstate_factory = factory
        self._app.state.enable_supernode_auth = True
        self._app.include_router(router, dependencies=[Depends(_only_own_replies)])

    def __enter__(self) -> Self:
        listen = self._listen
        try:
            family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
            self._socket = socket.create_server((listen.host, listen.port), family=family)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {listen}: {error.strerror}. Set listen to a free port of this machine."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = Address(listen.host, self._socket.getsockname()[1])
        config = uvicorn.Config(
            self._app,
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=1,
        )
        config.load()
        config.ssl = self._tls
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()

    def connections(self) -> dict[str, str]:
        """The sites that are online, each with a mark that changes when it connects anew."""
        self._keep_run_open()
        online = {node.node_id: node for node in self._state.get_node_info(statuses=[NodeStatus.ONLINE])}
        return {name: online[node].last_activated_at for name, node in self._nodes.items() if node in online}

    def send(self, site: str, packet: Packet) -> str:
        """Returns the ticket by which to collect the reply."""
        self._keep_run_open()
        message = request_message(packet, self._run_id, self._nodes[site])
        ticket = message.metadata.message_id
        self._state.object_store.preregister(self._run_id, ObjectTree(object_id=ticket))
        self._state.store_message_ins(message)
        self._open.add(ticket)
        return ticket

    def collect(self, ticket: str) -> Packet | None:
        """None while there is no reply. Raises ConnectionError if none will come."""
        # Flower's get_message_res would lose the reply of a site that has left since, as each does at the end.
        with self._state.lock:
            request = self._state.message_ins_store.get(ticket)
            reply = self._state.message_res_store.get(self._state.message_ins_id_to_message_res_id.get(ticket, ""))
        if reply:
            self.withdraw(ticket)
            self._state.object_store.delete(reply.metadata.message_id)
            return packet_in(reply)
        if request is None or request.metadata.run_id != self._run_id:
            self.withdraw(ticket)
            raise ConnectionError
        return None

    def withdraw(self, ticket: str) -> None:
        self._state.delete_messages({ticket})
        self._state.object_store.delete(ticket)
        self._open.discard(ticket)
        if not self._open:
            self._state.delete_sessions_in_run(self._run_id)

    def _keep_run_open(self) -> None:
        """Flower takes replies only within a run, and ends one that is silent for a minute, as on a paused machine."""
        if self._state.acknowledge_task_heartbeat(self._task_id):
            return
        self._run_id = self._state.create_run("", "", "", {}, NOOP_FEDERATION_ID, None, None, TaskType.SERVER_APP)
        self._task_id = self._state.get_run_info(run_ids=[self._run_id])[0].primary_task_id or 0
        self._state.claim_task(self._task_id)
        self._state.activate_task(self._task_id)

    async def _screen(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Before a body is read. Whether the caller owns the key that it names is for Flower to check next."""
        if request.method != "POST" or request.url.path not in _PATHS:
            return Response(status_code=404)
        if request.headers.get(FLEET_HTTP_PUBLIC_KEY_HEADER) not in self._known_keys:
            host = request.client.host if request.client else "an unknown address"
            if host not in self._strangers and len(self._strangers) < 100:
                self._strangers.add(host)
                self._say(f"Refused a caller from {host}: its key is not among the sites' keys.")
            return Response(status_code=403)
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > self.max_weight_bytes + MAX_TEXT_BYTES:
            return Response(status_code=413)
        return await call_next(request)


async def _only_own_replies(request: Request) -> None:
    """Flower would store any message that a site pushes, also one that claims to come from the coordinator."""
    pushed = request.state.protobuf_request
    if isinstance(pushed, PushMessagesRequest):
        senders = [(m.metadata.src_node_id, bool(m.metadata.reply_to_message_id)) for m in pushed.messages_list]
        if senders != [(pushed.node.node_id, True)]:
            raise HTTPException(400)
