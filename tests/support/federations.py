"""Three small sites and a coordinator on loopback, each in a thread of the test."""

import csv
import json
import shutil
import threading
import time
from concurrent.futures import Future
from types import SimpleNamespace

from commands import free_port, wait_for
from studies import build, events_study, random_population

from lifecourse.assets.study import load_study
from lifecourse.sites import keys
from lifecourse.sites.address import Address
from lifecourse.sites.coordinator import coordinate
from lifecourse.sites.records import examples_key
from lifecourse.sites.settings import load_coordinator
from lifecourse.sites.site import take_part

SITES = ("east", "north", "west")


def population():
    """Sites of 450, 300 and 150 people. Two diseases are common, so that later rounds do better than the first."""
    people, events = random_population(900)
    events = [{**event, "code": ("I10", "E119", event["code"])[i % 3]} for i, event in enumerate(events)]
    return [{**person, "centre": SITES[(0, 0, 0, 1, 1, 2)[i % 6]]} for i, person in enumerate(people)], events


def write_federation(folder):
    """Each site has only its own people, and knows of no centre."""
    people, events = population()
    certificate, _ = keys.make_certificate(folder / "coordinator" / "keys", ["127.0.0.1"])
    for name in SITES:
        own = [{**person, "centre": None} for person in people if person["centre"] == name]
        ids = {person["person_id"] for person in own}
        own_events = [event for event in events if event["person_id"] in ids]
        study = events_study(folder / name, own, own_events, behrt={"cohorts": ["c"], "device": "cpu"})
        build(study, select=["behrt_examples"])
        shutil.copy(keys.make_site_key(folder / name / "keys", name)[0], certificate.parent)
        shutil.copy(certificate, folder / name / "keys")
    return folder


def write_settings(folder, port, top=None, **terms):
    top = {"listen": f"127.0.0.1:{port}", "wait_minutes": 4, **(top or {})}
    terms = {"groups": "icd10_blocks", "rounds": 3, **terms}
    lines = [*(f"{k} = {json.dumps(v)}" for k, v in top.items()), "[behrt]"]
    lines += [f"{k} = {json.dumps(v)}" for k, v in terms.items()]
    (folder / "coordinator" / "coordinator.toml").write_text("\n".join(lines))


def read_csv(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def sent_by(site_folder):
    return [json.loads(line) for line in (site_folder / "federation" / "sent.jsonl").read_text().splitlines()]


class Stopped(BaseException):
    """Ends a thread, past every handler of errors."""


class Federation:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.output = folder / "coordinator" / "out"
        self.said = {name: [] for name in ("coordinator", *SITES)}
        self.is_over = threading.Event()
        self.time = SimpleNamespace(monotonic=lambda: time.monotonic() + self._skipped, sleep=self._sleep)
        self._threads, self._skipped = [], 0

    def coordinator(self, top=None, **terms):
        write_settings(self.folder, self.port, top, **terms)
        return self.start(coordinate, load_coordinator(self.folder / "coordinator"), self.said["coordinator"].append)

    def site(self, name):
        study, folder = load_study(self.folder / name), self.folder / name
        where = Address("127.0.0.1", self.port), keys.read_site_keys(folder / "keys"), folder / "federation"
        return self.start(take_part, study, examples_key(study, None, None), *where, self.said[name].append)

    def start(self, function, *arguments):
        future = Future()

        def run():
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()
        return future

    def has_said(self, text):
        return any(text in line for line in self.said["coordinator"])

    def wait_to_hear(self, text, times=1):
        wait_for(lambda: sum(text in line for line in self.said["coordinator"]) >= times)

    def skip(self, seconds):
        """Puts the clocks forward, so that no test depends on how long something takes."""
        self._skipped += seconds

    def curve(self, *columns):
        return [tuple(row[column] for column in columns) for row in read_csv(self.output / "curve.csv")]

    def end(self):
        self.is_over.set()
        for thread in self._threads:
            thread.join(60)

    def _sleep(self, seconds):
        if self.is_over.wait(seconds):
            raise Stopped
