"""A host and a port, as people write them."""

import re
from dataclasses import dataclass
from ipaddress import ip_address

from lifecourse.assets.errors import InputError

DEFAULT_PORT = 9092

_HOST_NAME = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,62})(\.[a-z0-9_][a-z0-9_-]{0,62})*")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.host).is_loopback if is_ip_address(self.host) else self.host == "localhost"


def is_ip_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def parse_address(text: str) -> Address:
    """Looks nothing up. Raises a ValueError that says what to write."""
    rest = text.strip().lower().removeprefix("https://").removesuffix("/")
    if "://" in rest:
        raise ValueError("coordinator and sites speak only over TLS; write HOST:PORT")
    if is_ip_address(rest):
        return Address(rest, DEFAULT_PORT)
    parts = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?", rest)
    if parts:
        host, port = parts[1] or parts[2], int(parts[3] or DEFAULT_PORT)
        if (is_ip_address(host) or (_HOST_NAME.fullmatch(host) and not host.isdecimal())) and port < 2**16:
            return Address(host, port)
    raise ValueError(f"write HOST:PORT, such as coordinator.example.org:{DEFAULT_PORT}")


def address_option(option: str, text: str) -> Address:
    try:
        return parse_address(text)
    except ValueError as error:
        raise InputError(f'{option} "{text}": {error}.') from None
