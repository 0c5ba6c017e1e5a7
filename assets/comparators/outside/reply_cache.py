"""What a language model has answered, kept across kills and reruns."""

import json
from contextlib import suppress
from pathlib import Path

Answer = tuple[float | None, str | None]  # a probability, or else why there is none


class ReplyCache:
    """A line for each request: its hash and the answer. A reply's text is not kept, as it may repeat the prompt."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.answers: dict[str, Answer] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):  # cut off by a kill
                request, score, why_missing = json.loads(line)
                self.answers[request] = score, why_missing

    def add(self, request: str, answer: Answer) -> None:
        # The folder is not made again: if a withdrawal has removed it, this run must stop.
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([request, *answer]))
        self.answers[request] = answer
