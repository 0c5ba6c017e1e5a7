"""The probability in a language model's reply, and the cache of replies. What could mean two things is not guessed."""

import json
import re
from contextlib import suppress
from pathlib import Path

# Where the chat template opens the thoughts, a server sends only their closing tag.
_THOUGHTS = re.compile(r"\A.*[<\[]/think(ing)?[>\]]|[<\[]think(ing)?[>\]].*", re.DOTALL)
_NUMBER = r"(?:\d+(?:[.,]\d+)?|\.\d+)(?:e-\d+)?"
_AMOUNT = re.compile(rf"(?<![\w.,])(?P<number>{_NUMBER})(?P<percent>\s*(?:%|per ?cent))?(?![\w%]|[.,]\d)")
# Before an amount, these make it a bound, the end of a range or a negative number; after it, a rate.
_QUALIFIER_BEFORE = re.compile(
    r"([<>≤≥]=?\s*|[-\u2212]|\b(than|under|over|below|above|least|most|up to)\s+|\d\s*([-\u2013]|to|and|or)\s*)$"
)
_THOUSAND = re.compile(r"\b1,000\b|(\b(in|per|out of|every)|/|\d\s*(of|:))\s*1\.000\b")
_QUALIFIER_AFTER = re.compile(r"\s*(/|(in|out of) \d|per\b|times\b|-?fold)")

Answer = tuple[float | None, str | None]  # a probability, or else why there is none


def probability_in(reply: str) -> float | None:
    """The one decimal or percentage in it. Other whole numbers, such as the age or the years, are passed over."""
    text = _THOUGHTS.sub("", reply.lower()).strip(" \t\r\n*`\"'")
    if re.fullmatch(r"[01]\.?", text):
        return float(text)
    if _THOUSAND.search(text):  # as in "5 per 1,000", which is no probability of 1
        return None
    values = set()
    for amount in _AMOUNT.finditer(text):
        if amount["percent"] or not amount["number"].isdigit():
            if _QUALIFIER_BEFORE.search(text[: amount.start()]) or _QUALIFIER_AFTER.match(text, amount.end()):
                return None
            values.add(round(float(amount["number"].replace(",", ".")) / (100 if amount["percent"] else 1), 15))
    return values.pop() if len(values) == 1 and max(values) <= 1 else None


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
