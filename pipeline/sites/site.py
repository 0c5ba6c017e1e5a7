"""A site: answer the coordinator until the model comes, then see what it gains here."""

import hashlib
import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from lifecourse.assets.engine.federations import MODEL_FOLDER, SPLIT_NAME, WITHDRAWN_TEXT, register_federation
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import WITHDRAWN_MARK, Store
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import Study
from lifecourse.models.delphi.devices import choose_device
from lifecourse.models.errors import ModelError
from lifecourse.sites.address import Address
from lifecourse.sites.answers import Answers, DeclinedError
from lifecourse.sites.flower.uplink import Uplink
from lifecourse.sites.gain import GAIN_NAME, write_gain
from lifecourse.sites.keys import SiteKeys, fingerprint
from lifecourse.sites.messages import Declined, Finish, Greeting, Packet, Train, pack
from lifecourse.sites.records import read_records
from lifecourse.sites.remote import STAGE_NAMES
from lifecourse.sites.results import read_model, sole_use

LOG_NAME = "sent.jsonl"

Say = Callable[[str], None]


def take_part(study: Study, key: Key, address: Address, keys: SiteKeys, output: Path, say: Say) -> None:
    try:
        device = choose_device(study.behrt.device)
        with sole_use(output):
            if (output / GAIN_NAME).exists():
                raise InputError(
                    f"{output}: this holds the results of a federation. To join another, give another --output."
                )
            _check_split(study, output)
            records = read_records(study, key)
            say(f"This site's key: {fingerprint(keys.private.public_key())}")
            while not (finished := read_model(output)):
                with Uplink(address, keys, say) as uplink, Answers(records, device, output) as answers:
                    _answer_until_done(uplink, answers, say)
                if records.has_new_withdrawals():
                    say("The list of withdrawals has changed. Reading the records again.")
                    records = read_records(study, key)
            say(f"Model: {output / MODEL_FOLDER}")
            write_gain(output, records, *finished, device, say)
            tidy_store(study)
            if (output / MODEL_FOLDER / WITHDRAWN_MARK).exists():
                say(WITHDRAWN_TEXT)
    except ModelError as error:
        raise InputError(f"{study.file}: behrt: {error}") from None


def _split_of(study: Study) -> str:
    return json.dumps({"format_version": 1, "seed": study.split.seed, "validation_share": study.split.validation_share})


def _check_split(study: Study, output: Path) -> None:
    """Under another split, people who have trained the model would judge it, and flatter the gain."""
    path = output / SPLIT_NAME
    if path.exists() and path.read_bytes() != _split_of(study).encode():
        raise InputError(
            f"{study.file}: this site has trained under another [split], so its test people would not be new to the "
            f"model. Put back the values in {path}, or give another --output to join a new federation."
        )


def _answer_until_done(uplink: Uplink, answers: Answers, say: Say) -> None:
    """Returns when the model has come, or when someone has withdrawn."""

    def send(packet: Packet) -> None:
        if packet.weights and not (answers.output / SPLIT_NAME).exists():
            register_federation(Store(answers.records.study.output), answers.output, answers.records.key)
            Store(answers.output).write_text(answers.output / SPLIT_NAME, _split_of(answers.records.study))
        _log(answers.output / LOG_NAME, packet)
        uplink.reply(packet)

    for request in uplink.requests():
        try:
            if answers.records.has_new_withdrawals():
                return
            reply = answers.answer(request)
        except Exception as error:
            send(pack(error.answer if isinstance(error, DeclinedError) else Declined(cause="failure")))
            raise
        if reply is None:
            continue
        send(reply)
        match answers.last:
            case Greeting(name=name, terms=terms):
                say(f"Joined as {name}, on these terms: {terms.model_dump_json(exclude_none=True)}")
            case Train(stage=stage, round=round):
                say(f"{STAGE_NAMES[stage]}: sent round {round:,}")
            case Finish():
                return


def _log(path: Path, packet: Packet) -> None:
    """Before sending, so that nothing leaves unrecorded."""
    line = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "message": json.loads(packet.text)}
    if packet.weights:
        line |= {"weights_bytes": len(packet.weights), "weights_sha256": hashlib.sha256(packet.weights).hexdigest()}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(line) + "\n")
