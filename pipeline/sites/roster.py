"""Which sites are there: greeting those that connect, asking them, and doing without those that fail to answer."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from lifecourse.models.behrt.network import Weights
from lifecourse.sites.agreement import own_version, stages_of, vocabulary_of
from lifecourse.sites.messages import (
    Declined,
    Greeting,
    Joined,
    Packet,
    Reply,
    UnusableError,
    pack,
    read_reply,
    read_weights,
)
from lifecourse.sites.settings import Terms

if TYPE_CHECKING:
    from lifecourse.sites.flower.hub import Hub

_POLL_SECONDS = 0.02
_MOST_UNUSABLE_ANSWERS = 3


class Answer(NamedTuple):
    reply: Reply
    weights: Weights


class Roster:
    """A site is present from answering its greeting until it misses an answer. It is then greeted again.

    So one that hangs holds up a single round, and is back as soon as it answers.
    """

    def __init__(self, hub: "Hub", terms: Terms, wait_seconds: float, say: Callable[[str], None]) -> None:
        self.hub, self.wait_seconds, self.say = hub, wait_seconds, say
        self.present: dict[str, Joined] = {}
        self.n_bytes = 0  # of tasks and their answers
        self._terms, self._version, self._vocabulary = terms, own_version(), vocabulary_of(terms.groups)
        self._connections: dict[str, str] = {}
        self._greetings: dict[str, str] = {}  # tickets
        self._unusable: Counter[str] = Counter()

    def look(self) -> None:
        before, self._connections = self._connections, self.hub.connections()
        # Replies first: a site that declines says why, and leaves at once.
        for name, ticket in list(self._greetings.items()):
            try:
                if (packet := self.hub.collect(ticket)) is not None:
                    del self._greetings[name]
                    self._admit(name, packet)
            except ConnectionError:
                self._greet(name)
        for name in sorted(before.keys() | self._connections.keys()):
            if before.get(name) != self._connections.get(name):
                if self.present.pop(name, None):
                    self.say(f"{name} has left.")
                if name in self._greetings:
                    self.hub.withdraw(self._greetings.pop(name))
                self._unusable[name] = 0
                if name in self._connections:
                    self._greet(name)

    def wait_until(self, is_ready: Callable[[], bool], waiting_for: str, seconds: float = float("inf")) -> bool:
        self.look()
        if not is_ready():
            self.say(f"Waiting for {waiting_for}.")
        deadline = time.monotonic() + seconds
        while not is_ready() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self.look()
        return is_ready()

    def ask(
        self, names: Iterable[str], task: Packet, kind: type[Reply], like: Weights | None = None
    ) -> dict[str, Answer]:
        """All at once. With `like`, an answer must bring weights like those."""
        tickets = {name: self.hub.send(name, task) for name in names if name in self.present}
        asked_on = {name: self._connections[name] for name in tickets}
        self.n_bytes += len(task) * len(tickets)
        deadline, answers = time.monotonic() + self.wait_seconds, {}
        while tickets:
            time.sleep(_POLL_SECONDS)
            self.look()  # before collecting, since a site may answer and then leave
            is_late = time.monotonic() > deadline
            for name, ticket in list(tickets.items()):
                try:
                    packet = self.hub.collect(ticket)
                    if packet is None and self._connections.get(name) != asked_on[name]:
                        raise ConnectionError
                    if packet is None and not is_late:
                        continue
                    if packet is None:
                        self._drop(name, "it did not answer within wait_minutes")
                    elif answer := self._check(name, packet, kind, like):
                        answers[name] = answer
                except ConnectionError:
                    self._drop(name, "its connection was lost")
                self.hub.withdraw(tickets.pop(name))
        return answers

    def _check(self, name: str, packet: Packet, kind: type[Reply], like: Weights | None) -> Answer | None:
        self.n_bytes += len(packet)
        try:
            reply = read_reply(packet)
            if isinstance(reply, Declined):
                self._refuse(name, reply)
                return None
            if not isinstance(reply, kind):
                raise UnusableError("it answers another question")
            return Answer(reply, read_weights(packet, like) if like else {})
        except UnusableError as error:
            self._unusable[name] += 1
            self._drop(name, f"its answer cannot be used, as {error}")
            return None

    def _drop(self, name: str, cause: str) -> None:
        self.present.pop(name, None)
        self.say(f"Going on without {name}: {cause}.")
        if self._unusable[name] >= _MOST_UNUSABLE_ANSWERS:
            self.say(f"{name} is left out until it is started again.")
        elif name in self._connections and name not in self._greetings:
            self._greet(name)

    def _greet(self, name: str) -> None:
        greeting = Greeting(version=self._version, vocabulary=self._vocabulary, name=name, terms=self._terms)
        self._greetings[name] = self.hub.send(name, pack(greeting))

    def _admit(self, name: str, packet: Packet) -> None:
        try:
            reply = read_reply(packet)
        except UnusableError:
            reply = None
        if isinstance(reply, Declined):
            self._refuse(name, reply)
        elif not isinstance(reply, Joined) or reply.sizes.keys() != stages_of(self._terms).keys():
            self.say(f"Refused {name}: its answer is not one of Lifecourse {self._version}.")
        else:
            self.present[name] = reply
            size = reply.sizes["next_visit"]
            self.say(f"{name} has joined, with {f'{size:,}' if size else 'too few'} people to train the next visit on.")

    def _refuse(self, name: str, reply: Declined) -> None:
        self.present.pop(name, None)
        lines = {
            "version": f"Refused {name}: it runs Lifecourse {reply.own}, and this is {self._version}.",
            "vocabulary": f"Refused {name}: its disease groups are {reply.own}, and these are {self._vocabulary}.",
            "request": f"{name} has stopped: it could not use what it was sent.",
            "failure": f"{name} has stopped after a failure. The cause is shown only at the site.",
        }
        self.say(lines[reply.cause])
