"""What travels: one line of JSON, and perhaps weights in the safetensors format. Neither can hold code."""

from dataclasses import dataclass

MAX_TEXT_BYTES = 100_000


@dataclass(frozen=True)
class Packet:
    text: str
    weights: bytes = b""

    def __len__(self) -> int:
        return len(self.text.encode()) + len(self.weights)
