"""A packet inside a Flower message."""

import secrets
import time

from flwr.app import ConfigRecord, Message, Metadata, RecordDict
from flwr.app.message import make_message
from flwr.common.constant import SUPERLINK_NODE_ID

from lifecourse.sites.messages import Packet

# The coordinator withdraws a request itself, so that no message expires by another machine's clock.
_LIFETIME_SECONDS = 1e9


def request_message(packet: Packet, run_id: int, node_id: int) -> Message:
    metadata = Metadata(
        run_id=run_id,
        message_id=secrets.token_hex(32),
        src_node_id=SUPERLINK_NODE_ID,
        dst_node_id=node_id,
        reply_to_message_id="",
        group_id="",
        created_at=time.time(),
        ttl=_LIFETIME_SECONDS,
        message_type="query",
    )
    return make_message(metadata, _content(packet))


def reply_message(packet: Packet, request: Message) -> Message:
    asked = request.metadata
    metadata = Metadata(
        run_id=asked.run_id,
        message_id=secrets.token_hex(32),
        src_node_id=asked.dst_node_id,
        dst_node_id=SUPERLINK_NODE_ID,
        reply_to_message_id=asked.message_id,
        group_id="",
        created_at=asked.created_at,
        ttl=asked.ttl,
        message_type="query",
    )
    return make_message(metadata, _content(packet))


def packet_in(message: Message) -> Packet:
    """Anything else that a message may hold is left unread, and gives a packet that no reader accepts."""
    record = message.content.config_records.get("lifecourse") if message.has_content() else None
    text, weights = (record.get("text"), record.get("weights")) if record else (None, None)
    return Packet(text, weights) if isinstance(text, str) and isinstance(weights, bytes) else Packet("")


def _content(packet: Packet) -> RecordDict:
    return RecordDict({"lifecourse": ConfigRecord({"text": packet.text, "weights": packet.weights})})
